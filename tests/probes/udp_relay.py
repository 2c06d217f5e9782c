"""A UDP relay on loopback, which keeps what passes and may drop some of it."""

import select
import socket
import struct
import threading
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def udp_relay(upstream, *, drops=lambda sent, number: False, port=0):
    """Gives its address, and a list of (sent by the client, datagram) for all that it saw.

    `drops` gets the direction, and the datagram's number from 0 in that direction and connection.
    """
    host, _, upstream_port = upstream.rpartition(":")
    seen, done = [], threading.Event()

    def forward(front, stack):
        backs, clients, counts = {}, {}, {}
        while not done.is_set():
            # The client's side first, so that an answer does not overtake the rest of its flight.
            for ready in select.select([front, *clients], [], [], 0.05)[0][:1]:
                with suppress(ConnectionRefusedError):
                    datagram, source = ready.recvfrom(65536)
                    sent = ready is front
                    if sent and source not in backs:
                        back = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                        back.connect((host, int(upstream_port)))
                        backs[source], clients[back] = back, source
                    way = (sent, source if sent else clients[ready])
                    counts[way] = counts.get(way, -1) + 1
                    seen.append((sent, datagram))
                    if drops(sent, counts[way]):
                        continue
                    if sent:
                        backs[source].send(datagram)
                    else:
                        front.sendto(datagram, clients[ready])

    with socket.socket(type=socket.SOCK_DGRAM) as front, ExitStack() as stack:
        front.bind(("127.0.0.1", port))
        (thread := threading.Thread(target=forward, args=(front, stack))).start()
        try:
            yield f"127.0.0.1:{front.getsockname()[1]}", seen
        finally:
            done.set()
            thread.join()


def as_pcap(datagrams):
    """One connection's datagrams as a capture of raw IP, to port 443."""
    capture = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)
    for number, (sent, datagram) in enumerate(datagrams):
        ports, hosts = ((50000, 443), (1, 2)) if sent else ((443, 50000), (2, 1))
        packet = struct.pack("!BBHIBBH", 0x45, 0, 28 + len(datagram), 0, 64, 17, 0)
        packet += b"".join(bytes([192, 0, 2, host]) for host in hosts)
        packet += struct.pack("!HHHH", *ports, 8 + len(datagram), 0) + datagram
        capture += struct.pack("<IIII", 0, number, len(packet), len(packet)) + packet
    return capture
