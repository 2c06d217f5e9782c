#include "link/settings.h"

#include "program/flags.h"
#include "program/message.h"
#include "program/quantity.h"

#include <string.h>

#define LEAST_IPV6_MTU 1280
#define CONGESTION_NAME_BYTES 15

static struct link_settings settings = {
    .queue_packets = 1000, .mtu = 1500, .initcwnd = 10, .congestion = "cubic"};
static const char *distribution = "normal", *rate, *uplink, *loss;

static const struct flag flags[] = {
    {"rtt", "TIME", "the round trip, half in each direction (default: 0)",
     .duration_ns = &settings.rtt_ns, .most = 60, .heading = "The link"},
    {"jitter", "TIME", "the standard deviation of the round trip (default: 0)",
     .duration_ns = &settings.jitter_ns, .most = 60},
    {"distribution", "normal|pareto-normal", "the shape of the jitter (default: normal)",
     .text = &distribution},
    {"reorder", NULL, "let jitter change the order of packets", .on = &settings.reorder},
    {"rate", "RATE", "such as 500kbit, 1mbit or 1gbit (default: no limit)", .text = &rate},
    {"uplink", "RATE", "the rate from the client to the server (default: as --rate)",
     .text = &uplink},
    {"queue", "N", "packets that may wait for the rate limit (default: 1000)",
     .count = &settings.queue_packets, .least = 1, .most = 100000},
    {"loss", "PERCENT", "the chance of losing a packet, in each direction (default: 0%)",
     .text = &loss},
    {"seed", "N", "repeats the losses and the jitter (default: 0)", .count = &settings.seed,
     .most = 0x1p48 - 1},
    {"mtu", "N", "the largest IP packet, in bytes (default: 1500)", .count = &settings.mtu,
     .least = 576, .most = 9000},
    {"initcwnd", "N", "TCP's first congestion window, in segments (default: 10)",
     .count = &settings.initcwnd, .least = 1, .most = 1000},
    {"congestion", "NAME", "TCP's congestion control (default: cubic)",
     .text = &settings.congestion},
    {"ipv6", NULL, "give the ends IPv6 addresses, and not IPv4 ones", .on = &settings.ipv6},
    {"relay", "HOST:PORT", "relay TCP to this loopback address, with no namespaces",
     .text = &settings.relay, .heading = "Running"},
    {"enter", "NAMESPACE", "run the command after -- at this end of a running link",
     .text = &settings.enter},
    {"forward", "ADDRESS:PORT", "listen at the end that --enter names, for this server outside",
     .text = &settings.forward},
    {"parent", "PID", "the process that started this one; end when it does",
     .count = &settings.parent, .least = 1, .most = 0x1p31 - 1},
    {0},
};

static const struct usage usage = {
    .summary = "Joins two new network namespaces by an emulated link, until it is stopped. It\n"
               "prints their paths and the server's address as JSON, and at the end its counts.\n"
               "It exits with 3 where this user cannot have namespaces.",
    .example = "pqmeter-link --rtt 200ms --rate 1mbit --loss 3% --initcwnd 20\n"
               "    pqmeter-link --enter /proc/4711/fd/5 -- ping 192.0.2.2",
    .tables = {flags},
};

static double bits_per_second(const char *flag, const char *text)
{
    double bits_per_s;
    if (!parse_rate(text, &bits_per_s) || bits_per_s < 1000)
        die_usage("--%s is \"%s\", but must be a rate of 1kbit or more, such as 500kbit or 1mbit",
                  flag, text);
    return bits_per_s;
}

static double share_of(const char *text)
{
    double share;
    if (!parse_percentage(text, &share) || share > 1)
        die_usage("--loss is \"%s\", but must be from 0%% to 100%%, with the sign", text);
    return share;
}

static void check_combination(void)
{
    if (settings.enter && !settings.command && !settings.forward)
        die_usage("--enter needs a command: --enter NAMESPACE -- COMMAND");
    if (settings.command && !settings.command[0])
        die_usage("a command must follow --");
    if (settings.ipv6 && settings.mtu < LEAST_IPV6_MTU)
        die_usage("IPv6 needs an --mtu of at least %d", LEAST_IPV6_MTU);
    if (settings.relay && (settings.loss > 0 || settings.reorder))
        die_usage("a relay cannot lose or reorder packets; leave out --loss and --reorder");
    if (2 * settings.jitter_ns > settings.rtt_ns)
        die_usage("--jitter may be at most half of --rtt, since no delay can be negative");
    if (strlen(settings.congestion) > CONGESTION_NAME_BYTES)
        die_usage("--congestion \"%s\" is too long; try cubic, reno or bbr", settings.congestion);
}

const struct link_settings *link_settings_parse(int argc, char **argv)
{
    int own = 1;
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    settings.command = own < argc ? argv + own + 1 : NULL;
    parse_flags(&usage, own, argv);
    settings.pareto = strcmp(distribution, "normal") != 0;
    settings.downlink_bits_per_s = rate ? bits_per_second("rate", rate) : 0;
    settings.uplink_bits_per_s =
        uplink ? bits_per_second("uplink", uplink) : settings.downlink_bits_per_s;
    settings.loss = loss ? share_of(loss) : 0;
    check_combination();
    return &settings;
}
