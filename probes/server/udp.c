#include "server/udp.h"

#include <string.h>

/* Room for either IP version's packet information. */
union control {
    struct cmsghdr alignment;
    char bytes[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

ssize_t udp_receive(int socket, uint8_t *datagram, size_t room, struct udp_path *path)
{
    union control control;
    struct iovec data = {.iov_len = room};
    data.iov_base = datagram;
    *path = (struct udp_path){0};
    struct msghdr message = {.msg_name = &path->client,
                             .msg_namelen = sizeof path->client,
                             .msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t bytes = recvmsg(socket, &message, 0);
    const struct cmsghdr *header = bytes < 0 ? NULL : CMSG_FIRSTHDR(&message);
    path->local.any.sa_family = path->client.any.sa_family;
    if (header && header->cmsg_level == IPPROTO_IPV6) {
        struct in6_pktinfo information;
        memcpy(&information, CMSG_DATA(header), sizeof information);
        path->local.v6.sin6_addr = information.ipi6_addr;
    } else if (header) {
        struct in_pktinfo information;
        memcpy(&information, CMSG_DATA(header), sizeof information);
        path->local.v4.sin_addr = information.ipi_spec_dst;
    }
    return bytes;
}

void udp_send(int socket, const uint8_t *datagram, size_t bytes, const struct udp_path *path)
{
    bool ipv6 = address_ip_version(&path->client) == 6;
    struct in6_pktinfo v6 = {.ipi6_addr = path->local.v6.sin6_addr};
    struct in_pktinfo v4 = {.ipi_spec_dst = path->local.v4.sin_addr};
    size_t source_bytes = ipv6 ? sizeof v6 : sizeof v4;
    union control control = {0};
    struct iovec data = {.iov_base = (void *)datagram, .iov_len = bytes};
    struct msghdr message = {.msg_name = (void *)&path->client,
                             .msg_namelen = ipv6 ? sizeof path->client.v6 : sizeof path->client.v4,
                             .msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(source_bytes)};
    struct cmsghdr *header = &control.alignment;
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(source_bytes),
                               .cmsg_level = ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
                               .cmsg_type = ipv6 ? IPV6_PKTINFO : IP_PKTINFO};
    memcpy(CMSG_DATA(header), ipv6 ? (const void *)&v6 : &v4, source_bytes);
    sendmsg(socket, &message, 0);
}
