"""For invalid input, `flakebot explain` gives an incomplete partial result or an error that names the cause."""

import gzip
import json
import lzma
from io import BytesIO
from random import Random
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from bot.cli.app import app
from bot.domain.failure import MAX_FAILURES, ParseError
from bot.parsing.files import parse_file
from bot.parsing.reports.parser import MAX_TAGS
from tests.support.paths import OUTPUT_FIXTURES

LOG = (OUTPUT_FIXTURES / "pytest/tb_auto.log").read_bytes()
CASE = b'<testcase classname="Cart" name="adds%d"><failure message="one short"/></testcase>'


def repeat_template(template, count=100_000):
    return b"".join(template % number for number in range(count))


def create_zip(content):
    with ZipFile(data := BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr("unit.log", content)
    return data.getvalue()


def create_entity_bomb():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    return f'<!DOCTYPE testsuite [<!ENTITY e0 "ha">{entities}]><testsuite name="&e12;">&e12;</testsuite>'.encode()


REJECTED_FILES = {
    "empty.log": (lambda: b"", "empty"),
    "blank.xml": (lambda: b"\r\n \n", "empty"),
    "truncated.log.gz": (lambda: gzip.compress(LOG)[:-30], "damaged"),
    "unit.log.xz": (lambda: lzma.compress(LOG), "compressed"),
    "binary.xml": (lambda: Random(1).randbytes(10_000), "not XML"),
    "entities.xml": (create_entity_bomb, "entit"),
    "tags.xml": (lambda: b"<testsuite>" + b"<a/>" * MAX_TAGS, "tags"),
    "bomb.zip": (lambda: create_zip(bytes(30_000_000)), "would unpack to 28 MB"),
    "nested.zip": (lambda: create_zip(create_zip(LOG)), "another zip"),
    "truncated.zip": (lambda: create_zip(LOG)[:-30], "damaged"),
    "long.md": (lambda: b"# Flaky\n" + b"word " * 300_000, "larger than 1 MB"),
}
RECOVERABLE_FILES = {  # with the number of tests that are named
    "binary.log": (lambda: Random(1).randbytes(1_000_000), 0),
    "truncated.log": (lambda: LOG.partition(b"short test summary")[0], 3),
    "one_line.log": (lambda: b"FAILED x" * 1_000_000 + b"\n" + LOG, 3),
    "pytest.log": (
        lambda: repeat_template(b"FAILED a.py::test_%d - boom\n") + b"== 100000 failed in 9s ==\n",
        MAX_FAILURES,
    ),
    "go.log": (lambda: repeat_template(b"FAIL\tshop\t0.1s\n--- FAIL: Test%d (0.00s)\nFAIL\n"), MAX_FAILURES - 1),
    "sanitizer.log": (lambda: LOG + repeat_template(b"WARNING: ThreadSanitizer: data race (pid=%d)\n"), 3),
    "jest.log": (lambda: LOG + repeat_template(b"FAIL cart%d.test.js\n"), 3),
    "truncated.xml": (lambda: b"<testsuite>" + repeat_template(CASE, 3)[:-40], 2),
    "malformed.xml": (lambda: b"<testsuite>" + CASE % 1 + b"<testcase name=x & </testsuite>", 1),
    "deep.xml": (lambda: b"<testsuite>" + CASE % 1 + b"<testsuite>" * 100_000, 1),
    "failures.xml": (lambda: b"<testsuite>" + repeat_template(CASE) + b"</testsuite>", MAX_FAILURES),
}


def run_explain(path, content):
    path.write_bytes(content)
    result = CliRunner().invoke(app, ["explain", "--json", str(path)], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.parametrize("name", REJECTED_FILES)
def test_rejection_names_its_cause(name, tmp_path):
    content, cause = REJECTED_FILES[name]
    status, row = run_explain(tmp_path / name, content())
    assert (status, row["complete"], row["failures"]) == (1, False, [])
    assert cause in row["error"]


@pytest.mark.parametrize("name", RECOVERABLE_FILES)
def test_partial_result_is_incomplete(name, tmp_path):
    content, test_count = RECOVERABLE_FILES[name]
    status, row = run_explain(tmp_path / name, content())
    assert (status, row["complete"], sum(bool(failure["test"]) for failure in row["failures"])) == (
        0,
        False,
        test_count,
    )


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(["a.log", "a.xml", "a.md", "a.zip"]),
    st.sampled_from([b"", b"<testsuite>", b"<TestRun>", b"PK\x03\x04", b"\xff\xfe", b"# "]),
    st.binary() | st.text().map(str.encode),
)
def test_arbitrary_bytes_are_incomplete_or_rejected(name, start, noise):
    try:
        assert not parse_file(name, BytesIO(start + noise)).complete
    except ParseError as error:
        assert str(error)
