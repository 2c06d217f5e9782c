/* The headers that may stand before an IP packet: those of links, and those of tunnels, in which
 * clouds and switches mirror traffic. A frame is not trusted. */
#pragma once

#include "tap/packet.h"

#define VXLAN_PORT 4789
#define VXLAN_GPE_PORT 4790
#define LINUX_VXLAN_PORT 8472
#define GENEVE_PORT 6081

/* The rest of a frame. The capture may have kept fewer bytes than the wire had. */
struct rest {
    const uint8_t *at;
    size_t captured, wire;
};

/* Steps over a header and returns it, or NULL if the capture does not hold all of it. */
static inline const uint8_t *take(struct rest *rest, size_t bytes)
{
    if (bytes > rest->captured)
        return NULL;
    const uint8_t *header = rest->at;
    rest->at += bytes;
    rest->captured -= bytes;
    rest->wire -= bytes;
    return header;
}

/* Each steps to the IP header inside, and returns false if there is none. */
MUST_USE bool skip_framing(struct rest *rest, enum framing framing);
MUST_USE bool skip_ip_tunnel(struct rest *rest, uint8_t protocol);
MUST_USE bool skip_udp_tunnel(struct rest *rest, uint16_t port);
