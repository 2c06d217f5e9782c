/* The probe's hybrid TLS 1.2 over TCP, through the historical s2n. */
#include "crypto/tls.h"
#include "probe/dial.h"
#include "probe/transport.h"
#include "program/clock.h"
#include "wire/failure.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static bool prepare(struct offer *offer, const struct probe_settings *settings,
                    X509_STORE *authorities, const struct record *identity)
{
    (void)authorities, (void)identity;
    const struct arm *arm = &offer->arm;
    if (settings->marker || settings->cert || settings->resume_share > 0)
        return fail_usage("--arm %s: stack=s2n takes no --marker, --cert or --resume", arm->name);
    if (!s2n_load(settings->historical))
        return false;
    const char *trusted = settings->ca ? settings->ca : tls_system_authorities();
    offer->s2n_config =
        s2n->client_config(s2n_policy_for(arm->groups[0]), trusted, !settings->insecure);
    if (!offer->s2n_config)
        return fail("cannot set up s2n: %s", s2n->error());
    return true;
}

/* For a step that is not done. Returns true if it should be taken again, having waited. */
static bool retry(struct connection *connection, enum module_status status, const char *during)
{
    if (status != MODULE_WANTS_INPUT && status != MODULE_WANTS_ROOM)
        return fail_with_s2n(&connection->s2n, status, during);
    return connection_wait(connection, status == MODULE_WANTS_INPUT ? POLLIN : POLLOUT) ||
           fail_with_errno(&connection->record, ETIMEDOUT, during);
}

static bool s2n_dial(struct connection *connection, bool resume)
{
    (void)resume;
    const struct route *route = connection->route;
    trace_init(&connection->trace, &connection->record);
    return s2n_stream_open(&connection->s2n, route->offer->s2n_config, &connection->trace,
                           route->host, route->host_is_address) &&
           dial(connection, SOCK_STREAM);
}

static bool s2n_shake_hands(struct connection *connection)
{
    struct record *record = &connection->record;
    connection->s2n.socket = connection->socket;
    enum module_status status;
    while ((status = s2n_stream_negotiate(&connection->s2n)) != MODULE_DONE)
        if (!retry(connection, status, handshake_stage(&connection->trace, NULL)))
            return false;
    record->handshake_ns = monotonic_ns() - connection->start_ns - record->connect_ns;
    return true;
}

static bool s2n_send_all(struct connection *connection, const char *bytes, size_t count)
{
    enum module_status status;
    while ((status = s2n_stream_send(&connection->s2n, bytes, count)) != MODULE_DONE)
        if (!retry(connection, status, "sending a request"))
            return false;
    return true;
}

static int s2n_receive(struct connection *connection, char *bytes, size_t room, bool may_end)
{
    for (;;) {
        struct module_result result = s2n->receive(connection->s2n.connection, bytes, room);
        if (result.status == MODULE_DONE || (result.status == MODULE_CLOSED && may_end))
            return (int)result.count;
        if (!retry(connection, result.status, "reading a reply"))
            return -1;
    }
}

static void s2n_hang_up(struct connection *connection)
{
    s2n_stream_close(&connection->s2n);
    if (connection->socket >= 0)
        close(connection->socket);
}

const struct client_transport s2n_client = {
    .name = "tcp",
    .prepare = prepare,
    .dial = s2n_dial,
    .shake_hands = s2n_shake_hands,
    .send = s2n_send_all,
    .receive = s2n_receive,
    .read_counters = connection_read_tcp_info,
    .close = s2n_hang_up,
};
