"""Every output fixture is a runner's real output, and its directory's expected.yml describes the result.

An entry gives `complete` and the failures in order. A failure lists only the attributes to check.
"""

from functools import cache
from io import BytesIO
from random import Random

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.failure import ParseError
from bot.parsing.files import parse_file
from bot.parsing.logs import parse_log
from bot.signatures.signature import compute_signature
from tests.support.paths import OUTPUT_FIXTURES

FILES = sorted(path for path in OUTPUT_FIXTURES.glob("*/*") if path.name != "expected.yml")
LOGS = [path for path in FILES if path.suffix == ".log"]

DECORATIONS = {
    "crlf": lambda line: line + b"\r",
    "padded": lambda line: line.replace(b" ", b"\xc2\xa0") + b" \t",
    "actions": lambda line: b"\xef\xbb\xbf2026-03-02T10:00:00.1234567Z " + line,
    "jenkins": lambda line: b"[2026-03-02T10:00:00.123Z] " + line,
    "gh": lambda line: b"unit\tRun tests\t2026-03-02T10:00:00.1234567Z " + line,
    "docker-build": lambda line: b"#12 3.456 " + line,
    "colour": lambda line: line.replace(b" ", b"\x1b[0m \x1b[1;31m").replace(b"AI", b"A\x1b[1mI"),
    "compose": lambda line: b"db-1   | checkpoint complete\nweb-1  | " + line,
    "turborepo": lambda line: b"@shop/web:test: " + line,
}


def format_test_id(path):
    return f"{path.parent.name}/{path.name}"


def summarize_result(result):
    signatures = [(failure.test, compute_signature(failure)) for failure in result.failures if failure.test]
    return [(test, signature and signature.id) for test, signature in signatures], result.complete


@cache
def summarize_log(path):
    return summarize_result(parse_log([path.read_bytes()]))


@cache
def load_expected_results(directory):
    return yaml.safe_load((directory / "expected.yml").read_text(encoding="utf-8"))


@pytest.mark.parametrize("path", FILES, ids=format_test_id)
def test_real_output_is_parsed_as_expected(path):
    expected = load_expected_results(path.parent)[path.name]
    result = parse_file(path.name, BytesIO(path.read_bytes()))
    assert [failure.test for failure in result.failures] == [attributes["test"] for attributes in expected["failures"]]
    for failure, attributes in zip(result.failures, expected["failures"], strict=True):
        attributes = {"passed_on_retry": False} | attributes
        assert {name: getattr(failure, name) for name in attributes} == attributes
    assert result.complete == expected["complete"]


@pytest.mark.parametrize("decoration", DECORATIONS)
@pytest.mark.parametrize("path", LOGS, ids=format_test_id)
def test_line_decoration_changes_no_signature(path, decoration):
    log = path.read_bytes()
    decorated_log = b"\n".join(map(DECORATIONS[decoration], log.split(b"\n")))
    assert summarize_result(parse_log([decorated_log])) == summarize_log(path)


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(LOGS), st.integers(1, 300))
def test_chunk_boundaries_change_nothing(path, size):
    log = path.read_bytes()
    assert parse_log(log[start : start + size] for start in range(0, len(log), size)) == parse_log([log])


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(FILES), st.integers().map(Random), st.binary(max_size=20))
def test_corrupted_output_is_parsed_or_rejected(path, random, noise):
    lines = path.read_bytes().split(b"\n")
    for _ in range(random.randrange(1, 8)):
        index = random.randrange(len(lines))
        truncated_line = lines[index][: random.randrange(80)]
        lines[index : index + random.randrange(4)] = [random.choice([b"", noise, truncated_line, random.choice(lines)])]
    try:
        result = parse_file(path.name, BytesIO(b"\n".join(lines[: random.randrange(len(lines)) + 1])))
    except ParseError as error:
        assert str(error)
    else:
        for failure in result.failures:
            compute_signature(failure)
            assert failure.excerpt.count("\n") < 30


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(LOGS), st.datetimes(), st.integers().map(Random))
def test_any_timestamps_and_colour_anywhere_change_no_signature(path, time, random):
    def decorate_line(line):
        offset = random.randrange(len(line) + 1)
        colored_line = (
            line if b"\x1b" in line else b"%s\x1b[%dm%s" % (line[:offset], random.randrange(108), line[offset:])
        )
        return f"{time.isoformat()}Z ".encode() + colored_line

    log = path.read_bytes()
    assert summarize_result(parse_log([b"\n".join(map(decorate_line, log.split(b"\n")))])) == summarize_log(path)
