"""Sample pytest logs, and helpers that create CI history on the fake GitHub."""

REPOSITORY_FILES = {
    "src/cart.py": "",
    "tests/test_cart.py": "",
    "tests/test_upload.py": "",
    ".github/CODEOWNERS": "* @maintainer\n/tests/test_upload.py @owner @acme/storage\n",
}
UPLOAD_TEST = "tests/test_upload.py::test_resume"
TOTAL_TEST = "tests/test_cart.py::test_total"
TIMEOUT_FAILURE = (UPLOAD_TEST, "wait_until(upload.is_done)", "TimeoutError: upload not done after 5.02s")
KEY_ERROR_FAILURE = (UPLOAD_TEST, "offset = state['offset']", "KeyError: 'offset'")
ASSERTION_FAILURE = (TOTAL_TEST, "assert total(cart) == 100", "AssertionError: assert 90 == 100")
STEP_HEADER = "##[group]Run pytest\npytest\nshell: /usr/bin/bash -e {0}\n##[endgroup]"
EXIT_CODE_LINE = "##[error]Process completed with exit code 1.\n"
LINT_LOG = f"src/cart.py:3:1: F401 `os` imported but unused\nFound 1 error.\n{EXIT_CODE_LINE}"


def build_pytest_log(*failures):
    test_count = max(40, len(failures) + 1)
    lines = [" test session starts ".center(80, "="), f"collected {test_count} items", "", " FAILURES ".center(80, "=")]
    for test, statement, error in failures:
        path, _, name = test.partition("::")
        lines += [f"____ {name} ____", "", f"    def {name}():", f">       {statement}", f"E       {error}", ""]
        lines += [f"{path}:12: {error.partition(':')[0]}"]
    lines += [" short test summary info ".center(80, "="), *(f"FAILED {test} - {error}" for test, _, error in failures)]
    totals = f" {len(failures)} failed, {test_count - len(failures)} passed in 3.21s ".center(80, "=")
    return "\n".join([STEP_HEADER, *lines, totals, EXIT_CODE_LINE])


def push_passing_commits(repository, count, jobs=("test",)):
    """Add `count` passing runs to main's history. Their `completed` events are enough for the bot to store them."""
    with repository.github.webhooks.emit_only_completions():
        for _ in range(count):
            repository.push_commit({"CHANGES.md": str(len(repository.commits))}).run_workflow(passed=jobs)


def create_known_flake(repository, *failures):
    """Make `failures` (by default `TIMEOUT_FAILURE`) known flakes: they fail on main and pass on a re-run."""
    push_passing_commits(repository, 2)
    commit = repository.push_commit({"NOTES.md": str(len(repository.commits))})
    commit.run_workflow(
        failed={"test": build_pytest_log(*failures or [TIMEOUT_FAILURE])}
    ).rerun_failed_jobs().finish_attempt()
    push_passing_commits(repository, 2)


def list_write_requests(repository):
    return [request for request in repository.requests if request.method != "GET"]
