"""A rough model of a connection. It serves to plan a run, and never enters a result."""

import math
from dataclasses import dataclass

from pqmeter_lab.link import Link
from pqmeter_lab.scenario import Client

_HEADER_BYTES = 66
_CLOSING_BYTES = 1000  # Finished, the ticket, the alerts, the FINs and their ACKs.
_CPU_S_A_PACKET = 30e-6
_PACKETS_WITHOUT_DATA = 12


@dataclass(frozen=True)
class Cost:
    """One arm's handshake: both sides' processor time, and the bytes in each direction."""

    cpu_s: float = 0.002
    sent_bytes: int = 1000
    received_bytes: int = 4000


def pause_s(link: Link) -> float:
    """Between two connections, so that the last packets of one do not queue ahead of the next."""
    slowest = min(filter(None, (link.rate, link.uplink)), default=math.inf)
    return 0.001 + 8 * _CLOSING_BYTES / slowest + 2 * link.jitter


def connection_cpu_s(client: Client, cost: Cost) -> float:
    traffic = client.traffic
    carried = cost.sent_bytes + cost.received_bytes + traffic.requests * (traffic.body or 0)
    packets = _PACKETS_WITHOUT_DATA + 1.5 * carried / client.link.mtu + 4 * traffic.requests
    return cost.cpu_s + packets * _CPU_S_A_PACKET


def connection_s(client: Client, cost: Cost) -> float:
    link, traffic = client.link, client.traffic
    rtt = link.rtt + link.jitter
    handshake = 2 * rtt + _transfer_s(link, cost.received_bytes)
    requests = traffic.requests * (rtt + _transfer_s(link, traffic.body or 0))
    sent = cost.sent_bytes + traffic.requests * (traffic.request_size or 100)
    uplink = 8 * sent / (link.uplink or link.rate or math.inf)
    waits = traffic.resumption or any(arm.client_chain for arm in client.arms)
    ticket = rtt if waits and not traffic.requests else 0
    # A lost SYN waits a second. Other lone packets wait for a shorter timer.
    timers = link.loss * (2 + (4 + 2 * traffic.requests) * (0.2 + 2 * rtt))
    total = handshake + requests + uplink + ticket + timers + cost.cpu_s
    return min(total, traffic.timeout or math.inf) + pause_s(link)


def _transfer_s(link: Link, size: int) -> float:
    """Beyond the first round trip: the slowest of the rate, slow start, and loss."""
    segments = size / (link.mtu - _HEADER_BYTES)
    at_rate = 8 * segments * link.mtu / (link.rate or math.inf)
    slow_start = link.rtt * max(math.ceil(math.log2(segments / link.initcwnd + 1)) - 1, 0)
    # Mathis et al.: under loss, the window is about 1.22 / sqrt(loss).
    lossy = link.rtt * max(segments - link.initcwnd, 0) * math.sqrt(link.loss) / 1.22
    return max(at_rate, slow_start, lossy)
