"""The processor time that a server has used, with all its threads and children."""

import os
import time
from contextlib import suppress

import psutil

from pqmeter_lab.keys import ScenarioError
from pqmeter_probes.programs import ProgramError


def check_process(pid: int) -> None:
    """Refuses a process whose time cannot be a server's."""
    try:
        processor_s(pid)
    except ProgramError as error:
        raise ScenarioError(str(error)) from None
    if pid in (os.getpid(), *(parent.pid for parent in psutil.Process().parents())):
        raise ScenarioError(f"--server-pid {pid} runs the lab itself; name the server's process")


def processor_s(pid: int) -> float:
    try:
        server = psutil.Process(pid)
        if server.status() == psutil.STATUS_ZOMBIE:
            raise psutil.NoSuchProcess(pid)
        total_s, children = _own_s(server), server.children(recursive=True)
    except (psutil.Error, OSError):
        raise ProgramError(
            f"there is no process {pid} on this machine, or it has ended; --server-pid takes the "
            "id of the server's main process"
        ) from None
    for child in children:
        with suppress(psutil.Error, OSError):  # Its parent takes over the time of one that ends.
            total_s += _own_s(child)
    return total_s


def _own_s(process: psutil.Process) -> float:
    """psutil counts in ticks of 10 ms, where a process's clock has nanoseconds."""
    times = process.cpu_times()
    clock = ~process.pid << 3 | 2  # As from clock_getcpuclockid(3), which Python lacks.
    return time.clock_gettime(clock) + times.children_user + times.children_system
