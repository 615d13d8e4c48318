"""A failure under a script is waived only if a passing run shows that nothing was skipped. pytest really runs."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from sqlalchemy import update

from bot.db.models.runs import Job
from bot.db.queries.repositories import create_token
from bot.parsing.step_header import format_step_header
from tests.support.samples import EXIT_CODE_LINE

BIN_DIRECTORY = Path(sys.executable).parent
FILES = {
    "unit/test_upload.py": """\
import os

def test_resume():
    if os.environ["FLAKE"]:
        raise TimeoutError("upload not done after 5s")

def test_start():
    pass
""",
    "integration/test_cart.py": "def test_total():\n    pass\n",
    "one_suite.sh": "set -e\npytest -q unit\n",
    "two_suites.sh": "set -e\npytest -q unit\npytest -q integration\n",
    "Makefile": "test:\n\tpytest -q unit\n\ncheck:\n\tpytest -q unit\n\tpytest -q integration\n",
}
ONE_SUITE, TWO_SUITES = "sh one_suite.sh", "sh two_suites.sh"
NO_REFERENCE = "no passing run of this job"


@pytest.fixture(scope="module")
def run_command(tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)

    @cache
    def run_process(command, flake="1", **variables):
        defaults = {"PATH": f"{BIN_DIRECTORY}:{os.defpath}", "FLAKE": flake, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 60}
        return subprocess.run(command.split(), cwd=directory, env=defaults | variables, **options)

    return run_process


@pytest.fixture
def get_log(run_command):
    def build_log(command, *, has_failed):
        output = run_command(command, "1" if has_failed else "").stdout
        return format_step_header(command.split(), {}) + output + EXIT_CODE_LINE * has_failed

    return build_log


@pytest.fixture
def run_gate(runtime, run_command):
    def run_gate_command(repository, pull_request, command):
        ci = {"GITHUB_ACTIONS": "true", "GITHUB_REPOSITORY": repository.full_name, "GITHUB_JOB": "test"}
        ci |= {"GITHUB_REF": f"refs/pull/{pull_request.number}/merge", "FLAKEBOT_URL": runtime.settings.public_url}
        return run_command(f"flakebot gate -- {command}", **ci)

    return run_gate_command


@pytest.fixture
def repository(repository_factory):
    return repository_factory("required-checks: [test]")


@pytest.fixture
def fail_quarantined(bot, repository, get_log):
    """Quarantine the flake from one pull request, and return another in which it fails."""

    def run_failing_command(command):
        first = repository.open_pull_request(author="maintainer")
        first.run_workflow(failed={"test": get_log(command, has_failed=True)})
        assert "Quarantined" in bot.send_command(first, "owner", "/quarantine")
        pull_request = repository.open_pull_request(files={"src/cart.py": "changed"})
        pull_request.run_workflow(failed={"test": get_log(command, has_failed=True)})
        bot.wait_until_idle()
        return pull_request

    return run_failing_command


def get_conclusion(commit):
    return commit.check_runs[-1].conclusion


@pytest.mark.parametrize(
    ("command", "is_waived"), [(ONE_SUITE, True), (TWO_SUITES, False), ("make test", True), ("make check", False)]
)
def test_check_the_comment_the_queue_and_the_gate_agree(
    bot, repository, get_log, fail_quarantined, run_gate, command, is_waived
):
    repository.push_commit({"NOTES.md": "1"}).run_workflow(passed={"test": get_log(command, has_failed=False)})
    pull_request = fail_quarantined(command)
    gate = run_gate(repository, pull_request, command)
    messages = (bot.get_sticky_comment(pull_request), pull_request.head.check_runs[-1].output["summary"], gate.stdout)
    assert ["pytest tests (1 of 2 runs)" in message for message in messages] == [not is_waived] * 3
    group = pull_request.add_to_merge_queue()
    group.run_workflow(failed={"test": get_log(command, has_failed=True)})
    bot.wait_until_idle()
    expected = "success" if is_waived else "failure"
    assert (get_conclusion(pull_request.head), get_conclusion(group), gate.returncode == 0) == (
        expected,
        expected,
        is_waived,
    )


def test_without_a_passing_run_nothing_is_waived_and_each_message_says_why(bot, repository, fail_quarantined, run_gate):
    repository.push_commit({"README.md": "1"}).run_workflow(passed={"test": "No source file has changed.\n"})
    pull_request = fail_quarantined(ONE_SUITE)
    gate = run_gate(repository, pull_request, ONE_SUITE)
    assert (get_conclusion(pull_request.head), gate.returncode) == ("failure", 1)
    assert all(
        NO_REFERENCE in text
        for text in (
            bot.get_sticky_comment(pull_request),
            pull_request.head.check_runs[-1].output["summary"],
            gate.stdout,
        )
    )


@pytest.mark.parametrize(("is_fork", "expected"), [(False, "success"), (True, "failure")])
def test_another_pull_request_is_a_reference_unless_it_is_from_a_fork(
    repository, get_log, fail_quarantined, is_fork, expected
):
    repository.open_pull_request(fork=is_fork).run_workflow(passed={"test": get_log(ONE_SUITE, has_failed=False)})
    assert get_conclusion(fail_quarantined(ONE_SUITE).head) == expected


def test_job_that_the_gate_passed_is_no_reference(bot, repository, get_log, fail_quarantined):
    repository.push_commit({"NOTES.md": "1"}).run_workflow(passed={"test": get_log(TWO_SUITES, has_failed=False)})
    gated_log = get_log(TWO_SUITES, has_failed=True).replace(
        EXIT_CODE_LINE, "flakebot gate: let through 1 quarantined\n"
    )
    repository.push_commit({"NOTES.md": "2"}).run_workflow(passed={"test": gated_log})
    bot.wait_until_idle()
    assert "1 of 2 runs" in bot.get_sticky_comment(fail_quarantined(TWO_SUITES))


def test_stored_reference_is_reused_and_a_gate_costs_no_request(bot, repository, get_log, fail_quarantined, run_gate):
    passing_job = (
        repository.open_pull_request().run_workflow(passed={"test": get_log(ONE_SUITE, has_failed=False)}).jobs["test"]
    )
    log_path = f"/jobs/{passing_job.id}/logs"
    fail_quarantined(ONE_SUITE)
    assert any(request.path.endswith(log_path) for request in repository.requests)
    repository.requests.clear()
    pull_request = repository.open_pull_request(author="another", files={"src/cart.py": "changed again"})
    pull_request.run_workflow(failed={"test": get_log(ONE_SUITE, has_failed=True)})
    bot.wait_until_idle()
    assert get_conclusion(pull_request.head) == "success"
    assert not any(request.path.endswith(log_path) for request in repository.requests)
    repository.requests.clear()
    assert run_gate(repository, pull_request, ONE_SUITE).returncode == 0
    assert bot.list_requests(repository) == []


@pytest.mark.parametrize(("command", "expected"), [(ONE_SUITE, "success"), (TWO_SUITES, "failure")])
def test_jobs_stored_without_their_work_are_read_again(bot, runtime, repository, get_log, command, expected):
    repository.push_commit({"NOTES.md": "1"}).run_workflow(passed={"test": get_log(command, has_failed=False)})
    pull_request = repository.open_pull_request(author="maintainer")
    pull_request.run_workflow(failed={"test": get_log(command, has_failed=True)})
    bot.wait_until_idle()
    with runtime.session_factory.begin() as session:  # As migration 0002 leaves them.
        session.execute(update(Job).filter_by(repository_id=repository.id).values(work=None))
    bot.send_command(pull_request, "owner", "/quarantine")
    assert get_conclusion(pull_request.head) == expected


@pytest.mark.parametrize(("command", "expected"), [(ONE_SUITE, "success"), (TWO_SUITES, "failure")])
def test_uploaded_log_of_a_passing_job_is_a_reference(bot, runtime, repository_factory, run_command, command, expected):
    repository = repository_factory("required-checks: [test]", private=True)
    bot.wait_until_idle()
    with runtime.session_factory.begin() as session:
        variables = {
            "FLAKEBOT_URL": runtime.settings.public_url,
            "FLAKEBOT_TOKEN": create_token(session, repository.id),
        }
    pull_request = repository.open_pull_request(author="maintainer")
    for commit, flake, options in (
        (repository.head, "", ["--branch", "main"]),
        (pull_request.head, "1", ["--pull", str(pull_request.number)]),
    ):
        upload = [BIN_DIRECTORY / "flakebot", "upload", "-", "--job", "test", "--commit", commit.sha, *options]
        subprocess.run(upload, input=run_command(command, flake).stdout, env=variables, text=True, check=True)
    bot.send_command(pull_request, "owner", "/quarantine")
    assert get_conclusion(pull_request.head) == expected
