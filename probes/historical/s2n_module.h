/* All that the module pqmeter-s2n.so offers: one table, named pqmeter_s2n. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct s2n_config;
struct s2n_connection;

/* How s2n reaches the network. Both are like recv and send, errno included. */
struct module_io {
    int (*receive)(void *context, uint8_t *bytes, uint32_t room);
    int (*send)(void *context, const uint8_t *bytes, uint32_t count);
    void *context;
};

enum module_status {
    MODULE_DONE,
    MODULE_WANTS_INPUT,
    MODULE_WANTS_ROOM,
    MODULE_CLOSED,
    MODULE_DISTRUSTS,
    MODULE_FAILED,
};

struct module_result {
    enum module_status status;
    size_t count; /* of the bytes that were sent or received */
};

struct s2n_module {
    /* These four return NULL, or false, on an error. `authorities` may be NULL, for OpenSSL's. */
    bool (*start)(void);
    struct s2n_config *(*client_config)(const char *policy, const char *authorities, bool verifies);
    struct s2n_config *(*server_config)(const char *policy, const char *chain_pem,
                                        const char *key_pem);
    /* A client gives the host, which must outlive the connection. A server gives NULL. */
    struct s2n_connection *(*open)(struct s2n_config *config, struct module_io io, const char *host,
                                   bool host_is_address);

    struct module_result (*negotiate)(struct s2n_connection *connection);
    struct module_result (*send)(struct s2n_connection *connection, const char *bytes,
                                 size_t count);
    struct module_result (*receive)(struct s2n_connection *connection, char *bytes, size_t room);
    void (*close)(struct s2n_connection *connection, bool takes_leave);

    const char *(*cipher)(struct s2n_connection *connection);
    /* The reason for this thread's last error. */
    const char *(*error)(void);
};
