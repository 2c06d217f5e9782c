import itertools

import pytest

from tests.fleet.interruptions import OPERATIONS, Trials


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("is_sharded", [False, True], ids=["embedded", "sharded"])
def test_a_kill_at_any_step_leaves_all_or_nothing_and_no_litter(
    tmp_path, clickhouse_nodes, operation, is_sharded
):
    trials = Trials(tmp_path, clickhouse_nodes if is_sharded else ())
    # An upgrade has many steps, each on a store of its own. The soak draws from them all.
    stride = (13 if is_sharded else 4) if operation == "upgrade" else 1
    for step in itertools.count(1, stride):
        if (faults := trials.kill(operation, step=step)) is None:
            break
        assert faults == [], f"killed before write {step}"
    assert step > 2 * stride
