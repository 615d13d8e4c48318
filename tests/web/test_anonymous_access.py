"""Requests without credentials."""

from dataclasses import replace
from datetime import timedelta

import pytest
import requests
from sqlalchemy import update

from bot import clock
from bot.db.models.builds import Build
from bot.db.models.repositories import SUSPENDED_UNTIL, Activity, Installation, Repository
from bot.db.models.runs import Job, Run
from bot.db.models.tasks import Task
from bot.github import payloads
from config.environment.settings import Settings
from tests.support.dashboard import build_timeout_failure


def list_public_paths(history, group_id):
    pages = ("/flakes", f"/flakes/{group_id}", f"/flakes/{group_id}/activity", "/activity?pull=1")
    paths = [prefix + history.path + page for prefix in ("", "/api/repos") for page in pages]
    return [*paths, f"/api/repos{history.path}/pulls?branch=change", f"/api/quarantine?repository={history.path[1:]}"]


def fetch_status_codes(site, paths):
    return {requests.get(site.url + path).status_code for path in paths}


def test_only_flake_and_pull_request_pages_are_public(site, history):
    paths = list_public_paths(history, history.add_run(build_timeout_failure("test_pay"), pull=1))
    site.github.requests.clear()
    assert fetch_status_codes(site, paths) == {200}
    assert not site.github.requests
    pages = ("", "/activity", "/settings")
    restricted = [prefix + history.path + page for prefix in ("", "/api/repos") for page in pages]
    assert fetch_status_codes(site, [*restricted, "/", "/orgs/acme", "/api/orgs/acme"]) == {401}


def test_private_removed_and_suspended_repositories_need_credentials(site):
    private, removed, suspended = (site.create_repository(private=is_private) for is_private in (True, False, False))
    removed.merge_row(Repository(id=removed.id, removed_at=clock.now()))
    suspended.merge_row(Installation(id=-1, paused_until=SUSPENDED_UNTIL))
    suspended.merge_row(Repository(id=suspended.id, installation_id=-1))
    for history in (private, removed, suspended):
        paths = list_public_paths(history, history.add_run(build_timeout_failure("test_pay"), pull=1))
        assert fetch_status_codes(site, paths) == {401}


def test_enterprise_server_needs_credentials(site, history, web_process_factory):
    paths = list_public_paths(history, history.add_run(build_timeout_failure("test_pay"), pull=1))
    assert fetch_status_codes(web_process_factory(GITHUB_API_URL=f"{site.github.url}/api/v3"), paths) == {401}


@pytest.mark.parametrize(
    ("api_url", "expected"),
    [("https://api.github.com/", False), ("https://git.example/api/v3", True), ("https://api.acme.ghe.com", True)],
)
def test_enterprise_host_is_recognized(site, api_url, expected):
    assert Settings.model_validate(site.variables | {"GITHUB_API_URL": api_url}).is_enterprise_host == expected


def test_internal_repository_is_restricted_whatever_its_private_flag(history):
    assert not payloads.Repository.model_validate(history.repo.as_json()).is_restricted
    history.repo.is_internal = True
    assert payloads.Repository.model_validate(history.repo.as_json()).is_restricted


def test_errors_settings_and_private_output_are_hidden(site, history):
    now, commit = clock.now(), f"{1:040x}"
    history.add_run(replace(build_timeout_failure("test_report", "INTERNAL-0"), private=True), pull=1)
    group_id = history.add_run(build_timeout_failure("test_pay"), pull=1, rerun=False)
    history.add_pull_request(1, comment_skip_reason="INTERNAL-1")
    about = {"repository_id": history.id, "created_at": now}
    history.merge_row(Activity(**about, pull_number=1, failure_group_id=group_id, action="failed", reason="INTERNAL-2"))
    task = {"task_type": "pull", "task_key": f"{history.id}/1", "installation_id": 0, "priority": 0}
    history.merge_row(Task(**about, **task, error="INTERNAL-3: down"))
    build = {"name": "ci", "source": "(status)", "serial": 1, "url": "", "branch": "", "fetch_error": "INTERNAL-4"}
    history.merge_row(Build(repository_id=history.id, commit=commit, started_at=now, reported_at=now, **build))
    history.merge_row(Installation(id=-2, paused_until=now + timedelta(hours=1)))
    settings = {"settings": {"dry-run": True}, "invalid_settings_file": b"INTERNAL-5: 1", "installation_id": -2}
    history.merge_row(Repository(id=history.id, **settings))
    with history.session_factory.begin() as session:
        runs = update(Run).filter_by(repository_id=history.id)
        session.execute(runs.values(commit=commit, retry_skip_reason="INTERNAL-6"))
        session.execute(update(Job).filter_by(repository_id=history.id).values(output_error="INTERNAL-7"))
    hidden = [*(f"INTERNAL-{index}" for index in range(1, 8)), "Dry run", "Rate limited"]
    signed_in = site.fetch_page(f"{history.path}/activity?pull=1").text
    assert [text for text in hidden if text not in signed_in] == []
    for path in list_public_paths(history, group_id):
        page = requests.get(site.url + path).text
        assert [text for text in (*hidden, "INTERNAL", "csrf_token", '"dry_run":true') if text in page] == [], path


def test_gate_without_token_or_repository_is_told_about_both(site):
    response = requests.get(f"{site.url}/api/quarantine")
    assert response.status_code == 401
    assert all(hint in response.json()["error"] for hint in ("FLAKEBOT_TOKEN", "--repository"))
