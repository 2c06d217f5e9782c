#include "probe/route.h"

#include "probe/request_text.h"
#include "probe/transport.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

struct record probe_identity(const struct probe_settings *settings)
{
    static struct utsname system;
    uname(&system);
    struct record record = identity_record("client");
    record.client = record.vantage;
    record.os = system.sysname;
    record.arch = system.machine;
    record.device = settings->device;
    record.country = settings->country;
    record.asn = settings->asn;
    return record;
}

MUST_USE static bool check_combination(const struct probe_settings *settings, const struct arm *arm,
                                       const struct target *target)
{
    if (settings->requests && !arm->transport->send)
        return fail_usage(
            "--arm %s: HTTP/3 requests are not supported, so QUIC measures handshakes only; "
            "leave out --requests, --path, --body and --request-size",
            arm->name);
    if (target->starttls && !arm->transport->can_starttls)
        return fail_usage(
            "--arm %s: %s starts TLS over TCP, with STARTTLS; leave out transport=quic or "
            "stack=s2n",
            arm->name, target->text);
    if (target->starttls && settings->requests)
        return fail_usage(
            "%s does not speak HTTP; leave out --requests, --path, --body and --request-size",
            target->text);
    return true;
}

bool route_init(struct route *route, const struct probe_settings *settings,
                const struct offer *offer, const struct target *target,
                const struct record *identity, int ip_version)
{
    const struct arm *arm = &offer->arm;
    if (!check_combination(settings, arm, target))
        return false;
    *route = (struct route){.offer = offer, .target = target, .blank = *identity};
    route->endpoint = arm->connect_to.host[0] ? arm->connect_to : target->endpoint;
    route->family = ip_version == 4 ? AF_INET : ip_version == 6 ? AF_INET6 : AF_UNSPEC;
    int literal_version = ip_version_of_text(route->endpoint.host);
    if (ip_version && literal_version && literal_version != ip_version)
        return fail_usage("%s is an IPv%d address, so --ip %s cannot reach it; give a host name",
                          route->endpoint.host, literal_version, settings->ip);

    host_as_peer_knows_it(arm->sni[0] ? arm->sni : target->endpoint.host, route->host);
    route->host_is_address = ip_version_of_text(route->host);
    if (settings->requests) {
        route->request = request_text(settings, route->host, target->endpoint.port);
        route->request_bytes = strlen(route->request);
    }
    route->blank.target = target->text;
    route->blank.arm = arm->name;
    route->blank.offered_group = arm->groups[0]->name;
    route->blank.ip_version = ip_version ? ip_version : ABSENT;
    pthread_mutex_init(&route->session_lock, NULL);
    return true;
}

void route_free(struct route *route)
{
    SSL_SESSION_free(route->session);
    free(route->request);
}
