"""The manual against the product."""

import re
import subprocess
import sys

import pytest

from pqmeter_analysis.wording.findings import FINDINGS
from pqmeter_analysis.wording.reasons import REASONS
from pqmeter_store.record import FIELDS, OUTCOMES
from tests.release.surface import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def first_cells(page, heading):
    section = (ROOT / page).read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (.+?) \|", section, re.M)
    return {name for cell in cells for name in re.findall(r"`(\w+)`", cell)}


def test_the_manual_lists_every_field_and_outcome():
    assert first_cells("docs/record.md", "Fields") == {field.name for field in FIELDS}
    assert first_cells("docs/probe.md", "Outcomes") == set(OUTCOMES)


def test_the_manual_lists_every_code():
    page = (ROOT / "docs/report.md").read_text()
    verdicts = page.split("## Codes of verdicts")[1].split("\n## ")[0]
    assert REASONS.keys() <= set(re.findall(r"`(\w+)`", verdicts))
    assert FINDINGS.keys() == first_cells("docs/report.md", "Codes of warnings")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/report.md", "docs/gates.md", "docs/importing.md"]
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    """Blocks marked sh or python need nothing but pqmeter. CI runs the make commands itself."""
    monkeypatch.setenv("PQMETER_STORE", str(tmp_path / "store"))
    blocks = re.findall(r"^```(sh|python)\n(.+?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert blocks
    for language, code in blocks:
        runner = ["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]
        subprocess.run([*runner, "-c", code], cwd=tmp_path, check=True, timeout=200)
