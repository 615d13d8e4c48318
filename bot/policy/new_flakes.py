"""Whether a pull request introduces a flaky test."""

import re
from collections.abc import Collection

from bot.classification.verdict import Verdict
from bot.domain.failure import Failure, FailureKind
from bot.parsing.source_files import find_test_file

MAX_PARSED_PASSED_JOBS = 30  # per attempt of a run. Each log costs one request of the installation's rate limit.

# Rust's unit tests may be in any source file.
_TEST_PATH = re.compile(r"(?i:(?:^|[/_.-])(?:(?:unit)?tests?|specs?|e2e|cy)[/_.-])|(?:Tests?|IT|Spec|Suite)[./]|\.rs$")


def may_change_tests(changed_files: Collection[str] | None) -> bool:
    """Return whether one of `changed_files` is named like a test file. None means that they are unknown."""
    return changed_files is None or any(map(_TEST_PATH.search, changed_files))


def find_new_flake_path(
    failure: Failure, verdict: Verdict, changed_files: Collection[str] | None, *, is_recovered: bool
) -> str | None:
    """Return the changed file that defines the test of `failure`, if that failure is a new flake.

    It is one if the same code also passed, on a re-run or on a retry inside the job, and if it has not occurred
    outside the pull request. An author who edits a file is not responsible for the flakes that it already had.
    """
    is_known = verdict.is_unrelated or verdict.is_declared or verdict.failure_count > 0
    if not is_recovered or is_known or not failure.test or failure.kind is FailureKind.INFRASTRUCTURE:
        return None
    return find_test_file(failure, changed_files or ())
