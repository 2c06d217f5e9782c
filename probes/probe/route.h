/* A route: one arm, to one target, over one IP version. */
#pragma once

#include "probe/offer.h"
#include "probe/target.h"
#include "program/message.h"

#include <pthread.h>

struct route {
    const struct offer *offer;
    const struct target *target;
    struct endpoint endpoint; /* where to connect */
    char host[HOST_BYTES];    /* what the certificate must be for */
    bool host_is_address;
    int family;    /* AF_UNSPEC, AF_INET or AF_INET6 */
    char *request; /* NULL if there are no requests */
    size_t request_bytes;
    struct record blank;             /* with all that is known before a connection starts */
    const char *retried_labels_json; /* its labels after a QUIC Retry, or NULL to leave them */

    pthread_mutex_t session_lock;
    SSL_SESSION *session; /* the newest one that can be resumed, or NULL */
};

/* What every record of this probe starts from. Exits if a flag is wrong. */
struct record probe_identity(const struct probe_settings *settings);

/* `ip_version` is 4, 6, or 0 for any. The offer and the target must outlive the route. Fails if
 * they and the settings do not go together. */
MUST_USE bool route_init(struct route *route, const struct probe_settings *settings,
                         const struct offer *offer, const struct target *target,
                         const struct record *identity, int ip_version);
void route_free(struct route *route);
