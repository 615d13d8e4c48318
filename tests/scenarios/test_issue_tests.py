"""The service's list of an issue's tests, through the client of `flakebot stress --changed`."""

import pytest

from bot.cli.stress.issues import fetch_flaky_issue
from bot.db.queries.repositories import create_token
from tests.support.samples import EXIT_CODE_LINE

TEST = "tests/test_cart.py::test_total"
PASSED_LOG = "===== 4 passed in 0.12s =====\n"
FAILED_LOG = "FAILED {test} - TimeoutError: no answer from the till\n===== 1 failed, 3 passed in 0.12s =====\n"


@pytest.fixture
def create_flaky_repository(bot, runtime, repository_factory, monkeypatch):
    monkeypatch.setenv("FLAKEBOT_URL", runtime.settings.public_url)
    for name in ("FLAKEBOT_TOKEN", "GITHUB_API_URL", "ACTIONS_ID_TOKEN_REQUEST_URL"):
        monkeypatch.delenv(name, raising=False)

    def create_repository(test=TEST, **options):
        repository = repository_factory(**options)
        repository.push_commit({"NOTES.md": "1"}).run_workflow(passed={"test": PASSED_LOG})
        pull_request = repository.open_pull_request(author="maintainer")
        pull_request.run_workflow(failed={"test": FAILED_LOG.format(test=test) + EXIT_CODE_LINE})
        assert "Quarantined" in bot.send_command(pull_request, "owner", "/quarantine")
        return repository

    return create_repository


def test_public_repository_needs_no_token(create_flaky_repository):
    repository = create_flaky_repository()
    issue = fetch_flaky_issue(repository.full_name, repository.issues[0].number)
    assert ([failure.test for failure in issue.failures], issue.required_run_count) == ([TEST], 23)
    assert fetch_flaky_issue(repository.full_name, 999) is None


def test_private_repository_needs_its_own_token(create_flaky_repository, runtime, monkeypatch):
    repository = create_flaky_repository(private=True)
    other_repository = create_flaky_repository("tests/test_pool.py::test_half")
    with runtime.session_factory.begin() as session:
        tokens = ["", create_token(session, other_repository.id), create_token(session, repository.id)]
    issues = []
    for token in tokens:
        monkeypatch.setenv("FLAKEBOT_TOKEN", token)
        issues.append(fetch_flaky_issue(repository.full_name, repository.issues[0].number))
    assert [issue is not None and issue.failures[0].test == TEST for issue in issues] == [False, False, True]
