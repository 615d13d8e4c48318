from datetime import UTC, datetime, timedelta

import pytest
import requests
import time_machine
from github import Github, GithubException, RateLimitExceededException

from tests.support.app_auth import create_app_auth


def test_installation_can_access_only_its_repositories(fake_github, repository, app_auth):
    other = fake_github.create_repository("rival/shop")
    auth = app_auth.get_installation_auth(repository.installation.id)
    client = Github(base_url=fake_github.url, auth=auth, retry=None, seconds_between_requests=None)
    assert client.get_repo(repository.full_name).id == repository.id
    with pytest.raises(GithubException, match="404"):
        client.get_repo(other.full_name)


def test_private_repository_requires_collaborator_token(fake_github):
    private = fake_github.create_repository("acme/secret", private=True, install=False)
    for login, status in (("owner", 200), ("contributor", 404)):
        headers = {"Authorization": f"token {fake_github.create_personal_token(login)}"}
        assert requests.get(private.url, headers=headers).status_code == status


def test_app_jwt_is_verified(fake_github, app_auth):
    valid_jwt, other_app_jwt = app_auth.token, create_app_auth(1).token
    for jwt, status in ((valid_jwt, 200), (valid_jwt[:-8] + "A" * 8, 401), (other_app_jwt, 401)):
        assert requests.get(f"{fake_github.url}/app", headers={"Authorization": f"Bearer {jwt}"}).status_code == status


def test_token_is_rejected_after_expiry_or_suspension(repository, http_session):
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=61)):
        assert http_session.get(repository.url).status_code == 401
    repository.installation.suspend_app()
    assert http_session.get(repository.url).status_code == 403


def test_write_is_rejected_without_permission_or_when_archived(repository, remote_repository):
    repository.installation.permissions["checks"] = "read"
    with pytest.raises(GithubException, match="not accessible by integration"):
        remote_repository.create_check_run("gate", repository.head.sha)
    repository.mark_archived()
    with pytest.raises(GithubException, match="archived"):
        remote_repository.create_issue("Flaky")


def test_former_name_redirects(repository, http_session):
    old_url = repository.url
    repository.change_name("store")
    read, write = http_session.get(old_url), http_session.post(f"{old_url}/issues", json={"title": "Flaky"})
    assert (read.history[0].status_code, read.json()["name"]) == (301, "store")
    assert (write.history[0].status_code, len(repository.issues)) == (307, 1)


def test_not_modified_response_uses_no_quota(repository, remote_repository, http_session):
    first = http_session.get(repository.url)
    second = http_session.get(repository.url, headers={"If-None-Match": first.headers["ETag"]})
    assert (second.status_code, second.headers["x-ratelimit-remaining"]) == (304, "4998")
    repository.installation.quota.exhaust_requests()
    with pytest.raises(RateLimitExceededException):
        remote_repository.get_commit("main")


@pytest.mark.parametrize("after_write", [False, True])
def test_error_is_injected_before_or_after_write(fake_github, repository, remote_repository, after_write):
    fake_github.error_injector.inject_error("POST .*/issues$", after_write=after_write)
    with pytest.raises(GithubException, match="502"):
        remote_repository.create_issue("Flaky")
    remote_repository.create_issue("Flaky")
    assert len(repository.issues) == 1 + after_write
    assert [request.status for request in repository.requests[-2:]] == [502, 201]


def test_rate_limit_and_delay_are_injected(fake_github, repository, http_session):
    fake_github.error_injector.inject_secondary_rate_limit("GET", seconds=7, status=429)
    assert http_session.get(repository.url).headers["retry-after"] == "7"
    fake_github.error_injector.inject_delay("GET", 0.3)
    with pytest.raises(requests.Timeout):
        http_session.get(repository.url, timeout=0.05)
