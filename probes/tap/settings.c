#include "tap/settings.h"

#include "crypto/groups.h"
#include "output/output.h"
#include "program/clock.h"
#include "program/quantity.h"
#include "record/identity.h"

#include <stdlib.h>
#include <string.h>

static struct tap_settings settings = {
    .user = "nobody",
    .timeout_ns = 30 * NS_PER_S,
    .memory_bytes = 96 << 20,
    .record = "all",
    .offering = ABSENT,
    .sample_rate = 1,
};
static struct text_list ports;
static const char *offering;

static const struct flag flags[] = {
    {"interface", "NAME", "watch this network interface, or any", .text = &settings.interface,
     .heading = "Watching"},
    {"read", "FILE", "read this pcap or pcapng file; - is standard input", .text = &settings.file},
    {"port", "N", "a server's port; may be repeated (default: 443, and in a file every port)",
     .list = &ports},
    {"arm", "NAME", "this server's arm in a randomised rollout; needs --offering",
     .text = &settings.arm, .heading = "Recording"},
    {"offering", "GROUP", "with --arm, record only clients that offer this group",
     .text = &offering},
    {"baseline", "ARM", "the arm that reports compare the others with", .text = &settings.baseline},
    {"timeout", "TIME", "a handshake that takes longer has failed (default: 30s)",
     .duration_ns = &settings.timeout_ns, .least = 0.001, .most = 3600},
    {"memory", "SIZE", "the most that connections may hold (default: 96MiB)",
     .bytes = &settings.memory_bytes, .least = 1 << 20, .most = 0x1p36},
    {"user", "NAME", "who root becomes once the interface is open (default: nobody)",
     .text = &settings.user},
    {"record", "marked|all", "whom to record: probes with --marker, or everyone (default: all)",
     .text = &settings.record},
    {"sample", "SHARE", "the share of all connections to record (default: 1)",
     .number = &settings.sample_rate, .least = 1e-9, .most = 1},
    {"hash-key", "FILE", "the secret behind client and subnet (default: kept in ~/.local/state)",
     .text = &settings.hash_key},
    {"geoip", "FILE", "an .mmdb database of countries or ASNs; may be repeated",
     .list = &settings.geoip},
    {"any-marker", NULL, "in a file, also take the markers of experiments that no flag names",
     .on = &settings.any_marker},
    {"tags", NULL, "label each record with a tag that is the same at every reading",
     .on = &settings.tags},
    {0},
};

static const struct usage usage = {
    .summary = "Records another server's TLS handshakes from their packets, over TCP and QUIC.\n"
               "It needs no keys and sends nothing. Records go to standard output, or to --output.",
    .example = "sudo pqmeter-tap --interface eth0 --port 443 --experiment users > users.jsonl",
    .tables = {flags, identity_flags, output_flags},
};

static void read_ports(void)
{
    if (!ports.count && settings.interface)
        text_list_add(&ports, "443");
    if (ports.count > MOST_PORTS)
        die_usage("there are %zu of --port; keep at most %d", ports.count, MOST_PORTS);
    for (size_t i = 0; i < ports.count; i++) {
        int64_t port;
        if (!parse_count(ports.items[i], &port) || port < 1 || port > UINT16_MAX)
            die_usage("--port is \"%s\", but must be a number from 1 to 65535; repeat the flag for "
                      "several",
                      ports.items[i]);
        settings.ports[settings.port_count++] = (uint16_t)port;
    }
}

static int code_point_of(const char *name)
{
    const struct group *group = group_by_name(name);
    if (group)
        return group->id;
    char *end;
    long code = strtol(name, &end, strncmp(name, "0x", 2) == 0 ? 16 : 10);
    if (*end || code < 1 || code > UINT16_MAX)
        die_usage("--offering \"%s\" is neither a code point nor a group; "
                  "`pqmeter-probe --list-groups` names them",
                  name);
    return (int)code;
}

const struct tap_settings *tap_settings_parse(int argc, char **argv)
{
    parse_flags(&usage, argc, argv);
    if (!settings.interface == !settings.file)
        die_usage("give either --interface NAME or --read FILE");
    if (!settings.arm != !offering)
        die_usage("--arm NAME and --offering GROUP go together, as in: --arm hybrid --offering "
                  "X25519MLKEM768");
    if (settings.any_marker && settings.interface)
        die_usage("--any-marker goes with --read; on an interface, name each --experiment");
    require_record_text("--arm", settings.arm);
    require_record_text("--baseline", settings.baseline);
    read_ports();
    if (offering)
        settings.offering = code_point_of(offering);
    return &settings;
}
