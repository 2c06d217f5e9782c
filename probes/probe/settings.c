#include "probe/settings.h"

#include "crypto/random.h"
#include "output/output.h"
#include "program/clock.h"
#include "record/identity.h"

#include <string.h>

static struct probe_settings settings = {
    .ip = "any",
    .rounds = ABSENT,
    .concurrency = 1,
    .seed = ABSENT,
    .timeout_ns = 10 * NS_PER_S,
    .max_chain_bytes = 100 << 10,
    .requests = ABSENT,
    .body_bytes = ABSENT,
    .asn = ABSENT,
};

static const struct flag flags[] = {
    {"target", "HOST:PORT",
     "a server to measure, after smtp:// or postgres:// for STARTTLS; may be repeated",
     .list = &settings.targets, .heading = "What and when"},
    {"targets", "FILE", "more servers, one a line, as names or URLs; # starts a comment",
     .list = &settings.target_files},
    {"arm", "ARM",
     "[NAME=]GROUP[,OPTION=VALUE...]; may be repeated (default: X25519 and X25519MLKEM768)",
     .list = &settings.arms},
    {"count", "N",
     "connections for each arm and target (default: 1000, or endless with --interval)",
     .count = &settings.rounds, .most = 1e15},
    {"interval", "TIME", "from the start of one round to the start of the next",
     .duration_ns = &settings.interval_ns, .least = 0.001, .most = 86400},
    {"pause", "TIME", "rest after each connection, so that a slow link can drain (default: 0)",
     .duration_ns = &settings.pause_ns, .most = 3600},
    {"timeout", "TIME", "the deadline for a whole connection (default: 10s)",
     .duration_ns = &settings.timeout_ns, .least = 0.001, .most = 3600},
    {"give-up", "ROUNDS", "leave a target on which nothing has worked after this many rounds",
     .count = &settings.give_up_rounds, .least = 1, .most = 1e6},
    {"ip", "any|4|6|both", "the IP version; both measures each (default: any)",
     .text = &settings.ip},
    {"concurrency", "N", "connections at once (default: 1)", .count = &settings.concurrency,
     .least = 1, .most = 4096},
    {"rate", "N", "at most this many connections a second", .number = &settings.rate,
     .least = 0.001, .most = 1e6},
    {"seed", "N", "repeats the order of the arms, and the draws for --resume",
     .count = &settings.seed, .most = 0x1p48 - 1},
    {"ca", "FILE", "the authorities to trust, in PEM (default: the system's)", .text = &settings.ca,
     .heading = "A connection"},
    {"insecure", NULL, "accept a certificate that fails verification", .on = &settings.insecure},
    {"cert", "FILE", "a client certificate chain, in PEM", .text = &settings.cert},
    {"key", "FILE", "its private key", .text = &settings.key},
    {"max-chain", "SIZE", "the largest certificate chain to accept (default: 100KiB)",
     .bytes = &settings.max_chain_bytes, .least = 1, .most = 0x1p24},
    {"resume", "SHARE", "the share of connections that try to resume, from 0 to 1 (default: 0)",
     .number = &settings.resume_share, .most = 1},
    {"requests", "N", "HTTP requests on each connection (default: 0, or 1 with the next three)",
     .count = &settings.requests, .most = 1e6},
    {"path", "PATH", "what to request (default: /)", .text = &settings.path},
    {"body", "SIZE", "request a body of this size from pqmeter-server",
     .bytes = &settings.body_bytes, .most = UINT32_MAX},
    {"request-size", "SIZE", "pad each request to this size", .bytes = &settings.request_bytes,
     .least = 1, .most = 8000},
    {"marker", NULL, "tell pqmeter-server the experiment and the arm, for its own records",
     .on = &settings.marker, .heading = "Describing the records"},
    {"country", "CODE", "this vantage's country, such as DE", .text = &settings.country},
    {"asn", "N", "this vantage's autonomous system", .count = &settings.asn, .most = UINT32_MAX},
    {"device", "NAME", "this vantage's kind of device or link", .text = &settings.device},
    {"historical", "DIR", "load the modules that the studies need from this folder",
     .text = &settings.historical, .heading = "Other jobs"},
    {"list-groups", NULL, "print the groups, and exit", .on = &settings.list_groups},
    {"time-operations", "NAME", "time the algorithms whose names start with this, or all, and exit",
     .text = &settings.time_operations},
    {"json", NULL, "print either of those two as JSON", .on = &settings.json},
    {"list-targets", NULL, "print the targets as JSON lines, and exit",
     .on = &settings.list_targets},
    {"on-demand", NULL, "make the handshakes that standard input asks for, as `pqmeter scan` does",
     .on = &settings.on_demand},
    {0},
};

static const struct usage usage = {
    .summary = "Makes TLS connections in shuffled rounds, and writes one JSON record for each.\n"
               "The first arm is the baseline. An arm's options are share=GROUP, fallback=GROUP,\n"
               "hello=bare, pad=BYTES, cert=FILE, key=FILE, extra-chain=BYTES, sigalgs=LIST,\n"
               "ciphers=LIST, ca=FILE, sni=NAME, connect-to=HOST:PORT, kem=portable,\n"
               "tls=VERSION|any, split=BYTES, transport=quic and stack=s2n.",
    .example = "pqmeter-probe --target localhost:4433 --ca ca.pem --arm X25519 --arm "
               "X25519MLKEM768 --count 100",
    .tables = {flags, identity_flags, output_flags},
};

static void check_http(void)
{
    bool shapes_request = settings.path || settings.body_bytes != ABSENT || settings.request_bytes;
    if (settings.requests == 0 && shapes_request)
        die_usage("--path, --body and --request-size need --requests of 1 or more");
    if (settings.requests == ABSENT)
        settings.requests = shapes_request;
    if (settings.path && settings.body_bytes != ABSENT)
        die_usage("--body chooses the path; give it or --path, not both");
    require_record_text("--path", settings.path);
    if (settings.path && (settings.path[0] != '/' || strchr(settings.path, ' ')))
        die_usage("--path \"%s\" must start with / and have no spaces", settings.path);
}

static void check(void)
{
    bool only_prints = settings.list_groups || settings.time_operations;
    if (settings.json && !only_prints)
        die_usage("--json goes with --list-groups or --time-operations; records are always JSON");
    bool has_targets = settings.targets.count || settings.target_files.count;
    if (!has_targets && settings.rounds != 0 && !only_prints && !settings.on_demand)
        die_usage("say which server to measure: --target HOST:PORT, or --targets FILE");
    if (has_targets && settings.on_demand)
        die_usage("--on-demand reads its targets from standard input; leave out --target");
    if (!settings.cert != !settings.key)
        die_usage("--cert and --key go together");
    const char *country = settings.country;
    if (country && (strlen(country) != 2 || strspn(country, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != 2))
        die_usage("--country \"%s\" must be two capital letters, such as DE", country);
    require_record_text("--device", settings.device);
    check_http();
}

const struct probe_settings *probe_settings_parse(int argc, char **argv)
{
    parse_flags(&usage, argc, argv);
    check();
    if (!settings.arms.count) {
        text_list_add(&settings.arms, "X25519");
        text_list_add(&settings.arms, "X25519MLKEM768");
    }
    if (settings.rounds == ABSENT)
        settings.rounds = settings.interval_ns ? UNLIMITED : 1000;
    if (settings.seed == ABSENT)
        settings.seed = (int64_t)(random_bits() >> 16);
    return &settings;
}
