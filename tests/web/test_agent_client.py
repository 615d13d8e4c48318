"""The client of `flakebot status` and `flakebot mcp`."""

import subprocess

import pytest
from sqlalchemy import update

from bot.cli import mcp_server
from bot.cli.status import run_status_command
from bot.client.api import NotFoundError
from bot.client.pull_requests import fetch_pull_request_status
from bot.db.models.runs import Run
from tests.support.dashboard import build_timeout_failure


@pytest.fixture(autouse=True)
def set_client_variables(site, monkeypatch):
    monkeypatch.setenv("FLAKEBOT_URL", site.url)
    monkeypatch.setenv("GITHUB_TOKEN", site.github.create_personal_token("owner"))


def run_git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


def test_branch_does_not_select_pull_request_from_fork_of_another_user(history, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_git("init", "--initial-branch", "main")
    run_git("remote", "add", "upstream", history.repo.html_url)
    history.add_pull_request(1, "main", author="Ada", head_repository_id=history.id + 1)
    with pytest.raises(NotFoundError, match="no open pull request"):
        fetch_pull_request_status()

    run_git("remote", "add", "fork", "git@github.example:ada/shop.git")
    assert fetch_pull_request_status()["pull"] == 1


def test_status_does_not_advise_waiting_for_jobs_when_base_is_broken(history, capsys):
    failure = build_timeout_failure("test_pay")
    for _ in range(3):
        history.add_run(failure, rerun=False)
    history.add_run(failure, pull=1, rerun=False)
    with history.session_factory.begin() as session:
        session.execute(update(Run).filter_by(repository_id=history.id, pull_number=1).values(commit=f"{1:040x}"))
    history.add_pull_request(1)
    run_status_command(f"{history.path[1:]}#1")
    assert "Next: wait for the base branch to be fixed" in capsys.readouterr().out


def test_agent_is_told_that_a_failure_is_not_a_flake(history):
    flake_id = history.add_run(build_timeout_failure("test_pay"))
    failure_id = history.add_run(build_timeout_failure("test_total"), pull=1, rerun=False)
    results = [mcp_server.get_flake(group_id, history.path[1:]) for group_id in (flake_id, failure_id)]
    assert [result["untrusted"]["status"] for result in results] == ["flake", "unconfirmed"]


@pytest.mark.parametrize(("file_count", "expected"), [(2, False), (3, True)])
def test_agent_is_told_about_omitted_files(tmp_path, monkeypatch, file_count, expected):
    monkeypatch.setattr(mcp_server, "MAX_EXPLAINED_FILES", 2)
    for index in range(file_count):
        (tmp_path / f"{index}.log").write_text("ok\n")
    result = mcp_server.explain(str(tmp_path))["untrusted"]
    assert (len(result["files"]), result["has_more_files"]) == (2, expected)
