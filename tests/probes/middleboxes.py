"""Relays and misbehaving servers on loopback."""

import select
import socket
import ssl
import struct
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from tests.probes.peers import connect
from tests.probes.programs import PATIENCE_S

RECORD_HEADER_BYTES = 5
HANDSHAKE = 22
# What a packet holds on the smallest link that IPv6 allows.
ONE_PACKET_BYTES = 1220


@contextmanager
def serving(handle):
    """Calls `handle` in a thread with each accepted socket. Gives the address."""
    threads = []

    def serve(client):
        with client, suppress(OSError):
            client.settimeout(PATIENCE_S)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            handle(client)

    def accept():
        with suppress(OSError):
            while True:
                threads.append(threading.Thread(target=serve, args=(listener.accept()[0],)))
                threads[-1].start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        acceptor = threading.Thread(target=accept)
        acceptor.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            acceptor.join()
            for thread in threads:
                thread.join()


def read_record(client):
    with client.makefile("rb", buffering=0) as stream:
        data = b""
        while len(data) < (wanted := RECORD_HEADER_BYTES + int.from_bytes(data[3:5])):
            if not (more := stream.read(wanted - len(data))):
                raise ConnectionError
            data += more
        return data


def stall(client):
    while client.recv(65536):
        pass


def reset(client):
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def close(client):
    client.shutdown(socket.SHUT_WR)
    stall(client)


def after_hello(misbehave):
    """A server that reads the ClientHello first."""

    def handle(client):
        read_record(client)
        misbehave(client)

    return serving(handle)


@dataclass
class Capture:
    """All that passed on one connection, from the client's point of view."""

    sent: bytearray = field(default_factory=bytearray)
    received: bytearray = field(default_factory=bytearray)


def tls_records(data):
    found, at = [], 0
    while at < len(data):
        end = at + RECORD_HEADER_BYTES + int.from_bytes(data[at + 3 : at + 5])
        found.append(bytes(data[at:end]))
        at = end
    return found


def hello_bytes(data):
    """In TLS 1.3, the hellos are the only handshake messages in the clear."""
    records = tls_records(data)
    return sum(len(each) - RECORD_HEADER_BYTES for each in records if each[0] == HANDSHAKE)


@contextmanager
def relay(upstream, *, blocks=lambda hello: False, by=reset):
    """Forwards connections, but deals with those whose first record it `blocks` by `by`.

    Gives its address and a list of captures, which is complete after the block.
    """
    captures = []

    def handle(client):
        hello = read_record(client)
        if blocks(hello):
            by(client)
            return
        captures.append(capture := Capture(bytearray(hello)))
        pass_on(client, upstream, hello, capture)

    with serving(handle) as address:
        yield address, captures


def pass_on(client, upstream, first, capture=None):
    """Sends what was read of the client to a server, and then joins the two."""
    capture = capture or Capture()
    with connect(upstream) as server:
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.sendall(first)
        ways = {client: (server, capture.sent), server: (client, capture.received)}
        while ways and (ready := select.select(list(ways), [], [], PATIENCE_S)[0]):
            if not _forward(ready[0], *ways[ready[0]]):
                del ways[ready[0]]


def _forward(source, sink, log):
    data = b""
    with suppress(OSError):
        data = source.recv(65536)
    log += data
    with suppress(OSError):
        if data:
            sink.sendall(data)
        else:
            sink.shutdown(socket.SHUT_WR)
    return bool(data)


def spans_two_packets(hello):
    return len(hello) > ONE_PACKET_BYTES


def server_context(chain):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain.cert, chain.key)
    return context


@contextmanager
def https_server(chain, answer):
    """Calls `answer` with the socket for each request, until it returns something false.

    Gives its address and the list of the requests' heads.
    """
    context, requests = server_context(chain), []

    def handle(client):
        with context.wrap_socket(client, server_side=True) as tls:
            while request := tls.recv(16384):
                requests.append(request)
                if not answer(tls):
                    return

    with serving(handle) as address:
        yield address, requests
