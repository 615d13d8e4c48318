"""`flakebot gate`, around a real test runner."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from bot.db.queries.repositories import create_token, revoke_tokens
from bot.fakes.service_process import get_free_port
from tests.support.samples import EXIT_CODE_LINE

FLAKEBOT = str(Path(sys.executable).with_name("flakebot"))
UNITTEST = [sys.executable, "-m", "unittest"]
SUITE = """\
import os, unittest

class UploadTest(unittest.TestCase):
    def test_resume(self):
        if os.environ["OUTCOME"] == "flake":
            raise TimeoutError("upload not done after 5s")
        if os.environ["OUTCOME"] == "secret":
            raise PermissionError("login as fake-value-4711 was refused")
        if os.environ["OUTCOME"] == "bug":
            raise KeyError("offset")
"""


@pytest.fixture
def run_job(runtime, tmp_path):
    (tmp_path / "test_upload.py").write_text(SUITE)

    def run_command(repository, outcome="flake", command=(FLAKEBOT, "gate", "--", *UNITTEST), **variables):
        ci = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_REPOSITORY": repository.full_name,
            "FLAKEBOT_URL": runtime.settings.public_url,
        }
        environment = ci | {"OUTCOME": outcome} | variables
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=60)

    return run_command


@pytest.fixture
def create_quarantined_repository(bot, repository_factory, run_job):
    def create_quarantined_repository(**options):
        repository = repository_factory(**options)
        repository.push_commit({"NOTES.md": "1"}).run_workflow(
            passed={"test": run_job(repository, "passed", command=UNITTEST).stderr}
        )
        pull_request = repository.open_pull_request(author="maintainer")
        pull_request.run_workflow(failed={"test": run_job(repository, command=UNITTEST).stderr + EXIT_CODE_LINE})
        assert "Quarantined" in bot.send_command(pull_request, "owner", "/quarantine")
        return repository

    return create_quarantined_repository


def test_gate_waives_only_the_quarantined_failure(create_quarantined_repository, run_job):
    repository = create_quarantined_repository()
    flake, bug, passed = (run_job(repository, outcome) for outcome in ("flake", "bug", "passed"))
    assert (flake.returncode, bug.returncode, passed.returncode) == (0, 1, 0)
    assert "TimeoutError: upload not done" in flake.stderr
    assert "not quarantined" in bug.stderr


def test_unmasked_output_matches_a_masked_quarantine(bot, repository, run_job):
    repository.push_commit({"NOTES.md": "1"}).run_workflow(
        passed={"test": run_job(repository, "passed", command=UNITTEST).stderr}
    )
    pull_request = repository.open_pull_request(author="maintainer")
    pull_request.run_workflow(
        failed={
            "test": run_job(repository, "secret", command=UNITTEST).stderr.replace("fake-value-4711", "***")
            + EXIT_CODE_LINE
        }
    )
    assert "Quarantined" in bot.send_command(pull_request, "owner", "/quarantine")
    assert (run_job(repository, "secret").returncode, run_job(repository, "bug").returncode) == (0, 1)


def test_gate_otherwise_exits_with_status_of_command(bot, create_quarantined_repository, run_job, tmp_path):
    repository = create_quarantined_repository()
    fix = repository.open_pull_request(body=f"closes #{repository.issues[0].number}")
    bot.wait_until_idle()

    def run_on_pull_request(number):
        head = repository.issues_by_number[number].head.sha if number in repository.issues_by_number else "a" * 40
        (tmp_path / "event.json").write_text(json.dumps({"pull_request": {"number": number, "head": {"sha": head}}}))
        return run_job(repository, GITHUB_EVENT_PATH="event.json")

    assert run_on_pull_request(1).returncode == 0
    results = {
        "no service": run_job(repository, FLAKEBOT_URL=f"http://127.0.0.1:{get_free_port()}"),
        "an early stop": run_job(repository, command=[FLAKEBOT, "gate", "--", *UNITTEST, "--failfast"]),
        "a fix": run_on_pull_request(fix.number),
        "an unknown change": run_on_pull_request(999),
        "no tests": run_job(
            repository, command=[FLAKEBOT, "gate", "--", sys.executable, "-c", "print('out'); exit(3)"]
        ),
        "no program": run_job(repository, command=[FLAKEBOT, "gate", "--", "no-such-program"]),
    }
    assert [result.returncode for result in results.values()] == [1, 1, 1, 1, 3, 127]
    assert results["no tests"].stdout == "out\n"


def test_private_repositorys_list_needs_its_own_token_or_identity(
    github, runtime, create_quarantined_repository, repository_factory, run_job
):
    repository, other = create_quarantined_repository(private=True), repository_factory()

    def build_oidc_variables(repository):
        url = f"{github.url}/_services/token/request?api-version=2.0"
        return {"ACTIONS_ID_TOKEN_REQUEST_URL": url, "ACTIONS_ID_TOKEN_REQUEST_TOKEN": str(repository.id)}

    with runtime.session_factory.begin() as session:
        token = create_token(session, repository.id)
    assert [
        run_job(repository, **variables).returncode
        for variables in ({"FLAKEBOT_TOKEN": token}, build_oidc_variables(repository))
    ] == [0, 0]
    with runtime.session_factory.begin() as session:
        revoke_tokens(session, repository.id)
    assert [
        run_job(repository, **variables).returncode
        for variables in ({"FLAKEBOT_TOKEN": token}, build_oidc_variables(other), {})
    ] == [1, 1, 1]


def test_waived_failure_still_counts_as_a_failure(bot, create_quarantined_repository, run_job):
    repository = create_quarantined_repository()
    pull_request = repository.open_pull_request()
    pull_request.run_workflow(passed={"test": run_job(repository).stderr})
    record = bot.send_command(repository.issues[0], "visitor", "/flakebot status")
    assert "Failed 2 of 3 runs" in record
    assert "passed on a re-run 0 times" in record


def test_actions_script_gates_its_command(create_quarantined_repository, run_job, tmp_path):
    repository, script = (
        create_quarantined_repository(),
        yaml.safe_load(Path("action.yml").read_text())["runs"]["steps"][-1]["run"],
    )
    (tmp_path / "flakebot").symlink_to(sys.prefix)  # as if an earlier step had installed it
    commands = [" ".join(UNITTEST) + outcome for outcome in ("\n", " \\\n -v")]
    bash = ["/bin/bash", "-eo", "pipefail", "-c", script]
    results = [
        run_job(repository, command=bash, RUNNER_TEMP=str(tmp_path), GATE_COMMAND=command) for command in commands
    ]
    assert [result.returncode for result in results] == [0, 0]
