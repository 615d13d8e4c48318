"""The result of a runner that counts its failed tests is incomplete if the log lacks one of them."""

import pytest

from bot.parsing.logs import parse_log
from tests.support.paths import OUTPUT_FIXTURES

RUNNERS = "exunit jasmine jest karma minitest mocha node_test nodejs phpunit playwright rspec tap vitest"
LOGS = [path for runner in RUNNERS.split() for path in sorted((OUTPUT_FIXTURES / runner).glob("*.log"))]


def get_failed_tests(result):
    return {failure.test for failure in result.failures if not failure.passed_on_retry}


@pytest.mark.parametrize("path", LOGS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_log_truncated_at_any_line_is_incomplete_or_has_every_failure(path):
    lines = path.read_bytes().splitlines(keepends=True)
    expected_tests = get_failed_tests(parse_log(lines))
    for length in range(len(lines)):
        result = parse_log(lines[:length])
        assert not result.complete or get_failed_tests(result) == expected_tests, length


def test_second_error_of_a_test_does_not_count_as_a_missing_test():
    log = (OUTPUT_FIXTURES / "jest" / "default.log").read_text(encoding="utf-8")
    assert not parse_log([log.replace("● cart › adds up", "").encode()]).complete
