"""`flakebot stress --changed`: the changed test files, and the tests of the flaky issues that the change fixes."""

import os
from dataclasses import dataclass

from bot.cli.stress.options import StressOptions
from bot.cli.stress.output import print_status
from bot.parsing.issues.keywords import parse_closed_issue_numbers
from bot.stress.changes import (
    fetch_base_commit,
    is_test_disabled,
    list_branch_files,
    list_pull_request_files,
    load_pull_request_event,
)
from bot.stress.git import list_git_paths
from bot.stress.selection import FileSelector, find_files_of_test
lazy from bot.cli.stress.issues import fetch_flaky_issue

DEFAULT_BASE_REVISION = "origin/HEAD"
MAX_ISSUE_COUNT = 20
MAX_TESTS_PER_ISSUE = 50


@dataclass(frozen=True, slots=True)
class ChangedTests:
    command: list[str]  # empty if no test is selected
    test_files: tuple[str, ...] = ()
    issue_numbers: tuple[int, ...] = ()
    required_run_count: int = 0  # for the rarest flake of those issues
    disabled_tests: tuple[str, ...] = ()  # of those issues: skipped, renamed or deleted by the change


def select_changed_tests(options: StressOptions) -> ChangedTests:
    selector = FileSelector(options.command, options.include_globs, options.exclude_globs)
    event = load_pull_request_event()
    if base_commit := fetch_base_commit(event) if event and not options.since else None:
        changed_paths = list_pull_request_files(base_commit)
    elif options.since or not os.environ.get("GITHUB_EVENT_PATH"):
        changed_paths = list_branch_files(options.since or DEFAULT_BASE_REVISION)
    else:
        return ChangedTests([])  # The same workflow also runs for a push or a merge group.
    changed_files = selector.filter_test_files(changed_paths)
    selection: dict[str, list[str]] = {}
    issue_numbers, disabled_tests, required_run_count = [], [], 0
    repository = os.environ.get("GITHUB_REPOSITORY", "")
    closed_numbers = parse_closed_issue_numbers(event.description, repository) if event else []
    test_files = selector.filter_test_files(list_git_paths("ls-files")) if closed_numbers else []
    for number in closed_numbers[:MAX_ISSUE_COUNT]:
        if not (issue := fetch_flaky_issue(repository, number)):
            continue
        failures = issue.failures[:MAX_TESTS_PER_ISSUE]
        tests = [(path, failure.test) for failure in failures for path in find_files_of_test(failure, test_files)]
        if not tests:
            print_status(f"no test of issue #{number} was found among this command's test files")
            continue
        for path, test in tests:
            selection.setdefault(path, []).append(test or "")
            if test and base_commit and is_test_disabled(test, path, base_commit):
                disabled_tests.append(test)
        issue_numbers.append(number)
        required_run_count = max(required_run_count, issue.required_run_count)
    selection |= {path: [] for path in changed_files}
    command = selector.build_command(selection) if selection else []
    return ChangedTests(
        command, tuple(sorted(selection)), tuple(issue_numbers), required_run_count, tuple(disabled_tests)
    )
