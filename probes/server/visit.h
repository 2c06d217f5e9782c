/* One connection of the server: a handshake, then requests. No step of it ever blocks. A visit
 * takes every transport through the same steps, and knows nothing of sockets or datagrams. */
#pragma once

#include "server/reply.h"
#include "server/server.h"

#include <sys/queue.h>

#define INPUT_BYTES 2048

enum phase { SHAKING_HANDS, READING_REQUEST, WRITING_REPLY };

/* What a visit waits for next. */
enum need { NEED_NOTHING, NEED_INPUT, NEED_ROOM, NEED_CLOSING };

struct visit;

struct server_transport {
    const char *name; /* the record's `transport` */

    /* Goes as far as it can. Once the handshake is over, well or not, it calls visit_conclude. */
    enum need (*shake_hands)(struct visit *visit);

    /* The exchange. With NEED_NOTHING, `receive` has set *count, and `send` has sent it all. For a
     * transport that carries no requests `send` is NULL, and `receive` only waits for the end. */
    enum need (*receive)(struct visit *visit, char *bytes, size_t room, size_t *count);
    enum need (*send)(struct visit *visit, const char *bytes, size_t count);

    /* Adds the counters that only the kernel has, or is NULL. */
    void (*read_counters)(struct visit *visit);

    /* Takes leave, and frees the visit. */
    void (*close)(struct visit *visit);
};

struct visit {
    const struct server *server;
    const struct server_transport *transport;
    int descriptor; /* what the event loop watches */
    SSL *ssl;       /* NULL under s2n */
    union address client;
    enum phase phase;
    int64_t first_byte_ns;
    int64_t deadline_ns; /* always the server's timeout after some recent moment */

    struct record record;
    struct trace trace;
    char local_address[INET6_ADDRSTRLEN];
    char input[INPUT_BYTES]; /* read, and from input_start on not yet parsed */
    size_t input_start, input_end;
    struct http_message request;
    char user_agent[sizeof((struct http_message){0}.user_agent)];
    struct reply reply;
    int64_t reply_offset;

    /* For the event loop. */
    TAILQ_ENTRY(visit) by_deadline;
    enum need need;
};

/* Fills in a zeroed visit, but for its descriptor and its TLS. It must not move afterwards. */
void visit_init(struct visit *visit, const struct server *server,
                const struct server_transport *transport, const struct listener *listener,
                const union address *client, const union address *local);

/* Goes as far as it can without waiting, or without keeping other clients waiting. */
enum need visit_advance(struct visit *visit);

/* Completes the record of the handshake. */
void visit_conclude(struct visit *visit);

enum ending { ENDED_BY_ITSELF, ENDED_BY_DEADLINE, ENDED_BY_SHUTDOWN };

/* Writes the record, closes the connection and frees the visit. */
void visit_close(struct visit *visit, enum ending ending);
