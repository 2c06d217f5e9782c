"""Cutting a scenario into blocks, running them side by side, and counting a load."""

import math
from collections import Counter

import pytest

from pqmeter_lab.forecast import Cost
from pqmeter_lab.plan import Job, blocks_of, core_allowance, estimate_s, job_of, next_job
from pqmeter_lab.scenario import load_scenario
from pqmeter_lab.scenario_file import built_in_names, read_flags
from pqmeter_lab.throughput import throughputs


@pytest.mark.parametrize("name", built_in_names())
def test_blocks_hold_each_connection_once_and_have_seeds_of_their_own(name):
    scenario, planned = load_scenario(name), Counter()
    blocks = blocks_of(scenario)
    for block in blocks:
        planned.update({(block.client.name, arm.name): block.rounds for arm in block.arms})
    assert planned == {(c.name, arm.name): c.count for c in scenario.clients for arm in c.arms}
    assert len({block.seed for block in blocks}) == len(blocks)
    assert blocks == blocks_of(load_scenario(name))


def jobs_for(**flags):
    blocks = blocks_of(load_scenario(None, flags=read_flags(flags)))
    return [job_of(block, dict.fromkeys(block.arms, Cost())) for block in blocks]


def test_brief_conditions_take_turns_so_that_drift_cannot_favour_one():
    order = [job.block.client.name for job in jobs_for(rtt=("1ms", "2ms"))]
    assert Counter(order) == {"rtt=1ms": 10, "rtt=2ms": 10}
    assert len(set(order[:10])) == len(set(order[10:])) == 2


def test_blocks_that_mostly_wait_run_side_by_side():
    jobs = jobs_for(rtt=("2s",))
    assert next_job(jobs[4:], jobs[:4], most=64) is jobs[4]
    assert next_job(jobs[4:], jobs[:4], most=4) is None
    assert estimate_s(jobs, most=1) == pytest.approx(400 * 4, rel=0.1)
    assert estimate_s(jobs, most=64) < estimate_s(jobs, most=1) / 4


def test_a_block_waits_while_the_processors_have_no_room_for_it():
    block = jobs_for(rtt=("1ms",))[0].block
    busy = Job(block=block, seconds=1, cores=0.6 * core_allowance())
    assert next_job([busy], [busy], most=64) is None


def test_a_load_test_has_the_machine_and_the_server_to_one_arm():
    load, waiting = jobs_for(concurrency=("8",)), jobs_for(rtt=("2s",))
    assert {(len(job.block.arms), job.cores) for job in load} == {(1, math.inf)}
    assert next_job(load, [], most=64) is load[0]
    assert next_job(load, waiting[:1], most=64) is next_job(waiting, load[:1], most=64) is None


def test_a_rate_counts_successes_within_each_burst_and_not_the_gaps_between():
    def connection(burst, second, outcome="ok"):
        return {
            "vantage": "v",
            "arm": "a",
            "side": "client",
            "labels": {"burst": burst, "server_cpu_s": "1.5", "timeout": "3s"},
            "ts": f"2030-01-01T00:00:{second:02}.000000Z",
            "outcome": outcome,
            "connect_us": 250e3,
            "handshake_us": 750e3 if outcome == "ok" else None,
            "ttlb_us": None,
        }

    first = [connection("0", 0), connection("0", 0), connection("0", 1), connection("0", 1)]
    second = [connection("1", 50), connection("1", 51, "timeout"), connection("1", 52)]
    load = throughputs(first + second)["v", "a"]
    assert (load.rates, load.connections, load.failures) == ((2, 0.5), 7, {"timeout": 1})
    assert load.server_busy == 0.5
