/* Puts the historical s2n behind a small table. Every other symbol is hidden. */
#include "historical/s2n_module.h"

#include <arpa/inet.h>
#include <s2n.h>
#include <stdlib.h>
#include <string.h>

static bool start(void)
{
    /* An ordinary user may lock too little memory for many connections. */
    return setenv("S2N_DONT_MLOCK", "1", 1) == 0 && s2n_init() == 0;
}

static struct s2n_config *config_with(const char *policy)
{
    struct s2n_config *config = s2n_config_new();
    return config && s2n_config_set_cipher_preferences(config, policy) == 0 ? config : NULL;
}

static struct s2n_config *client_config(const char *policy, const char *authorities, bool verifies)
{
    struct s2n_config *config = config_with(policy);
    if (config && !verifies)
        return s2n_config_disable_x509_verification(config) == 0 ? config : NULL;
    if (config && authorities &&
        (s2n_config_wipe_trust_store(config) != 0 ||
         s2n_config_set_verification_ca_location(config, authorities, NULL) != 0))
        return NULL;
    return config;
}

static struct s2n_config *server_config(const char *policy, const char *chain_pem,
                                        const char *key_pem)
{
    struct s2n_config *config = config_with(policy);
    struct s2n_cert_chain_and_key *chain = s2n_cert_chain_and_key_new();
    bool ready = config && chain &&
                 s2n_cert_chain_and_key_load_pem(chain, chain_pem, key_pem) == 0 &&
                 s2n_config_add_cert_chain_and_key_to_store(config, chain) == 0;
    return ready ? config : NULL;
}

/* s2n shows each name of the certificate as text, and an address has several spellings. */
static uint8_t is_same_address(const char *name, size_t name_bytes, void *host)
{
    char text[INET6_ADDRSTRLEN] = "";
    struct in6_addr theirs = {0}, ours = {0};
    int family = strchr(host, ':') ? AF_INET6 : AF_INET;
    if (name_bytes >= sizeof text || memchr(name, '\0', name_bytes))
        return false;
    memcpy(text, name, name_bytes);
    return inet_pton(family, text, &theirs) == 1 && inet_pton(family, host, &ours) == 1 &&
           memcmp(&theirs, &ours, sizeof ours) == 0;
}

static struct s2n_connection *open_connection(struct s2n_config *config, struct module_io io,
                                              const char *host, bool host_is_address)
{
    struct s2n_connection *connection = s2n_connection_new(host ? S2N_CLIENT : S2N_SERVER);
    if (!connection)
        return NULL;
    /* With s2n's own blinding, every failure would sleep for ten seconds or more. */
    bool failed = s2n_connection_set_config(connection, config) ||
                  s2n_connection_set_blinding(connection, S2N_SELF_SERVICE_BLINDING) ||
                  s2n_connection_set_recv_cb(connection, io.receive) ||
                  s2n_connection_set_send_cb(connection, io.send) ||
                  s2n_connection_set_recv_ctx(connection, io.context) ||
                  s2n_connection_set_send_ctx(connection, io.context);
    if (!failed && host)
        failed =
            host_is_address
                ? s2n_connection_set_verify_host_callback(connection, is_same_address, (void *)host)
                : s2n_set_server_name(connection, host);
    if (!failed)
        return connection;
    s2n_connection_free(connection);
    return NULL;
}

static struct module_result result_of(ssize_t count, s2n_blocked_status blocked)
{
    if (count >= 0)
        return (struct module_result){MODULE_DONE, (size_t)count};
    int type = s2n_error_get_type(s2n_errno);
    enum module_status status = MODULE_FAILED;
    if (type == S2N_ERR_T_BLOCKED)
        status = blocked == S2N_BLOCKED_ON_WRITE ? MODULE_WANTS_ROOM : MODULE_WANTS_INPUT;
    else if (type == S2N_ERR_T_CLOSED)
        status = MODULE_CLOSED;
    else if (strcmp(s2n_strerror_name(s2n_errno), "S2N_ERR_CERT_UNTRUSTED") == 0)
        status = MODULE_DISTRUSTS;
    return (struct module_result){status, 0};
}

static struct module_result negotiate(struct s2n_connection *connection)
{
    s2n_blocked_status blocked = S2N_NOT_BLOCKED;
    int result = s2n_negotiate(connection, &blocked);
    return result_of(result, blocked);
}

static struct module_result send_bytes(struct s2n_connection *connection, const char *bytes,
                                       size_t count)
{
    s2n_blocked_status blocked = S2N_NOT_BLOCKED;
    ssize_t sent = s2n_send(connection, bytes, (ssize_t)count, &blocked);
    return result_of(sent, blocked);
}

static struct module_result receive_bytes(struct s2n_connection *connection, char *bytes,
                                          size_t room)
{
    s2n_blocked_status blocked = S2N_NOT_BLOCKED;
    ssize_t count = s2n_recv(connection, bytes, (ssize_t)room, &blocked);
    return count ? result_of(count, blocked) : (struct module_result){MODULE_CLOSED, 0};
}

static void close_connection(struct s2n_connection *connection, bool takes_leave)
{
    s2n_blocked_status blocked;
    if (takes_leave)
        s2n_shutdown(connection, &blocked);
    s2n_connection_free(connection);
}

static const char *error(void)
{
    return s2n_strerror(s2n_errno, "EN");
}

const struct s2n_module pqmeter_s2n = {
    .start = start,
    .client_config = client_config,
    .server_config = server_config,
    .open = open_connection,
    .negotiate = negotiate,
    .send = send_bytes,
    .receive = receive_bytes,
    .close = close_connection,
    .cipher = s2n_connection_get_cipher,
    .error = error,
};
