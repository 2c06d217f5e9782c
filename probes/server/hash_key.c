#include "server/hash_key.h"

#include "crypto/context.h"
#include "program/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEAST_KEY_BYTES 16
#define NEW_KEY_BYTES 32
#define FOLDER_BYTES (PATH_MAX - 32)

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Not beside the store, whose readers must not have the key. */
static void find_own_folder(char folder[FOLDER_BYTES])
{
    const char *service = variable("STATE_DIRECTORY"), *state = variable("XDG_STATE_HOME");
    const char *home = variable("HOME");
    const struct passwd *account = home ? NULL : getpwuid(geteuid());
    if (service)
        snprintf(folder, FOLDER_BYTES, "%.*s", (int)strcspn(service, ":"), service);
    else if (state)
        snprintf(folder, FOLDER_BYTES, "%s/pqmeter", state);
    else if (home || account)
        snprintf(folder, FOLDER_BYTES, "%s/.local/state/pqmeter", home ? home : account->pw_dir);
    else
        die_usage("this user has no home to keep a hash key in; name a key with --hash-key FILE");
}

/* The file appears whole or not at all. Of two programs that start together, one makes it. */
static bool make_key(const char *folder, const char *path)
{
    unsigned char bytes[NEW_KEY_BYTES];
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s/hash.key.XXXXXX", folder);
    int file = make_folders(folder, 0700) ? mkostemp(draft, O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    bool made = RAND_priv_bytes_ex(crypto_library, bytes, sizeof bytes, 0) == 1 &&
                write(file, bytes, sizeof bytes) == sizeof bytes && fsync(file) == 0 &&
                (link(draft, path) == 0 || errno == EEXIST);
    int error = errno;
    close(file);
    unlink(draft);
    errno = error;
    return made;
}

static const char *own_key(char path[PATH_MAX])
{
    char folder[FOLDER_BYTES];
    find_own_folder(folder);
    snprintf(path, PATH_MAX, "%s/hash.key", folder);
    if (access(path, F_OK) != 0 && !make_key(folder, path))
        die_usage("cannot keep a hash key in %s: %s; make one elsewhere (openssl rand -hex 32 > "
                  "FILE), and add --hash-key FILE",
                  folder, strerror(errno));
    return path;
}

bool hash_key_load(struct hash_key *key, const char *path)
{
    char own_path[PATH_MAX];
    path = path ? path : own_key(own_path);
    FILE *file = fopen(path, "re");
    if (!file)
        die_usage("cannot read --hash-key %s: %s", path, strerror(errno));
    unsigned char bytes[1024];
    size_t count = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    /* There are few enough addresses to try them all against a key that can be guessed. */
    if (count < LEAST_KEY_BYTES)
        die_usage("--hash-key %s is under %d bytes; make one: openssl rand -hex 32 > %s", path,
                  LEAST_KEY_BYTES, path);

    OSSL_PARAM digest[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0),
                           OSSL_PARAM_END};
    EVP_MAC *algorithm = EVP_MAC_fetch(crypto_library, "HMAC", NULL);
    key->hmac = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
    EVP_MAC_free(algorithm);
    if (!key->hmac || !EVP_MAC_init(key->hmac, bytes, count, digest))
        return fail("cannot set up the keyed hash: %s", crypto_error());
    return true;
}

void hash_key_free(struct hash_key *key)
{
    EVP_MAC_CTX_free(key->hmac);
}
