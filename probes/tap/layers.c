#include "tap/layers.h"

#include <net/ethernet.h>
#include <netinet/in.h>

enum {
    TYPE_ERSPAN_3 = 0x22eb,
    TYPE_ETHERNET = 0x6558,
    TYPE_MPLS = 0x8847,
    TYPE_PPPOE = 0x8864,
    TYPE_PROVIDER_VLAN = 0x88a8,
    TYPE_ERSPAN = 0x88be,
    TYPE_OLD_PROVIDER_VLAN = 0x9100,
};
enum { PPP_IPV4 = 0x21, PPP_IPV6 = 0x57 };
enum { GRE_CHECKSUM = 0x80, GRE_KEY = 0x20, GRE_SEQUENCE = 0x10 };

/* RFC 1661 and RFC 1662: the address and control bytes may be left out, and so may the protocol's
 * first byte. */
static bool skip_ppp(struct rest *rest)
{
    const uint8_t *byte = take(rest, 1);
    if (byte && *byte == 0xff)
        byte = take(rest, 1) ? take(rest, 1) : NULL;
    if (byte && *byte == 0)
        byte = take(rest, 1);
    return byte && (*byte == PPP_IPV4 || *byte == PPP_IPV6);
}

/* RFC 3032: labels, up to the one that is marked as the last. */
static bool skip_mpls(struct rest *rest)
{
    const uint8_t *label = take(rest, 4);
    while (label && !(label[2] & 1))
        label = take(rest, 4);
    return label;
}

/* Follows a header's EtherType. */
static bool skip_typed(struct rest *rest, uint32_t type)
{
    while (type != ETHERTYPE_IP && type != ETHERTYPE_IPV6) {
        if (type == TYPE_MPLS)
            return skip_mpls(rest);
        if (type == TYPE_PPPOE)
            return take(rest, 6) && skip_ppp(rest);
        bool is_vlan =
            type == ETHERTYPE_VLAN || type == TYPE_PROVIDER_VLAN || type == TYPE_OLD_PROVIDER_VLAN;
        if (!(is_vlan ? take(rest, 4) : type == TYPE_ETHERNET ? take(rest, ETH_HLEN) : NULL))
            return false;
        type = big_endian(rest->at - 2, 2);
    }
    return true;
}

static bool skip_typed_header(struct rest *rest, size_t bytes, size_t type_at)
{
    const uint8_t *header = take(rest, bytes);
    return header && skip_typed(rest, big_endian(header + type_at, 2));
}

bool skip_framing(struct rest *rest, enum framing framing)
{
    switch (framing) {
    case FRAMING_ETHERNET:
        return skip_typed(rest, TYPE_ETHERNET);
    case FRAMING_COOKED:
        return skip_typed_header(rest, 16, 14);
    case FRAMING_COOKED_2:
        return skip_typed_header(rest, 20, 0);
    case FRAMING_LOOPBACK:
        return take(rest, 4);
    case FRAMING_PPP:
        return skip_ppp(rest);
    case FRAMING_PPPOE:
        return skip_typed(rest, TYPE_PPPOE);
    case FRAMING_CISCO_HDLC:
        return skip_typed_header(rest, 4, 2);
    default:
        return true;
    }
}

/* RFC 2784 and RFC 2890, and in it ERSPAN's three types (draft-foschiano-erspan). */
static bool skip_gre(struct rest *rest)
{
    const uint8_t *header = take(rest, 4);
    if (!header || header[1] & 7)
        return false;
    size_t fields = (size_t)__builtin_popcount(header[0] & (GRE_CHECKSUM | GRE_KEY | GRE_SEQUENCE));
    uint32_t type = big_endian(header + 2, 2);
    if (!take(rest, 4 * fields))
        return false;
    /* Type I has no sequence number, and no header of its own. */
    if (type == TYPE_ERSPAN)
        return take(rest, header[0] & GRE_SEQUENCE ? 8 : 0) && skip_typed(rest, TYPE_ETHERNET);
    if (type != TYPE_ERSPAN_3)
        return skip_typed(rest, type);
    const uint8_t *erspan = take(rest, 12);
    if (!erspan || !take(rest, erspan[11] & 1 ? 8 : 0))
        return false;
    bool holds_ip = (erspan[10] >> 2 & 0x1f) == 2;
    return holds_ip || skip_typed(rest, TYPE_ETHERNET);
}

bool skip_ip_tunnel(struct rest *rest, uint8_t protocol)
{
    return protocol == IPPROTO_GRE ? skip_gre(rest)
                                   : protocol == IPPROTO_IPIP || protocol == IPPROTO_IPV6;
}

/* RFC 7348. With the flag of VXLAN-GPE, the fourth byte may say that IP follows at once. */
static bool skip_vxlan(struct rest *rest)
{
    const uint8_t *header = take(rest, 8);
    if (!header || !(header[0] & 0x08))
        return false;
    bool holds_ip = header[0] & 0x04 && (header[3] == 1 || header[3] == 2);
    return holds_ip || skip_typed(rest, TYPE_ETHERNET);
}

/* RFC 8926, section 3.4. */
static bool skip_geneve(struct rest *rest)
{
    const uint8_t *header = take(rest, 8);
    return header && header[0] >> 6 == 0 && take(rest, (size_t)(header[0] & 0x3f) * 4) &&
           skip_typed(rest, big_endian(header + 2, 2));
}

bool skip_udp_tunnel(struct rest *rest, uint16_t port)
{
    if (port == VXLAN_PORT || port == VXLAN_GPE_PORT || port == LINUX_VXLAN_PORT)
        return skip_vxlan(rest);
    return port == GENEVE_PORT && skip_geneve(rest);
}
