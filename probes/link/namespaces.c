#include "link/namespaces.h"

#include "link/netlink.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/ethtool.h>
#include <linux/nsfs.h>
#include <linux/sockios.h>

#define DEVICE "link0"

/* From the ranges for documentation (RFC 5737 and RFC 3849), which lead nowhere. */
static const struct {
    const char *client, *server;
} addresses[] = {{"192.0.2.1", "192.0.2.2"}, {"2001:db8::1", "2001:db8::2"}};

void require_step(int error, const char *step)
{
    if (!error)
        return;
    warn("cannot %s: %s", step, strerror(error));
    exit(EXIT_NO_NAMESPACES);
}

static int error_of(int result)
{
    return result < 0 ? errno : 0;
}

static int current_namespace(void)
{
    int descriptor = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    require_step(error_of(descriptor), "open /proc/self/ns/net");
    return descriptor;
}

/* With checksum offload goes segmentation offload, so packets arrive as a wire carries them. */
static int switch_offload_off(void)
{
    int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (control < 0)
        return errno;
    struct ethtool_value off = {.cmd = ETHTOOL_STXCSUM};
    struct ifreq request = {.ifr_name = DEVICE, .ifr_data = (char *)&off};
    int error = error_of(ioctl(control, SIOCETHTOOL, &request));
    close(control);
    return error;
}

/* Or one connection's losses would shape the start of the next. */
static int forget_tcp_metrics(void)
{
    int file = open("/proc/sys/net/ipv4/tcp_no_metrics_save", O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return errno;
    int error = error_of((int)write(file, "1", 1));
    close(file);
    return error;
}

static void add_route(const struct link_settings *settings, const char *peer)
{
    int error = netlink_add_route(DEVICE, peer, (uint32_t)settings->initcwnd, settings->congestion);
    if (error == EINVAL)
        die_usage("this kernel has no congestion control \"%s\"; "
                  "/proc/sys/net/ipv4/tcp_available_congestion_control lists those that it has",
                  settings->congestion);
    require_step(error, "add a route");
}

/* Starts and ends in the middle namespace. */
static int make_end(const struct link_settings *settings, int middle, const char *port,
                    const char *own, const char *peer)
{
    require_step(error_of(unshare(CLONE_NEWNET)), "make a network namespace");
    int end = current_namespace();
    require_step(netlink_add_veth(DEVICE, port, middle, (uint32_t)settings->mtu),
                 "make a veth pair");
    require_step(error_of(setns(middle, CLONE_NEWNET)), "change namespaces");
    require_step(netlink_set_up(port), "bring a device up");
    require_step(error_of(setns(end, CLONE_NEWNET)), "change namespaces");
    require_step(switch_offload_off(), "switch offloading off");
    require_step(forget_tcp_metrics(), "set tcp_no_metrics_save");
    require_step(netlink_set_up("lo"), "bring loopback up");
    require_step(netlink_set_up(DEVICE), "bring a device up");
    require_step(netlink_add_address(DEVICE, own),
                 settings->ipv6 ? "add an IPv6 address" : "add an address");
    add_route(settings, peer);
    require_step(error_of(setns(middle, CLONE_NEWNET)), "change namespaces");
    return end;
}

struct namespaces namespaces_make(const struct link_settings *settings)
{
    const char *client = addresses[settings->ipv6].client;
    const char *server = addresses[settings->ipv6].server;
    struct namespaces made = {.unprivileged = unshare(CLONE_NEWNET) != 0, .server_address = server};
    /* No user ids are mapped: the capabilities that the new namespace gives are enough. */
    if (made.unprivileged)
        require_step(error_of(unshare(CLONE_NEWUSER | CLONE_NEWNET)), "make a user namespace");
    int middle = current_namespace();
    made.client = make_end(settings, middle, CLIENT_PORT, client, server);
    made.server = make_end(settings, middle, SERVER_PORT, server, client);
    close(middle);
    return made;
}

bool namespace_enter(const char *path)
{
    int network = open(path, O_RDONLY | O_CLOEXEC);
    if (network < 0)
        return fail_usage("--enter %s: %s; give a path that a running link printed", path,
                          strerror(errno));
    if (setns(network, CLONE_NEWNET) == 0)
        return true;
    int owner = ioctl(network, NS_GET_USERNS);
    if (owner < 0 || setns(owner, CLONE_NEWUSER) != 0 || setns(network, CLONE_NEWNET) != 0)
        return fail("cannot enter %s: %s; give a path that a link of this user printed", path,
                    strerror(errno));
    return true;
}
