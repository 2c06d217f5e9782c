"""The rows and remarks that the formats for people share."""

from collections import defaultdict

from pqmeter_scan.advice import Section, change_in_words
from pqmeter_scan.findings import Finding, Scan

HEADER = ("target", "a browser gets", "authentication", "signature", "chain", "post-quantum groups")
_MOST_NAMED_GROUPS = 2


def cells(target: str, finding: Finding) -> list[str]:
    chain = f"{finding.certificate_bytes:,} bytes" if finding.certificate_bytes else None
    groups = ", ".join(finding.groups[:_MOST_NAMED_GROUPS])
    if (more := len(finding.groups) - _MOST_NAMED_GROUPS) > 0:
        groups += f" and {more} more"
    found = (finding.browser_group, finding.authentication, finding.signature, chain, groups)
    return [target, *(cell or "-" for cell in found)]


def remarks(finding: Finding) -> list[str]:
    """A reason is left out where it would only repeat the row."""
    said = [finding.reason] * (finding.status not in ("post_quantum", "classical"))
    if finding.authentication_reason and finding.authentication not in ("dual", "classical"):
        said.append(finding.authentication_reason)
    if finding.client_certificate == "requested":
        said.append("It asks for a client certificate, and finishes the handshake without one.")
    return [*said, *finding.notes]


def has_table(section: Section) -> bool:
    return any(finding.certificate_bytes for _, finding in section.findings)


def changes(scan: Scan) -> dict[str, dict[str, list[str]]]:
    """Under each heading, each target's changes in words."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    failing = scan.failing
    for change in scan.changes or ():
        heading = "Got worse" if change.target in failing else "Other changes"
        found[heading][change.target].append(change_in_words(change))
    return found
