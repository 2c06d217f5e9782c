"""Balancers and proxies on loopback, each with one fault."""

import itertools
import select
import time
from contextlib import contextmanager

from tests.probes.middleboxes import pass_on, read_record, relay, reset, serving, stall
from tests.probes.peers import connect
from tests.probes.programs import PATIENCE_S


def routing(choose):
    """Passes each connection to the address that `choose` gives for its first read, or resets."""

    def handle(client):
        first = client.recv(65536)
        if upstream := first and choose(first):
            pass_on(client, upstream, first)
        else:
            reset(client)

    return serving(handle)


def in_turn(*upstreams):
    turns = itertools.cycle(upstreams)
    return routing(lambda first: next(turns))


def wanting_one_read(upstream):
    """Takes its first read for the whole hello."""
    return routing(lambda first: len(first) == 5 + int.from_bytes(first[3:5]) and upstream)


def by_early_name(upstream, default=None):
    """Looks for the server name in the first 1,024 bytes."""
    return routing(lambda first: upstream if b"localhost" in first[:1024] else default)


@contextmanager
def blocking(upstream, blocks, **how):
    """`blocks` gets the whole hello."""
    with relay(upstream, blocks=blocks, **how) as (address, _):
        yield address


def stalling_after(upstream, most_bytes):
    """Carries no more than this from the server."""

    def handle(client):
        with connect(upstream) as server:
            left = most_bytes
            while ready := select.select([client, server], [], [], PATIENCE_S)[0]:
                if not (data := ready[0].recv(65536)):
                    break
                if ready[0] is client:
                    server.sendall(data)
                else:
                    client.sendall(data[:left])
                    if not (left := max(left - len(data), 0)):
                        stall(client)
                        break

    return serving(handle)


def counting(upstream, starts):
    """Has no fault. Notes when each connection came."""

    def handle(client):
        starts.append(time.monotonic())
        pass_on(client, upstream, read_record(client))

    return serving(handle)
