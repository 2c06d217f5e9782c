#include "server/settings.h"

#include "crypto/context.h"
#include "output/output.h"
#include "program/clock.h"
#include "record/identity.h"

#include <string.h>

static struct server_settings settings = {
    .stack = "openssl",
    .timeout_ns = 30 * NS_PER_S,
    .max_body_bytes = 16 << 20,
    .threads = 1,
    .sample_rate = 1,
};

static const struct flag flags[] = {
    {"listen", "HOST:PORT", "may be repeated; port 0 takes a free one (default: 127.0.0.1:4433)",
     .list = &settings.listen, .heading = "Serving"},
    {"quic", NULL, "also shake hands over QUIC, on the same ports in UDP", .on = &settings.quic},
    {"stack", "openssl|s2n", "s2n serves hybrid TLS 1.2, with --historical (default: openssl)",
     .text = &settings.stack},
    {"cert", "FILE", "a certificate chain in PEM, the leaf first; may be repeated",
     .list = &settings.certs},
    {"key", "FILE", "the private key for each --cert, in the same order", .list = &settings.keys},
    {"groups", "LIST", "the groups to accept, joined by commas (default: all)",
     .text = &settings.groups},
    {"client-ca", "FILE", "require a client certificate from one of these authorities",
     .text = &settings.client_ca},
    {"portable", "ARM", "run liboqs's portable C for this arm; may be repeated",
     .list = &settings.portable_arms},
    {"historical", "DIR", "load the modules that the studies need from this folder",
     .text = &settings.historical},
    {"timeout", "TIME", "for a handshake, and then for each request (default: 30s)",
     .duration_ns = &settings.timeout_ns, .least = 0.001, .most = 3600},
    {"max-body", "SIZE", "the largest body that /bytes/N serves (default: 16MiB)",
     .bytes = &settings.max_body_bytes, .most = UINT32_MAX},
    {"threads", "N", "threads that serve connections (default: 1)", .count = &settings.threads,
     .least = 1, .most = 1024},
    {"record", "marked|all", "whom to record: probes with --marker, or everyone (default: marked)",
     .text = &settings.record, .heading = "Recording"},
    {"extra-chain", "SIZES",
     "record everyone, with a chain larger by one of these, such as 0,4kB,9kB",
     .text = &settings.extra_chain},
    {"sample", "SHARE", "the share of connections to record (default: 1)",
     .number = &settings.sample_rate, .least = 1e-9, .most = 1},
    {"hash-key", "FILE",
     "the secret for the client and subnet hashes (default: kept in ~/.local/state)",
     .text = &settings.hash_key},
    {"geoip", "FILE", "a MaxMind-format database of countries or ASNs; may be repeated",
     .list = &settings.geoip},
    {0},
};

static const struct usage usage = {
    .summary =
        "A TLS server to measure against. It accepts every group, and serves /bytes/N.\n"
        "With --output, it also times each handshake and writes a record of it.\n"
        "It records a probe's marker only if an --experiment, which may be repeated, names it.",
    .example = "pqmeter-server --listen 127.0.0.1:4433 --cert certs/chain.pem --key certs/key.pem",
    .tables = {flags, identity_flags, output_flags},
};

const struct server_settings *server_settings_parse(int argc, char **argv)
{
    parse_flags(&usage, argc, argv);
    if (!settings.certs.count)
        die_usage("give a chain with --cert FILE --key FILE; `pqmeter-certs --out DIR` makes one");
    if (settings.certs.count != settings.keys.count)
        die_usage("there are %zu of --cert and %zu of --key; give a key for each chain",
                  settings.certs.count, settings.keys.count);
    if (settings.quic && !HAVE_OPENSSL_3_5)
        die_usage("--quic " NEEDS_OPENSSL_3_5);
    if (strcmp(settings.stack, "s2n") == 0 &&
        (settings.quic || settings.groups || settings.client_ca || settings.portable_arms.count ||
         settings.certs.count > 1 || settings.extra_chain))
        die_usage("--stack s2n takes one chain, and no --quic, --groups, --client-ca, "
                  "--extra-chain or --portable");
    if (!settings.record)
        settings.record = settings.extra_chain ? "all" : "marked";
    if (!settings.listen.count)
        text_list_add(&settings.listen, "127.0.0.1:4433");
    return &settings;
}
