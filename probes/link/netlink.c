#include "link/netlink.h"

#ifndef HAVE_MNL

#include "link/namespaces.h"

#include <stdlib.h>

/* The first step of making a link. Those after it are never reached. */
int netlink_add_veth(const char *name, const char *peer, int peer_namespace, uint32_t mtu)
{
    (void)name, (void)peer, (void)peer_namespace, (void)mtu;
    warn("this build has no libmnl; run `sudo apt-get install libmnl-dev`, and build again");
    exit(EXIT_NO_NAMESPACES);
}

int netlink_set_up(const char *device)
{
    return netlink_add_veth(device, NULL, 0, 0);
}

int netlink_add_address(const char *device, const char *address)
{
    return netlink_add_veth(device, address, 0, 0);
}

int netlink_add_route(const char *device, const char *address, uint32_t initcwnd,
                      const char *congestion)
{
    (void)congestion;
    return netlink_add_veth(device, address, 0, initcwnd);
}

#else

#include <arpa/inet.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <stdbool.h>
#include <string.h>

#include <linux/rtnetlink.h>
#include <linux/veth.h>

#define CREATE (NLM_F_CREATE | NLM_F_EXCL)

/* Room for any of our requests, and for the kernel's answer, which quotes it. */
struct buffer {
    _Alignas(struct nlmsghdr) char bytes[1024];
};

struct host {
    unsigned char family, bits;
    unsigned char bytes[sizeof(struct in6_addr)];
};

static struct host host_of(const char *text)
{
    bool is_ipv6 = strchr(text, ':');
    struct host host = {.family = is_ipv6 ? AF_INET6 : AF_INET, .bits = is_ipv6 ? 128 : 32};
    inet_pton(host.family, text, host.bytes);
    return host;
}

static struct nlmsghdr *start_request(struct buffer *buffer, uint16_t type, uint16_t flags)
{
    struct nlmsghdr *request = mnl_nlmsg_put_header(buffer->bytes);
    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
    return request;
}

static int submit(const struct nlmsghdr *request)
{
    struct mnl_socket *kernel = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
    if (!kernel)
        return errno;
    struct buffer reply;
    ssize_t bytes = mnl_socket_sendto(kernel, request, request->nlmsg_len);
    if (bytes >= 0)
        bytes = mnl_socket_recvfrom(kernel, &reply, sizeof reply);
    int error = bytes < 0 || mnl_cb_run(&reply, (size_t)bytes, 0, 0, NULL, NULL) < 0 ? errno : 0;
    mnl_socket_close(kernel);
    return error;
}

static void describe_device(struct nlmsghdr *request, const char *name, uint32_t mtu)
{
    /* Without ARP a device sends to its own address, so all devices have the same one. */
    static const unsigned char address[ETH_ALEN] = {0x02, 0, 0, 0, 0, 0x01};
    struct ifinfomsg *device = mnl_nlmsg_put_extra_header(request, sizeof *device);
    device->ifi_flags = device->ifi_change = IFF_NOARP;
    mnl_attr_put_strz(request, IFLA_IFNAME, name);
    mnl_attr_put_u32(request, IFLA_MTU, mtu);
    mnl_attr_put(request, IFLA_ADDRESS, sizeof address, address);
}

int netlink_add_veth(const char *name, const char *peer, int peer_namespace, uint32_t mtu)
{
    struct buffer buffer;
    struct nlmsghdr *request = start_request(&buffer, RTM_NEWLINK, CREATE);
    describe_device(request, name, mtu);
    struct nlattr *info = mnl_attr_nest_start(request, IFLA_LINKINFO);
    mnl_attr_put_strz(request, IFLA_INFO_KIND, "veth");
    struct nlattr *data = mnl_attr_nest_start(request, IFLA_INFO_DATA);
    struct nlattr *other = mnl_attr_nest_start(request, VETH_INFO_PEER);
    describe_device(request, peer, mtu);
    mnl_attr_put_u32(request, IFLA_NET_NS_FD, (uint32_t)peer_namespace);
    mnl_attr_nest_end(request, other);
    mnl_attr_nest_end(request, data);
    mnl_attr_nest_end(request, info);
    return submit(request);
}

int netlink_set_up(const char *device)
{
    struct buffer buffer;
    struct nlmsghdr *request = start_request(&buffer, RTM_NEWLINK, 0);
    struct ifinfomsg *change = mnl_nlmsg_put_extra_header(request, sizeof *change);
    *change = (struct ifinfomsg){
        .ifi_index = (int)if_nametoindex(device), .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    return submit(request);
}

int netlink_add_address(const char *device, const char *address)
{
    struct host host = host_of(address);
    struct buffer buffer;
    struct nlmsghdr *request = start_request(&buffer, RTM_NEWADDR, CREATE);
    struct ifaddrmsg *entry = mnl_nlmsg_put_extra_header(request, sizeof *entry);
    *entry = (struct ifaddrmsg){.ifa_family = host.family,
                                .ifa_prefixlen = host.bits,
                                .ifa_flags = IFA_F_NODAD,
                                .ifa_index = if_nametoindex(device)};
    mnl_attr_put(request, IFA_LOCAL, host.bits / 8, host.bytes);
    return submit(request);
}

int netlink_add_route(const char *device, const char *address, uint32_t initcwnd,
                      const char *congestion)
{
    struct host host = host_of(address);
    struct buffer buffer;
    struct nlmsghdr *request = start_request(&buffer, RTM_NEWROUTE, CREATE);
    struct rtmsg *route = mnl_nlmsg_put_extra_header(request, sizeof *route);
    *route = (struct rtmsg){.rtm_family = host.family,
                            .rtm_dst_len = host.bits,
                            .rtm_table = RT_TABLE_MAIN,
                            .rtm_protocol = RTPROT_STATIC,
                            .rtm_scope = RT_SCOPE_LINK,
                            .rtm_type = RTN_UNICAST};
    mnl_attr_put(request, RTA_DST, host.bits / 8, host.bytes);
    mnl_attr_put_u32(request, RTA_OIF, if_nametoindex(device));
    struct nlattr *metrics = mnl_attr_nest_start(request, RTA_METRICS);
    mnl_attr_put_u32(request, RTAX_INITCWND, initcwnd);
    mnl_attr_put_strz(request, RTAX_CC_ALGO, congestion);
    mnl_attr_nest_end(request, metrics);
    return submit(request);
}

#endif
