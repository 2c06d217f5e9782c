"""Real processes and servers on loopback, for the fleet's tests."""

import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import uvicorn
from confluent_kafka import Producer
from prometheus_client.parser import text_string_to_metric_families

PQMETER = [sys.executable, "-m", "pqmeter"]


def eventually(condition, *, timeout_s=60):
    """Waits until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s"
        time.sleep(0.1)
    return result


def pqmeter(*arguments, **options):
    return subprocess.run([*PQMETER, *map(str, arguments)], capture_output=True, **options)


def produce(broker, topic, values, **options):
    producer = Producer({"bootstrap.servers": broker.address})
    for value in values:
        producer.produce(topic, value, **options)
    assert producer.flush(60) == 0


def get(url, **parameters):
    """The JSON at a URL, or None while there is none."""
    with suppress(httpx.HTTPError):
        return httpx.get(url, params=parameters, timeout=60).raise_for_status().json()


def metric(port, name):
    """The value of a metric without labels, or None while the process does not answer."""
    with suppress(httpx.HTTPError):
        text = httpx.get(f"http://127.0.0.1:{port}/metrics", timeout=60, verify=False).text
        samples = (s for each in text_string_to_metric_families(text) for s in each.samples)
        return next((each.value for each in samples if each.name == name), None)


class Service:
    """A pqmeter command that runs until it is stopped, and can be killed and started again."""

    def __init__(self, *arguments):
        self._command = [*PQMETER, *map(str, arguments)]

    def start(self):
        self.process = subprocess.Popen(self._command)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(90)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        try:
            self.stop()
        finally:
            self.kill()


@contextmanager
def serving(app):
    """Serves an application from a thread, and gives its HOST:PORT."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def repeating(work, *, every_s):
    """Calls `work` again and again from a thread, for as long as the block lasts."""
    stopping = threading.Event()

    def run():
        while not stopping.wait(every_s):
            work()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
