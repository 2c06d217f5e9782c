"""The operating system that each word of a User-Agent stands for. The first match counts."""

import re
from importlib import resources

_TABLE = resources.files("pqmeter_analysis.model").joinpath("user_agents.def").read_text("utf-8")

SYSTEMS: dict[str, str] = dict(re.findall(r'(?m)^SYSTEM\("(.+)", "(.+)"\)', _TABLE))
