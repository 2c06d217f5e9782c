"""A scan as JUnit XML. Each endpoint is a test, which fails where --check would."""

from junitparser import Failure, JUnitXml, Skipped, TestCase, TestSuite

from pqmeter_scan.advice import faults
from pqmeter_scan.findings import Scan
from pqmeter_scan.formats.layout import changes, remarks


def render(scan: Scan) -> str:
    suite = TestSuite(_legal(f"pqmeter scan, policy {scan.policy.name}"))
    failing, worse = scan.failing, changes(scan).get("Got worse", {})
    cases = []
    for endpoint in scan.endpoints:
        cases.append(case := TestCase(endpoint.target, classname="pqmeter.scan"))
        found = dict.fromkeys(
            f"{fault.title}. {fault.advice}"
            for result in endpoint.judged
            for fault in faults(endpoint.target, result, scan.policy)
        )
        said = [remark for result in endpoint.judged for remark in remarks(result.whole)]
        if endpoint.target in failing:
            message = " ".join([*(f"{each}." for each in worse.get(endpoint.target, ())), *found])
            case.result = [Failure(_legal(message), " ".join(endpoint.unmet) or "worse")]
        elif found:
            case.result = [Skipped(_legal(" ".join(["Not ready, as before.", *found])))]
        if said:
            case.system_out = "\n".join(map(_legal, dict.fromkeys(said)))
    suite.add_testcases(cases)
    whole = JUnitXml()
    whole.add_testsuite(suite)
    whole.update_statistics()  # type: ignore[no-untyped-call]
    return f"{whole.tostring().decode()}\n"  # type: ignore[no-untyped-call]


def _legal(text: str) -> str:
    """XML cannot hold most characters that do not print, even escaped."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
