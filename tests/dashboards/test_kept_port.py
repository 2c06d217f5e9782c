"""The port of the target that `pqmeter up` measures."""

import socket

from pqmeter_deploy.stack import kept_port


def test_the_port_stays_the_same_unless_it_is_taken(tmp_path):
    port = kept_port(tmp_path / "port")
    assert kept_port(tmp_path / "port") == port
    with socket.create_server(("127.0.0.1", port)):
        assert kept_port(tmp_path / "port") != port
