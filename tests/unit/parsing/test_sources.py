"""Metamorphic tests: a failure has a matching signature whichever way its output reaches the bot."""

import gzip
import re
from io import BytesIO
from random import Random
from textwrap import indent

import pytest

from bot.parsing.files import parse_file
from bot.parsing.issues.parser import parse_issue
from bot.parsing.logs import parse_log
from bot.signatures.matching import is_same_failure
from bot.signatures.signature import compute_signature
from tests.support.paths import OUTPUT_FIXTURES

LOGS = sorted(OUTPUT_FIXTURES.glob("*/*.log"))

# No code names these formats. `index` is the line's, and `clock` is `MM:SS`.
PREFIXES = {
    "jenkins": "14:{clock}  ",
    "elapsed": "00:{clock}.{index:03}  ",
    "logging": "2027-01-08 10:{clock},{index:03} ",
    "syslog": "Jan 08 10:{clock} agent1 run.sh[812]: ",
    "uptime": "[{index:4}.25s] ",
    "teamcity": "[10:{clock}] :\t [Step 1/2] ",
    "cloud-build": 'Step #3 - "test": ',
    "drone": "[test:L{index}:3s] ",
    "act": "[CI/test]   | ",
    "ant-exec": "     [exec] ",
    "line-numbers": "{index} ",
    "jenkins-compose": "14:{clock}  web-1  | ",
}
# Without a blank or indented line, or with a prefix of their own on every line, these show no evidence of a prefix.
LOGS_WITHOUT_LAYOUT = {"go/json.log", "sbt/scalatest.log"}
# The error's lines alone do not match here: only the runner's own parser reads their format, or a frame names the test.
LOGS_THAT_NEED_A_HEADING = re.compile(
    r"(?:ant|ava|catch2|junit_console|pest|prove|swift_testing|xctest)/|(?:bun|jest)/retries|gradle/short|sbt/scalatest"
    r"|unittest/nose"
)


def format_fence(text, language=""):
    return f"```{language}\n{text}\n```"


def format_lines(template, text):
    lines = enumerate(text.split("\n"), 97)
    return "\n".join(template.format(index=i, clock=f"{i // 60 % 60:02}:{i % 60:02}") + line for i, line in lines)


PASTE_STYLES = {
    "fence": format_fence,
    "diff-fence": lambda text: format_fence(text, "diff"),
    "crlf": lambda text: format_fence(text).replace("\n", "\r\n"),
    "indented": lambda text: format_fence(indent(text, "    ")),
    "quoted-fence": lambda text: indent(format_fence(text), "> ", lambda _: True),
    "details": lambda text: f"<details><summary>Log</summary>\n\n{format_fence(text)}\n</details>",
    "buildkite": lambda text: format_fence(format_lines("  | ", text).replace("\n", "\n--\n", 1)),
    "line-numbers": lambda text: format_fence(format_lines("{index}\n", text)),
    "line-links": lambda text: format_fence(format_lines("[{index}](https://ci.example.org/1#step:4:{index})\n", text)),
    "timestamps": lambda text: format_fence(format_lines("14:{clock}  ", text)),
}


def format_test_id(path):
    return f"{path.parent.name}/{path.name}"


def sample_items(transformations, path):
    """Return three of `transformations` for the fixture at `path`. All combinations would take a minute."""
    return Random(format_test_id(path)).sample(list(transformations.items()), 3)


def list_signed_failures(result):
    return [failure for failure in result.failures if failure.test and compute_signature(failure)]


def is_reported(failure, title, body):
    return any(is_same_failure(reported, failure) for reported in parse_issue(title, [body]).failures)


def summarize_result(result):
    return [(f.test, compute_signature(f).id) for f in list_signed_failures(result)], result.complete


@pytest.mark.parametrize("path", [p for p in LOGS if format_test_id(p) not in LOGS_WITHOUT_LAYOUT], ids=format_test_id)
def test_any_line_prefix_changes_no_signature(path):
    log = path.read_bytes().decode()
    results = {name: parse_log([format_lines(prefix, log).encode()]) for name, prefix in sample_items(PREFIXES, path)}
    expected = summarize_result(parse_log([log.encode()]))
    assert [name for name, result in results.items() if summarize_result(result) != expected] == []


@pytest.mark.parametrize("path", LOGS, ids=format_test_id)
def test_any_paste_style_of_a_log_matches_its_failures(path):
    log = path.read_text(encoding="utf-8").strip("\n")
    failures = list_signed_failures(parse_log([log.encode()]))
    for name, format_paste in sample_items(PASTE_STYLES, path):
        reported = parse_issue("Flaky test", [f"It failed again:\n\n{format_paste(log)}"]).failures
        assert [f.test for f in failures if not any(is_same_failure(r, f) for r in reported)] == [], name


@pytest.mark.parametrize(
    "path", [path for path in LOGS if not LOGS_THAT_NEED_A_HEADING.match(format_test_id(path))], ids=format_test_id
)
def test_excerpt_with_the_error_and_its_frames_matches(path):
    """The excerpt lacks the runner's other output, and only the title may name the test."""
    for failure in list_signed_failures(parse_log([path.read_bytes()])):
        if failure.frames and failure.message and not failure.other_errors and failure.excerpt.count("\n") < 29:
            assert is_reported(failure, f"Flaky test: `{failure.test}`", format_fence(failure.excerpt)), failure.test


@pytest.mark.parametrize(
    "name",
    [
        "cargo/old_wording",
        "dotnet/xunit",
        "gradle/full",
        "jest/default",
        "maven/junit4",
        "minitest/default",
        "phpunit/default",
        "playwright/early_stop",
        "pytest/tb_auto",
        "rspec/exit",
        "unittest/verbose",
    ],
)
def test_excerpt_on_one_line_matches(name):
    failure = list_signed_failures(parse_log([(OUTPUT_FIXTURES / f"{name}.log").read_bytes()]))[0]
    assert is_reported(failure, f"Flaky test: `{failure.test}`", format_fence(" ".join(failure.excerpt.split())))


@pytest.mark.parametrize(
    ("name", "title", "pasted"),
    [
        ("maven/junit4", "Flaky test", "[ERROR]   CartTest.total:5 expected:<100> but was:<90>"),
        (
            "maven/junit4",
            "Flaky test",
            "[WARNING] Flakes:\n[WARNING] shop.CartTest.total\n"
            "[ERROR]   Run 1: CartTest.total:5 expected:<100> but was:<90>\n[INFO]   Run 2: PASS",
        ),
        (
            "maven/junit4",
            "CartTest is flaky",
            "java.lang.AssertionError: expected:<100> but was:<90>\n\tat shop.CartTest.total(CartTest.java:5)",
        ),
        ("ginkgo/v2", "Flaky: `Cart with tea adds up`", "[FAILED] Expected\n    <int>: 90\nto equal\n    <int>: 100"),
        ("bazel/errors", "//:script_test is flaky", "error: receipt differs"),
        (
            "pytest/xdist_segfault",
            "",
            "worker 'gw3' crashed while running 'tests/test_crash.py::TestCart::test_pointer'",
        ),
    ],
)
def test_fragment_without_a_heading_matches(name, title, pasted):
    failures = parse_log([(OUTPUT_FIXTURES / f"{name}.log").read_bytes()]).failures
    assert sum(is_reported(failure, title, format_fence(pasted)) for failure in failures) == 1


def test_crash_matches_with_and_without_xdist_unless_its_signal_differs():
    log = (OUTPUT_FIXTURES / "pytest/xdist_segfault.log").read_text(encoding="utf-8")
    dump = re.search(r"Fatal Python error.*?(?=\n\S*\[gw0\] node down)", log, re.DOTALL)[0]
    [failure] = parse_log([log.encode()]).failures
    assert is_reported(failure, "", format_fence(dump))
    assert not is_reported(failure, "", format_fence(dump.replace("Segmentation fault", "Aborted")))


@pytest.mark.parametrize("name", ["pytest/tb_auto.log", "jest/default.log"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_encoding_and_compression_change_nothing(name, compress, encoding):
    log = (OUTPUT_FIXTURES / name).read_bytes()
    content = compress(f"\ufeff{log.decode()}".encode(encoding))
    assert parse_file("job.log", BytesIO(content)) == parse_log([log])


@pytest.mark.parametrize(
    "line", ["  52 | total += 1", "2027-01-08 10:00:00,123 INFO paid", "E   1 != 2", "ok 1 - adds"]
)
def test_repetitive_output_is_not_a_prefix(line):
    log = (OUTPUT_FIXTURES / "pytest/quiet.log").read_bytes()
    assert summarize_result(parse_log([f"{line}\n".encode() * 30, log])) == summarize_result(parse_log([log]))
