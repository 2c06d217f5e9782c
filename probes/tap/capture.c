#include "tap/capture.h"

#include "program/library.h"

#ifndef HAVE_PCAP

struct capture *capture_open(const struct tap_settings *settings)
{
    library_not_built(settings->file ? "--read" : "--interface", "libpcap-dev");
    return NULL;
}

bool capture_run(struct capture *capture, struct watcher *watcher)
{
    (void)capture;
    (void)watcher;
    return false;
}

#else

#include "program/clock.h"
#include "program/stop.h"
#include "tap/layers.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KERNEL_BUFFER_BYTES (32 << 20)
/* The kernel hands packets over in blocks, and keeps one back for up to twice this long. */
#define BLOCK_MS 50
#define HANDOVER_NS (NS_PER_MS * BLOCK_MS * 5)
#define WARN_EVERY_NS (60 * NS_PER_S)
#define FRAMES_PER_TURN 4096
/* The end of 2199, which is the last time that a record can hold. */
#define LAST_SECOND INT64_C(7258118399)

struct capture {
    const struct tap_settings *settings;
    pcap_t *pcap;
    enum framing framing;
    int64_t ns_per_tick;
    struct watcher *watcher;
    int64_t frames, lost, lost_and_told;
    unsigned kernel_drops;
};

static enum framing framing_of(pcap_t *pcap)
{
    int type = pcap_datalink(pcap);
    switch (type) {
    case DLT_EN10MB:
        return FRAMING_ETHERNET;
    case DLT_LINUX_SLL:
        return FRAMING_COOKED;
    case DLT_LINUX_SLL2:
        return FRAMING_COOKED_2;
    case DLT_NULL:
    case DLT_LOOP:
        return FRAMING_LOOPBACK;
    case DLT_PPP:
    case DLT_PPP_SERIAL:
        return FRAMING_PPP;
    case DLT_PPP_ETHER:
        return FRAMING_PPPOE;
    case DLT_C_HDLC:
        return FRAMING_CISCO_HDLC;
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6:
        return FRAMING_RAW;
    default:
        die_usage(
            "the frames are of the type \"%s\"; capture Ethernet, Linux cooked, PPP or raw IP",
            pcap_datalink_val_to_description_or_dlt(type));
    }
}

MUST_USE static bool filter_ports(pcap_t *pcap, const struct tap_settings *settings)
{
    /* The ports inside a tunnel are beyond the kernel's filter, so all of a tunnel passes. */
    char text[256 + MOST_PORTS * sizeof " or port 65535"];
    size_t length = (size_t)snprintf(
        text, sizeof text,
        "udp dst port (%d or %d or %d or %d) or proto %d or proto %d or proto %d", VXLAN_PORT,
        VXLAN_GPE_PORT, LINUX_VXLAN_PORT, GENEVE_PORT, IPPROTO_GRE, IPPROTO_IPIP, IPPROTO_IPV6);
    for (size_t i = 0; i < settings->port_count; i++)
        length += (size_t)snprintf(text + length, sizeof text - length, " or port %u",
                                   settings->ports[i]);
    struct bpf_program program;
    if (pcap_compile(pcap, &program, text, true, PCAP_NETMASK_UNKNOWN) != 0 ||
        pcap_setfilter(pcap, &program) != 0)
        return fail("cannot filter on the ports: %s", pcap_geterr(pcap));
    pcap_freecode(&program);
    return true;
}

MUST_USE static bool activate(pcap_t *pcap, const struct tap_settings *settings)
{
    char error[PCAP_ERRBUF_SIZE];
    const char *name = settings->interface;
    pcap_set_timeout(pcap, BLOCK_MS);
    pcap_set_buffer_size(pcap, KERNEL_BUFFER_BYTES);
    pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO);
    int status = pcap_activate(pcap);
    if (status == PCAP_ERROR_PERM_DENIED)
        return fail(
            "watching %s needs the capability CAP_NET_RAW; run this with sudo, or as the service "
            "pqmeter-tap.service",
            name);
    if (status == PCAP_ERROR_NO_SUCH_DEVICE)
        return fail_usage("there is no interface \"%s\"; `ip link` lists them", name);
    if (status < 0)
        return fail("cannot watch %s: %s (%s)", name, pcap_statustostr(status), pcap_geterr(pcap));
    if (!filter_ports(pcap, settings))
        return false;
    if (pcap_setnonblock(pcap, true, error) != 0)
        return fail("cannot watch %s: %s", name, error);
    return true;
}

static pcap_t *open_interface(const struct tap_settings *settings)
{
    char error[PCAP_ERRBUF_SIZE];
    pcap_t *pcap = pcap_create(settings->interface, error);
    if (!pcap) {
        warn_usage("cannot watch --interface %s: %s", settings->interface, error);
        return NULL;
    }
    if (activate(pcap, settings))
        return pcap;
    pcap_close(pcap);
    return NULL;
}

static pcap_t *open_file(const char *path)
{
    char error[PCAP_ERRBUF_SIZE];
    if (strcmp(path, "-") != 0 && access(path, R_OK) != 0) {
        warn_usage("cannot read --read %s: %s", path, strerror(errno));
        return NULL;
    }
    pcap_t *pcap = pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, error);
    if (!pcap)
        warn_usage("the file is not a capture in pcap or pcapng format (%s); if it is compressed, "
                   "unpack it first",
                   error);
    return pcap;
}

struct capture *capture_open(const struct tap_settings *settings)
{
    pcap_t *pcap = settings->file ? open_file(settings->file) : open_interface(settings);
    if (!pcap)
        return NULL;
    enum framing framing = framing_of(pcap);
    bool is_nano = pcap_get_tstamp_precision(pcap) == PCAP_TSTAMP_PRECISION_NANO;
    struct capture *capture = allocate(sizeof *capture);
    *capture = (struct capture){.settings = settings,
                                .pcap = pcap,
                                .framing = framing,
                                .ns_per_tick = is_nano ? 1 : NS_PER_US};
    return capture;
}

static void on_frame(u_char *context, const struct pcap_pkthdr *header, const u_char *bytes)
{
    struct capture *capture = (struct capture *)context;
    capture->frames++;
    int64_t fraction_ns = header->ts.tv_usec * capture->ns_per_tick;
    if (header->ts.tv_sec < 0 || header->ts.tv_sec > LAST_SECOND || fraction_ns < 0)
        return;
    /* The time 0 means "not yet" further on, and some tools start their captures there. */
    int64_t unix_ns = header->ts.tv_sec * NS_PER_S + fraction_ns;
    struct frame frame = {capture->framing, unix_ns ? unix_ns : 1, bytes, header->caplen,
                          header->len};
    watcher_read(capture->watcher, &frame);
}

static int read_frames(struct capture *capture)
{
    return pcap_dispatch(capture->pcap, FRAMES_PER_TURN, on_frame, (u_char *)capture);
}

/* Otherwise a read from a quiet pipe would begin again after the signal, and never end. */
static void let_signal_interrupt(int number)
{
    struct sigaction action;
    sigaction(number, NULL, &action);
    action.sa_flags &= ~SA_RESTART;
    sigaction(number, &action, NULL);
}

static bool read_file(struct capture *capture)
{
    let_signal_interrupt(SIGTERM);
    let_signal_interrupt(SIGINT);
    int count;
    while ((count = read_frames(capture)) > 0 && !stop_requested())
        continue;
    if (count >= 0 || stop_requested())
        return true;
    const char *error = pcap_geterr(capture->pcap);
    if (strstr(error, "different from"))
        warn("the capture mixes interfaces of different kinds, so it was read only up to packet "
             "%" PRId64 " (%s); split it with tshark -Y frame.interface_id==N -F pcap -w FILE",
             capture->frames, error);
    else
        warn("the capture is cut short or damaged after packet %" PRId64 " (%s); the handshakes "
             "before that were read",
             capture->frames, error);
    return false;
}

static void count_losses(struct capture *capture)
{
    struct pcap_stat counts;
    if (pcap_stats(capture->pcap, &counts) != 0 || counts.ps_drop == capture->kernel_drops)
        return;
    capture->lost += counts.ps_drop - capture->kernel_drops;
    capture->kernel_drops = counts.ps_drop;
    capture->watcher->lost_packets_ns = clock_ns(CLOCK_REALTIME);
}

static void tell_losses(struct capture *capture)
{
    if (capture->lost > capture->lost_and_told)
        warn("lost %" PRId64 " packets so far, because they came faster than they were read; "
             "give the tap a core of its own, or fewer ports",
             capture->lost);
    capture->lost_and_told = capture->lost;
}

static bool watch_interface(struct capture *capture)
{
    struct pollfd ready = {.fd = pcap_get_selectable_fd(capture->pcap), .events = POLLIN};
    int64_t stop_ns = INT64_MAX, warn_ns = 0;
    int count = 0;
    /* After a stop, it reads on until it has every packet that came before. */
    while (count >= 0 && capture->watcher->now_ns <= stop_ns) {
        int64_t now_ns = clock_ns(CLOCK_REALTIME);
        if (stop_requested() && stop_ns == INT64_MAX)
            stop_ns = now_ns;
        count = read_frames(capture);
        count_losses(capture);
        if (count == 0) {
            watcher_advance(capture->watcher, now_ns - HANDOVER_NS);
            poll(&ready, 1, BLOCK_MS);
        }
        if (capture->lost > capture->lost_and_told && now_ns >= warn_ns) {
            tell_losses(capture);
            warn_ns = now_ns + WARN_EVERY_NS;
        }
    }
    tell_losses(capture);
    if (count < 0)
        warn("cannot watch %s any longer: %s", capture->settings->interface,
             pcap_geterr(capture->pcap));
    return count >= 0;
}

bool capture_run(struct capture *capture, struct watcher *watcher)
{
    capture->watcher = watcher;
    bool whole = capture->settings->file ? read_file(capture) : watch_interface(capture);
    pcap_close(capture->pcap);
    free(capture);
    return whole;
}

#endif
