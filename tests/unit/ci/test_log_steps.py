from hypothesis import given
from hypothesis import strategies as st

from bot.ci.log_steps import MAX_HEADER_BYTES, omit_steps

TIMESTAMP = b"2026-01-02T03:04:05.1234567Z "
TEST_STEP = TIMESTAMP + b"##[group]Run pytest\r\n1 failed: ##[group]Run dorny/test-reporter@v2\n"
REPORT_STEP = b"\xef\xbb\xbf" + TIMESTAMP + b"##[group]Run Dorny/test-reporter@v2\n##[error]Failed tests were found\n"
LAST_STEP = b"##[group]Run mypy\nno line end"


@given(st.integers(1, 300))
def test_only_the_matching_step_is_omitted_for_any_chunk_size(chunk_size):
    log = TEST_STEP + REPORT_STEP + LAST_STEP
    chunks = [log[start : start + chunk_size] for start in range(0, len(log), chunk_size)]
    assert b"".join(omit_steps(chunks, ["run dorny/test-reporter@*"])) == TEST_STEP + LAST_STEP


def test_long_line_is_not_buffered():
    blocks = list(omit_steps([b"x" * MAX_HEADER_BYTES] * 100, ["run a"]))
    assert sum(map(len, blocks)) == 100 * MAX_HEADER_BYTES and max(map(len, blocks)) <= 2 * MAX_HEADER_BYTES
