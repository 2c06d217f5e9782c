import pytest

from pqmeter_analysis.model.groups import canonical_group, is_known_group
from pqmeter_analysis.summaries.adoption import kind_of

CLASSICAL = [*range(1, 42), *range(256, 261), 0xFF01, 0xFF02]
POST_QUANTUM = [
    512,
    513,
    514,
    *range(4585, 4591),
    25497,
    25498,
    0x024A,
    0x2F4B,
    *range(65024, 65075),
]


@pytest.mark.parametrize(
    ("codes", "kind"), [(CLASSICAL, "classical"), (POST_QUANTUM, "post_quantum")]
)
def test_every_registered_group_has_a_name_and_a_kind(codes, kind):
    names = [canonical_group(f"{code:#06x}") for code in codes]
    assert [name for name in names if name.startswith("0x")] == []
    assert {kind_of(name) for name in names} == {kind}


def test_a_code_point_may_be_decimal_but_an_arm_named_1_is_no_group():
    assert (canonical_group("4590"), canonical_group("586")) == ("curveSM2MLKEM768", "MLKEM512")
    assert not is_known_group("1")
