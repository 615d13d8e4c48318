import hashlib

import pytest

from bot.fakes.github.api.app import get_flask_app
from bot.fakes.github.protocol import RecordedRequest
from tests.support.github_contract import (
    assert_deliveries_match_schema,
    assert_requests_match_schema,
    assert_response_matches_schema,
    find_operation,
)

NON_REST_BLUEPRINTS = ("by_id", "graphql", "identity", "oauth")  # GitHub's description leaves these out.


def test_every_route_matches_api_description(fake_github, repository, http_session, app_auth):
    pull = repository.open_pull_request(files={"src/a.py": "two"})
    runs = [pull.run_workflow(failed={"test": "boom"}) for _ in range(3)]
    run, job, sha = runs[0], runs[0].jobs["test"], pull.head.sha
    artifact = run.upload_artifact("reports", {"junit.xml": "<a/>"})
    comment, check = pull.add_comment("owner", "hello"), pull.head.add_check_run("own", app=fake_github.slug)
    pull.head.set_status("jenkins", "error")
    fake_github.manifests["code"] = {}
    installation, delivery = f"/app/installations/{repository.installation.id}", fake_github.deliveries[-1]
    repository_calls = [
        ("POST", "/issues", {"title": "Flaky", "labels": ["flaky"], "assignees": ["owner"]}),
        ("PATCH", "/issues/2", {"state": "closed", "state_reason": "not_planned"}),
        ("POST", "/issues/2/labels", {"labels": ["old"]}),
        ("DELETE", "/issues/2/labels/old", None),
        ("POST", "/issues/2/assignees", {"assignees": ["owner"]}),
        ("POST", "/labels", {"name": "new"}),
        ("POST", "/issues/1/comments", {"body": "hi"}),
        ("PATCH", f"/issues/comments/{comment.id}", {"body": "edited"}),
        ("POST", f"/issues/comments/{comment.id}/reactions", {"content": "eyes"}),
        ("POST", "/check-runs", {"name": "gate", "head_sha": sha, "status": "in_progress"}),
        ("PATCH", f"/check-runs/{check.id}", {"conclusion": "success", "output": {"title": "a", "summary": "b"}}),
        ("POST", f"/actions/jobs/{job.id}/rerun", None),
        ("POST", f"/actions/runs/{runs[1].id}/rerun", None),
        ("POST", f"/actions/runs/{runs[2].id}/rerun-failed-jobs", None),
        *(("GET", path, None) for path in _list_get_paths(run, job, artifact, comment)),
        ("DELETE", f"/issues/comments/{comment.id}", None),
    ]
    calls = [
        *((method, f"/repos/{repository.full_name}{path}", body) for method, path, body in repository_calls),
        *(("GET", path, None) for path in ("/app", "/app/installations", installation, "/app/hook/deliveries")),
        ("GET", "/installation/repositories", None),
        ("POST", f"{installation}/access_tokens", None),
        ("GET", f"/app/hook/deliveries/{delivery.id}", None),
        ("POST", f"/app/hook/deliveries/{delivery.id}/attempts", None),
        ("POST", "/app-manifests/code/conversions", None),
    ]
    app_headers = {"Authorization": f"Bearer {app_auth.token}"}

    for method, path, body in calls:
        headers = app_headers if path.startswith("/app") else {}
        response = http_session.request(
            method, fake_github.url + path, json=body, headers=headers, allow_redirects=False
        )
        assert response.status_code in (200, 201, 202, 204, 302), path
        if response.status_code < 204:
            assert_response_matches_schema(method, path, response.json())

    assert_requests_match_schema(fake_github.requests)
    routes = get_flask_app().url_map
    served = {rule.endpoint for rule in routes.iter_rules() if not rule.endpoint.startswith(NON_REST_BLUEPRINTS)}
    called = {routes.bind("").match(path, method)[0] for method, path, _ in calls}
    assert served - called == {"setup.accept_manifest"}


def _list_get_paths(run, job, artifact, comment):
    sha = run.commit.sha
    return [
        *("", "/collaborators/owner/permission", "/assignees/owner", "/labels", "/labels/flaky"),
        f"/git/blobs/{hashlib.sha1(b'blob 3' + bytes(1) + b'one').hexdigest()}",
        *("/contents/src/a.py", "/contents/src", "/git/trees/main", "/commits", f"/compare/main...{sha}"),
        *(f"/commits/{sha}{part}" for part in ("", "/check-runs", "/status")),
        *("/pulls", "/pulls/1", "/pulls/1/files", "/issues", "/issues/2", "/issues/2/events", "/issues/2/labels"),
        *("/issues/comments", "/issues/1/comments"),
        *(f"/issues/comments/{comment.id}{part}" for part in ("", "/reactions")),
        *(f"/actions/runs/{run.id}{part}" for part in ("", "/jobs", "/artifacts", "/attempts/1", "/attempts/2/jobs")),
        f"/actions/runs/{run.id}/attempts/1/logs",
        *("/actions/runs", f"/actions/jobs/{job.id}", f"/actions/jobs/{job.id}/logs"),
        *(f"/actions/artifacts/{artifact.id}/zip", f"/check-runs/{job.id}", f"/check-runs/{job.id}/annotations"),
    ]


def test_every_webhook_matches_api_description(fake_github, repository):
    installation = repository.installation
    other = fake_github.create_repository("acme/other", install=installation)
    for pull in (repository.open_pull_request(fork=True, files={"b": "c"}), repository.open_pull_request()):
        pull.run_workflow(failed={"test": "boom"}, passed=["lint"]).rerun_failed_jobs().finish_attempt()
        pull.push_commit({"src/a.py": None}).set_status("jenkins", "pending", "https://ci.example/1")
        pull.add_labels("bug")
        pull.add_comment("owner", "/retry").edit_text("thanks")
        pull.comments[0].delete_comment()
        pull.add_to_merge_queue().run_workflow()
        pull.merge_into_base().run_workflow(event="schedule")
    check = repository.head.add_check_run("build", "failure", app="circleci")
    check.update_fields(actions=[{"label": "Retry", "description": "Again", "identifier": "retry"}])
    check.click_button("retry")
    check.request_rerun()
    issue = repository.open_issue("Flaky", labels=["flaky"], assignees=["owner"])
    issue.edit_text(title="Very flaky", body="text")
    issue.set_labels([])
    issue.set_assignees([])
    for step in (
        issue.close_issue,
        issue.reopen_issue,
        issue.lock_conversation,
        issue.transfer_issue(other).delete_issue,
        repository.mark_archived,
    ):
        step()
    repository.change_name("store")
    other.transfer_ownership("heir")
    for step in (installation.suspend_app, installation.unsuspend_app, installation.uninstall_app):
        step()

    assert {delivery.event for delivery in fake_github.deliveries} > fake_github.webhooks.events
    assert_deliveries_match_schema(fake_github.deliveries)


@pytest.mark.parametrize(
    ("method", "path", "query", "body", "message"),
    [
        ("GET", "/actions/attempts", {}, None, "no such route"),
        ("GET", "/actions/runs", {"sha": "abc"}, None, "no such parameter sha"),
        ("GET", "/actions/runs", {"status": "red"}, None, "status is 'red'"),
        ("GET", "/issues", {"since": "yesterday"}, None, "since is 'yesterday'"),
        ("POST", "/issues", {}, {"body": "text"}, "body.title is required"),
        ("POST", "/issues", {}, {"title": "a", "label": "b"}, "body.label does not exist"),
        ("POST", "/issues/1/comments", {}, {"body": 7}, "body.body is 7"),
        ("POST", "/check-runs", {}, {"name": "a", "head_sha": "b", "output": {"title": "c"}}, "summary is required"),
    ],
)
def test_invalid_request_is_reported(method, path, query, body, message):
    with pytest.raises(AssertionError, match=message):
        assert_requests_match_schema([RecordedRequest(method, f"/repos/acme/shop{path}", 200, query, body)])


def test_ref_with_slashes_matches_most_specific_route():
    assert find_operation("GET", "/repos/a/b/commits/release/1/check-runs").template.endswith("{ref}/check-runs")
