"""Detecting that a test was skipped, renamed or deleted, from its file and from a log."""

import random
from itertools import pairwise

import pytest

from bot.parsing.definitions import compare_test_definitions
from bot.parsing.execution_logs import parse_execution_log

PYTHON_SOURCE = """\
import pytest

class TestUpload:
    @pytest.mark.skipif(WINDOWS, reason="no fork")
    @pytest.mark.parametrize(
        "size", [1, 2]
    )
    def test_resume(self, size):
        upload(size)

    def test_cancel(self):
        cancel()

class TestDownload:
    def test_resume(self):
        download()
"""
JAVASCRIPT_SOURCE = """\
describe('upload', () => {
  it('cancels', () => {
    cancel();
  });
  it('resumes after an error', async () => {
    await resume();
  });
});
"""
GO_SOURCE = "package upload\nfunc TestResume(t *T) {\n\tresume()\n}\nfunc TestCancel(t *T) {\n\tcancel()\n}\n"
JAVA_SOURCE = (
    "class UploadTest {\n  @Test\n  void cancels() {\n  }\n  @Test\n  void resumesUpload() {\n    resume();\n  }\n}\n"
)
RUST_SOURCE = "mod tests {\n    #[test]\n    fn resumes_upload() {\n        resume();\n    }\n}\n"
RUBY_SOURCE = 'describe Upload do\n  it "resumes after an error" do\n    resume\n  end\nend\n'
PYTHON = ("tests/test_upload.py::TestUpload::test_resume[1]", PYTHON_SOURCE)
JAVASCRIPT = ("upload › resumes after an error", JAVASCRIPT_SOURCE)
GO = ("example.com/shop/upload.TestResume/large_file", GO_SOURCE)
JAVA = ("com.acme.UploadTest.resumesUpload", JAVA_SOURCE)
RUST = ("upload::tests::resumes_upload", RUST_SOURCE)
RUBY = ("Upload resumes after an error", RUBY_SOURCE)
EDITS = [
    (PYTHON, "upload(size)", "upload(size, skip_cache=True)", "present"),
    (PYTHON, "upload(size)", "# was pytest.skip()\n        upload(size, 1)", "present"),
    (PYTHON, "    def test_cancel", "    @pytest.mark.skip\n    def test_cancel", "present"),
    (PYTHON, "class TestDownload", "@pytest.mark.skip\nclass TestDownload", "present"),
    (PYTHON, "    @pytest.mark.para", "    @pytest.mark.skip(reason='flaky')\n    @pytest.mark.para", "skipped"),
    (PYTHON, "WINDOWS", "True", "skipped"),
    (PYTHON, "    def test_resume(self, size)", "    @pytest.mark.xfail\n    def test_resume(self, size)", "skipped"),
    (PYTHON, "class TestUpload", "@unittest.skip('flaky')\nclass TestUpload", "skipped"),
    (PYTHON, "import pytest\n", "import pytest\npytestmark = pytest.mark.skip\n", "skipped"),
    (PYTHON, "upload(size)", "pytest.skip('flaky')", "skipped"),
    (PYTHON, "test_resume(self, size)", "test_resumes(self, size)", "missing"),
    (PYTHON, "    def test_resume(self, size)", "    # def test_resume(self, size)", "missing"),
    (PYTHON, "TestUpload", "TestUploads", "missing"),
    (JAVASCRIPT, "await resume()", "await resume({ skip: 2 })", "present"),
    (JAVASCRIPT, "it('cancels'", "it.skip('cancels'", "present"),
    (JAVASCRIPT, "it('resumes", "it.skip('resumes", "skipped"),
    (JAVASCRIPT, "it('resumes", "xit('resumes", "skipped"),
    (JAVASCRIPT, "describe(", "describe.skip(", "skipped"),
    (JAVASCRIPT, "await resume()", "test.fixme()", "skipped"),
    (JAVASCRIPT, "after an error", "after a failure", "missing"),
    (GO, "\tcancel()", '\tt.Skip("slow")', "present"),
    (GO, "\tresume()", '\tt.Skip("flaky")', "skipped"),
    (GO, "package upload", "//go:build ignore\npackage upload", "skipped"),
    (GO, "TestResume", "testResume", "missing"),
    (JAVA, "  void cancels", "  @Disabled\n  void cancels", "present"),
    (JAVA, "  void resumes", '  @Disabled("flaky")\n  void resumes', "skipped"),
    (RUST, "#[test]", "#[test]\n    #[ignore]", "skipped"),
    (RUBY, "  it ", "  xit ", "skipped"),
    (RUBY, "    resume\n", '    skip "flaky"\n', "skipped"),
]


@pytest.mark.parametrize(("sample", "old_text", "new_text", "expected"), EDITS)
def test_edit_is_classified_with_any_line_ending(sample, old_text, new_text, expected):
    test, source = sample
    edited = source.replace(old_text, new_text)
    assert edited != source
    for new_source in (edited.encode(), edited.replace("\n", "\r\n").encode("utf-8-sig")):
        assert compare_test_definitions(test, source.encode(), new_source) == expected


@pytest.mark.parametrize(
    ("old_source", "new_source", "expected"),
    [
        (b"generated()", b"generated(2)", "unknown"),
        (b"", b"", "present"),
        (b"", None, "missing"),
        (None, b"", "unknown"),
    ],
)
def test_file_without_the_definition(old_source, new_source, expected):
    assert compare_test_definitions("tests/test_a.py::test_one", old_source, new_source) == expected


@pytest.mark.parametrize(
    ("test", "passed_line", "skipped_line"),
    [
        ("t/test_a.py::test_x", "t/test_a.py::test_x PASSED  [ 50%]", "t/test_a.py::test_x SKIPPED (flaky)  [ 50%]"),
        ("t/test_a.py::test_x", "[gw0] [ 50%] PASSED t/test_a.py::test_x", "pytest --deselect t/test_a.py::test_x"),
        ("example.com/a.TestX", "--- PASS: TestX (0.01s)", "--- SKIP: TestX (0.00s)"),
        ("upload › resumes it", "    ✓ resumes it (3 ms)", "    ○ skipped resumes it"),
        ("a::tests::resumes", "test a::tests::resumes ... ok", "test a::tests::resumes ... ignored, flaky"),
        ("t.test_a.A.test_x", "test_x (t.test_a.A.test_x) ... ok", "test_x (t.test_a.A.test_x) ... skipped 'flaky'"),
    ],
)
def test_result_line_names_the_test(test, passed_line, skipped_line):
    logs = [parse_execution_log([line.encode()], test) for line in (passed_line, skipped_line)]
    assert [(log.has_passed, log.is_skipped) for log in logs] == [(True, False), (False, True)]


def test_result_of_a_namesake_in_another_file_is_ignored():
    assert not parse_execution_log([b"t/test_b.py::test_x PASSED\n"], "t/test_a.py::test_x").has_passed


@pytest.mark.parametrize("seed", range(10))
def test_log_result_does_not_depend_on_chunk_boundaries(seed):
    lines = ["t/test_a.py::test_x \x1b[32mPASSED\x1b[0m", "=== 38 passed, 1 skipped, 1 deselected in 3.21s ==="]
    data = "".join(f"2026-01-02T03:04:05.1234567Z {line}\n" for line in lines).encode("utf-8-sig")
    offsets = [0, *sorted(random.Random(seed).sample(range(len(data)), 8)), len(data)]
    log = parse_execution_log((data[start:end] for start, end in pairwise(offsets)), "test_x")
    assert (log.has_passed, log.counts.executed_count, log.counts.skipped_count) == (True, 38, 2)
