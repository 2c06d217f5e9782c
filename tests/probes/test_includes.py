"""The C sources' shape."""

import graphlib
import re
from collections import defaultdict

from tests.probes.programs import ROOT


def test_no_module_of_the_cryptography_includes_itself_in_a_circle():
    """A module is a header and the source of the same name."""
    needs = defaultdict(set)
    for file in (ROOT / "probes/crypto").glob("*.[ch]"):
        included = re.findall(r'^#include "crypto/(\w+)\.h"', file.read_text(), re.MULTILINE)
        needs[file.stem] |= set(included) - {file.stem}
    order = list(graphlib.TopologicalSorter(needs).static_order())
    assert order.index("context") < order.index("curve") < order.index("provider")
