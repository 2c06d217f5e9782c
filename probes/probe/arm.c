#include "probe/arm.h"

#include "crypto/context.h"
#include "crypto/filler.h"
#include "crypto/signatures.h"
#include "probe/transport.h"
#include "program/quantity.h"
#include "record/json.h"
#include "wire/marker.h"
#include "wire/s2n.h"

#include <openssl/ssl.h>
#include <stdio.h>

/* All of a hello's extensions must fit in 65,535 bytes. */
#define MOST_PAD_BYTES 60000
/* With the key shares X25519MLKEM768 and X25519, Chromium 156's hello has about 1,978 bytes, and
 * ours 1,440. */
#define BROWSER_PAD_BYTES 540

/* Each of these returns NULL, or words that complete "VALUE ...". */

static const char *insert_group(struct arm *arm, const char *name, size_t place)
{
    const char *problem = group_name_problem(name);
    if (problem)
        return problem;
    const struct group *group = group_by_name(name);
    for (size_t i = 0; i < arm->group_count; i++)
        if (arm->groups[i] == group)
            return "is in this arm already";
    if (arm->group_count == ARM_GROUPS)
        return "is one group too many";
    for (size_t i = arm->group_count++; i > place; i--)
        arm->groups[i] = arm->groups[i - 1];
    arm->groups[place] = group;
    return NULL;
}

static const char *set_share(struct arm *arm, char *value)
{
    if (!HAVE_OPENSSL_3_5)
        return "as a second key share " NEEDS_OPENSSL_3_5;
    if (arm->share_count == 2)
        return "would be a third key share; use fallback=";
    return insert_group(arm, value, arm->share_count++);
}

static const char *set_fallback(struct arm *arm, char *value)
{
    if (strcmp(value, "classical") != 0)
        return insert_group(arm, value, arm->group_count);
    arm->other_classical = true;
    /* Those that the arm has already are refused, and stay where they are. */
    for (size_t i = 0; i < group_count; i++)
        if (!groups[i].kem_name)
            insert_group(arm, groups[i].name, arm->group_count);
    return NULL;
}

static const char *set_pad(struct arm *arm, char *value)
{
    bool fits = parse_bytes(value, &arm->pad_bytes) && arm->pad_bytes <= MOST_PAD_BYTES &&
                (arm->pad_bytes == 0 || arm->pad_bytes >= EXTENSION_HEADER_BYTES);
    return fits ? NULL : "must be 0, or from 4 (an empty extension) to 60000 bytes";
}

static const char *set_split(struct arm *arm, char *value)
{
    bool fits = parse_bytes(value, &arm->split_bytes) && arm->split_bytes <= MOST_PAD_BYTES;
    return fits ? NULL : "must be the bytes of the first piece, up to 60000";
}

static const char *set_sigalgs(struct arm *arm, char *value)
{
    size_t at = 0;
    for (const char *rest = value; rest; rest = rest[0] ? rest + 1 : NULL) {
        char name[64];
        size_t length = strcspn(rest, ":");
        snprintf(name, sizeof name, "%.*s", (int)length, rest);
        rest += length;
        const struct signature *signature = signature_by_name(name);
        if (signature && !signature_is_usable(signature))
            return NEEDS_OPENSSL_3_5;
        at += (size_t)snprintf(arm->sigalgs + at, sizeof arm->sigalgs - at, "%s%s", at ? ":" : "",
                               signature ? signature->scheme : name);
        if (!length || at >= sizeof arm->sigalgs)
            return "must be a few signatures, joined by colons";
    }
    return NULL;
}

static const char *set_sni(struct arm *arm, char *value)
{
    if (!is_host_name(value) || ip_version_of_text(value))
        return "is not a host name";
    snprintf(arm->sni, sizeof arm->sni, "%s", value);
    return NULL;
}

static const char *set_connect_to(struct arm *arm, char *value)
{
    bool valid = endpoint_parse(value, 0, &arm->connect_to) && arm->connect_to.port;
    return valid ? NULL : "must be " ENDPOINT_FORMS;
}

static const char *set_kem(struct arm *arm, char *value)
{
    arm->portable = strcmp(value, "portable") == 0;
    return arm->portable ? NULL : "is not a code path; write kem=portable, or leave it out";
}

static const char *set_tls(struct arm *arm, char *value)
{
    bool is_one = strlen(value) == 3 && strncmp(value, "1.", 2) == 0 && strchr("0123", value[2]);
    if (!is_one && strcmp(value, "any") != 0)
        return "must be 1.0, 1.1, 1.2, 1.3 or any";
    arm->least_version = is_one ? TLS1_VERSION + value[2] - '0' : TLS1_2_VERSION;
    arm->most_version = is_one ? arm->least_version : TLS1_3_VERSION;
    return NULL;
}

static const char *set_hello(struct arm *arm, char *value)
{
    arm->is_bare = strcmp(value, "bare") == 0;
    return arm->is_bare || strcmp(value, "browser") == 0 ? NULL : "must be browser or bare";
}

static const char *copy_text(char copy[RECORD_TEXT_BYTES + 1], const char *value)
{
    snprintf(copy, RECORD_TEXT_BYTES + 1, "%s", value);
    return *value ? NULL : "is empty; give it a value, or leave the option out";
}

static const char *set_cert(struct arm *arm, char *value)
{
    return copy_text(arm->cert, value);
}

static const char *set_key(struct arm *arm, char *value)
{
    return copy_text(arm->key, value);
}

static const char *set_ca(struct arm *arm, char *value)
{
    return copy_text(arm->ca, value);
}

static const char *set_ciphers(struct arm *arm, char *value)
{
    return copy_text(arm->ciphers, value);
}

static const char *set_extra_chain(struct arm *arm, char *value)
{
    return filler_parse_size(value, &arm->extra_chain_bytes) ? NULL : "must be " FILLER_SIZES;
}

static const char *set_transport(struct arm *arm, char *value)
{
    bool is_quic = strcmp(value, "quic") == 0;
    arm->transport = is_quic ? &quic_client : &tcp_client;
    if (is_quic && !HAVE_OPENSSL_3_5)
        return "as a transport " NEEDS_OPENSSL_3_5;
    return is_quic || strcmp(value, "tcp") == 0 ? NULL : "must be tcp or quic";
}

static const char *set_stack(struct arm *arm, char *value)
{
    bool agrees = strcmp(value, arm->transport == &s2n_client ? "s2n" : "openssl") == 0;
    return agrees ? NULL : "is not a stack; write stack=s2n, or leave it out";
}

static const struct {
    const char *name;
    const char *(*set)(struct arm *arm, char *value);
} options[] = {
    {"share", set_share},     {"fallback", set_fallback},
    {"pad", set_pad},         {"sigalgs", set_sigalgs},
    {"sni", set_sni},         {"connect-to", set_connect_to},
    {"kem", set_kem},         {"tls", set_tls},
    {"split", set_split},     {"transport", set_transport},
    {"stack", set_stack},     {"hello", set_hello},
    {"cert", set_cert},       {"key", set_key},
    {"ciphers", set_ciphers}, {"extra-chain", set_extra_chain},
    {"ca", set_ca},
};

static bool accept_unless(const char *complaint, const char *subject,
                          char problem[ARM_PROBLEM_BYTES])
{
    if (complaint)
        snprintf(problem, ARM_PROBLEM_BYTES, "\"%.100s\" %s", subject, complaint);
    return !complaint;
}

static bool parse_option(struct arm *arm, char *value, char problem[ARM_PROBLEM_BYTES])
{
    const char *name = strsep(&value, "=");
    if (arm->transport == &s2n_client && strcmp(name, "stack") != 0 && strcmp(name, "sni") != 0 &&
        strcmp(name, "connect-to") != 0 && strcmp(name, "hello") != 0)
        return accept_unless("does not go with stack=s2n, which takes sni= and connect-to= only",
                             name, problem);
    for (size_t i = 0; value && i < COUNT_OF(options); i++)
        if (strcmp(name, options[i].name) == 0)
            return accept_unless(options[i].set(arm, value), value, problem);
    return accept_unless(
        "is not an option; write share=, fallback=, pad=, sigalgs=, sni=, "
        "connect-to=, hello=, ca=, cert=, key=, extra-chain=, ciphers=, kem=, tls=, "
        "split=, transport= or stack=",
        name, problem);
}

static int64_t offer_bytes(const struct arm *arm)
{
    int64_t bytes = arm->pad_bytes;
    for (size_t i = 0; i < arm->share_count; i++)
        bytes += (int64_t)group_client_share_bytes(arm->groups[i]);
    return bytes;
}

/* A QUIC hello that has no room for the padding is far larger than a browser's already. */
static void pad_like_a_browser(struct arm *arm)
{
    int64_t most_bytes = arm->transport->most_offer_bytes;
    bool has_room = !most_bytes || offer_bytes(arm) + BROWSER_PAD_BYTES <= most_bytes;
    if (!arm->is_bare && has_room)
        arm->pad_bytes += BROWSER_PAD_BYTES;
}

static bool check_combination(const struct arm *arm, char problem[ARM_PROBLEM_BYTES])
{
    bool any_kem = false;
    for (size_t i = 0; i < arm->group_count; i++)
        any_kem |= arm->groups[i]->kem != NULL;
    if (arm->transport->has_tls13_only && arm->least_version < TLS1_3_VERSION)
        return accept_unless("has TLS 1.3 only; leave out tls=", "transport=quic", problem);
    if (arm->transport->is_connectionless && arm->split_bytes)
        return accept_unless("cuts a ClientHello into datagrams by itself; leave out split=",
                             "transport=quic", problem);
    if (arm->transport->most_offer_bytes && offer_bytes(arm) > arm->transport->most_offer_bytes)
        return accept_unless("has room for 9700 bytes of key shares and padding in its first "
                             "flight; choose a smaller group, or TCP",
                             "transport=quic", problem);
    if (arm->most_version < TLS1_3_VERSION && (any_kem || arm->share_count > 1))
        return accept_unless("has neither post-quantum groups nor key shares", "tls=1.2", problem);
    if ((arm->cert[0] && strcmp(arm->cert, "none") != 0) != (arm->key[0] != 0))
        return accept_unless("and key= go together", "cert=", problem);
    if (arm->portable && !any_kem)
        return accept_unless("needs a post-quantum group", "kem=portable", problem);
    return true;
}

static const char *set_own_group(struct arm *arm, const char *name)
{
    if (arm->transport != &s2n_client && !group_by_name(name) && s2n_group_by_name(name))
        return "is a group of hybrid TLS 1.2; add stack=s2n";
    if (arm->transport != &s2n_client)
        return insert_group(arm, name, 0);
    arm->groups[arm->group_count++] = s2n_group_by_name(name);
    return arm->groups[0] ? NULL : "is not a group of stack=s2n; choose " S2N_GROUP_NAMES;
}

bool arm_parse(const char *text, struct arm *arm, char problem[ARM_PROBLEM_BYTES])
{
    *arm = (struct arm){
        .share_count = 1, .least_version = TLS1_3_VERSION, .most_version = TLS1_3_VERSION};
    if (strlen(text) > RECORD_TEXT_BYTES || !is_plain_text(text))
        return accept_unless("must be at most 1024 bytes of UTF-8, on one line", "--arm", problem);
    char copy[RECORD_TEXT_BYTES + 1], *rest = copy;
    snprintf(copy, sizeof copy, "%s", text);

    /* The stack decides which groups there are, so it is needed first. */
    arm->transport = strstr(text, ",stack=s2n") ? &s2n_client : &tcp_client;
    char *group = strsep(&rest, ",");
    const char *name = strchr(group, '=') ? strsep(&group, "=") : NULL;
    if (name && !*name)
        return accept_unless("has no name before it", "=", problem);
    if (!accept_unless(set_own_group(arm, group), group, problem))
        return false;
    if (name)
        snprintf(arm->name, sizeof arm->name, "%s", name);
    else
        snprintf(arm->name, sizeof arm->name, "%s%s", arm->groups[0]->name, text + strlen(group));

    while (rest)
        if (!parse_option(arm, strsep(&rest, ","), problem))
            return false;
    pad_like_a_browser(arm);
    return check_combination(arm, problem);
}
