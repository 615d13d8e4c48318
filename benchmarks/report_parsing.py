"""Parsing a 50,000-case JUnit report against junitparser: `python benchmarks/report_parsing.py`."""

import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from zipfile import ZIP_DEFLATED, ZipFile

from junitparser import JUnitXml

from bot.parsing.reports.parser import parse_report

CASE_COUNT = 50_000
CASES_PER_SUITE = 100
ROUND_COUNT = 7
ARTIFACT_CASE_COUNT = 1_950_000

FRAMES = "".join(f"\tat org.junit.runners.ParentRunner$3.run(ParentRunner.java:{line})\n" for line in range(25))
FAILURE = """<failure message="expected 100 but was {n}" type="java.lang.AssertionError">\
java.lang.AssertionError: expected 100 but was {n}
\tat org.junit.Assert.fail(Assert.java:89)
\tat shop.Cart{suite}Test.total{n}(Cart{suite}Test.java:12)
{frames}</failure>"""


def build_report(failure_count: int) -> bytes:
    failing_indexes = set(range(0, CASE_COUNT, CASE_COUNT // failure_count)) if failure_count else set()
    suites = (
        f'<testsuite name="shop.Cart{suite}Test" tests="{CASES_PER_SUITE}">\n'
        + "".join(
            build_case(suite, n, n in failing_indexes)
            for n in range(suite * CASES_PER_SUITE, (suite + 1) * CASES_PER_SUITE)
        )
        + "</testsuite>\n"
        for suite in range(CASE_COUNT // CASES_PER_SUITE)
    )
    return f"<testsuites>\n{''.join(suites)}</testsuites>".encode()


def build_case(suite: int, n: int, failed: bool) -> str:
    start = f'  <testcase classname="shop.Cart{suite}Test" name="total{n}" time="0.{n % 1000:03}"'
    return f"{start}>{FAILURE.format(n=n, suite=suite, frames=FRAMES)}</testcase>\n" if failed else f"{start}/>\n"


def parse_with_flakebot(data: bytes) -> list[str | None]:
    return [failure.test for failure in parse_report(data).failures]


def parse_with_junitparser(data: bytes) -> list[str | None]:
    """Return the failed tests' names. Unlike flakebot, junitparser does not parse their stack traces."""
    return [f"{case.classname}.{case.name}" for suite in JUnitXml.fromstring(data) for case in suite if case.result]


def measure_cpu_seconds(parse: Callable[[bytes], object], data: bytes) -> float:
    start = process_time()
    parse(data)
    return process_time() - start


def measure_large_artifact(path: Path) -> None:
    """Measure `flakebot explain` on a zip. A child's peak memory starts at its parent's, so this has to run first."""
    with ZipFile(path, "w", ZIP_DEFLATED) as archive, archive.open("junit.xml", "w") as report:
        report.write(f"<testsuite>{build_case(0, 0, failed=True)}".encode())
        for n in range(1, ARTIFACT_CASE_COUNT):
            report.write(f'<testcase classname="Cart" name="total{n}"/>\n'.encode())
        report.write(b"</testsuite>")
    start = perf_counter()
    subprocess.run([Path(sys.executable).with_name("flakebot"), "explain", path], check=True, capture_output=True)
    seconds, megabytes = perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    print(f"{path.stat().st_size / 1e6:.0f} MB zip of {ARTIFACT_CASE_COUNT:,} cases: {seconds:.1f} s, {megabytes} MB")


def main() -> None:
    with TemporaryDirectory() as directory:
        measure_large_artifact(Path(directory, "artifact.zip"))
    for failure_count in (0, 10, 100, 500):
        data = build_report(failure_count)
        if parse_with_flakebot(data) != parse_with_junitparser(data):
            sys.exit("The two parsers name different tests.")
        rounds = [
            (measure_cpu_seconds(parse_with_flakebot, data), measure_cpu_seconds(parse_with_junitparser, data))
            for _ in range(ROUND_COUNT)
        ]
        own_seconds, peer_seconds = map(min, zip(*rounds, strict=True))
        times = f"flakebot {own_seconds:.3f} s, junitparser {peer_seconds:.3f} s"
        print(f"{failure_count:3} failures: {times}, {peer_seconds / own_seconds:.1f}x")


if __name__ == "__main__":
    main()
