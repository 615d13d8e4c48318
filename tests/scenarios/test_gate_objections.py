"""The gate applies the regression checks of the waiver policy, and fails closed on a change that is not known yet."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from tests.support.samples import EXIT_CODE_LINE, TIMEOUT_FAILURE, build_pytest_log, push_passing_commits

FLAKEBOT = str(Path(sys.executable).with_name("flakebot"))
CASES = [(f"{TIMEOUT_FAILURE[0]}[case{index}]", *TIMEOUT_FAILURE[1:]) for index in range(39)]


@pytest.fixture
def repository(bot, repository_factory):
    repository = repository_factory("required-checks: [test]")
    push_passing_commits(repository, 10)
    repository.push_commit({"NOTES.md": "1"}).run_workflow(
        failed={"test": build_pytest_log(CASES[0])}
    ).rerun_failed_jobs().finish_attempt()
    bot.wait_until_idle()
    assert "Quarantined" in bot.send_command(repository.issues[0], "owner", "/quarantine")
    return repository


@pytest.fixture
def run_gate(bot, runtime, repository, tmp_path):
    """Run the gate around a `pytest` that prints `failures`, in a job of `pull_request` if one is given."""

    def run_gate_command(pull_request=None, failures=CASES[:1], head=None, line=12, **variables):
        bot.wait_until_idle()
        log = build_pytest_log(*failures).replace(".py:12:", f".py:{line}:")
        (tmp_path / "output.log").write_text(log.rpartition("##[endgroup]\n")[2].removesuffix(EXIT_CODE_LINE))
        (tmp_path / "pytest").write_text("#!/bin/sh\ncat output.log\nexit 1\n")
        (tmp_path / "pytest").chmod(0o755)
        event = (
            {"pull_request": {"number": pull_request.number, "head": {"sha": head or pull_request.head.sha}}}
            if pull_request
            else {}
        )
        (tmp_path / "event.json").write_text(json.dumps(event))
        variables |= {
            "GITHUB_ACTIONS": "true",
            "GITHUB_REPOSITORY": repository.full_name,
            "GITHUB_EVENT_PATH": "event.json",
        }
        variables |= {"FLAKEBOT_URL": runtime.settings.public_url, "PATH": f"{tmp_path}:{os.defpath}"}
        command = [FLAKEBOT, "gate", "--", "pytest"]
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=60)

    return run_gate_command


@pytest.fixture
def count_listed(bot, runtime, repository):
    def count_entries(pull_request):
        bot.wait_until_idle()
        parameters = {"repository": repository.full_name, "pull": pull_request.number}
        response = requests.get(f"{runtime.settings.public_url}/api/quarantine", parameters, timeout=30)
        return len(response.json()["quarantined"])

    return count_entries


def test_edited_test_blocks_in_every_trigger_until_a_writer_overrides(bot, repository, run_gate, count_listed):
    pull_request = repository.open_pull_request(files={"tests/test_upload.py": "changed"})
    push = {"GITHUB_SHA": pull_request.head.sha, "GITHUB_REF_NAME": pull_request.head.branch}
    merge_group = {
        "GITHUB_SHA": "b" * 40,
        "GITHUB_REF_NAME": f"gh-readonly-queue/main/pr-{pull_request.number}-{'c' * 40}",
    }
    results = [run_gate(pull_request), run_gate(**push), run_gate(**merge_group)]
    assert ([result.returncode for result in results], count_listed(pull_request)) == ([1, 1, 1], 0)
    assert all("the change edits the test" in result.stderr for result in results)
    pull_request.run_workflow(failed={"test": build_pytest_log(CASES[0])})
    bot.send_command(pull_request, "owner", "/quarantine")
    assert [run_gate(pull_request).returncode, run_gate(**merge_group).returncode, count_listed(pull_request)] == [
        0,
        0,
        1,
    ]


def test_mass_failure_blocks_and_once_recorded_is_left_out_of_the_list(repository, run_gate, count_listed):
    pull_request = repository.open_pull_request(files={"src/cart.py": "changed"})
    one, many, many_on_main = (
        run_gate(pull_request),
        run_gate(pull_request, CASES),
        run_gate(None, CASES, GITHUB_REF_NAME="main"),
    )
    assert (one.returncode, many.returncode, many_on_main.returncode, count_listed(pull_request)) == (0, 1, 1, 1)
    assert "too many test cases fail" in many.stderr
    pull_request.run_workflow(failed={"test": build_pytest_log(*CASES)})
    assert count_listed(pull_request) == 0


def test_repeated_failures_block(repository, run_gate):
    pull_request = repository.open_pull_request(files={"src/cart.py": "changed"})
    run = pull_request.run_workflow(failed={"test": build_pytest_log(CASES[0])})
    for _ in range(3):
        run.rerun_failed_jobs().finish_attempt(failed={"test": build_pytest_log(CASES[0])})
    result = run_gate(pull_request)
    assert (result.returncode, "more often on this change" in result.stderr) == (1, True)


def test_unknown_head_commit_blocks(repository, run_gate):
    pull_request = repository.open_pull_request(files={"src/cart.py": "changed"})
    results = [
        run_gate(pull_request, head="d" * 40),
        run_gate(GITHUB_SHA="d" * 40, GITHUB_REF_NAME=pull_request.head.branch),
    ]
    assert [(result.returncode, "is not the head" in result.stderr) for result in results] == [(1, True)] * 2
    assert run_gate(GITHUB_SHA="d" * 40, GITHUB_REF_NAME="main").returncode == 0


def test_unknown_diff_blocks(repository, run_gate):
    files = {f"data/{index}.txt": "" for index in range(3000)}  # More than GitHub lists.
    pull_request = repository.open_pull_request(files=files)
    assert run_gate(pull_request).returncode == 1


def test_new_line_is_not_let_through(run_gate):
    result = run_gate(line=31)
    assert result.returncode == 1
    assert "it fails at a line" in result.stdout + result.stderr
