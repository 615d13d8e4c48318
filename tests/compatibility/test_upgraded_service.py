"""The current workers continue from the release's database and from its texts on GitHub.

The fixture includes a report, a reply, a notice, an issue and a summary that were written to GitHub but not yet
committed, which the service can recognize only by their markers.
"""

import json

import pytest
import requests

from tests.compatibility.public_names import capture_log_fields, list_key_paths
from tests.compatibility.release import (
    CI_HEADERS,
    GITHUB_SNAPSHOT,
    MANIFEST,
    PRIVATE_TEXTS,
    PUBLIC_NAMES,
    RELEASED_TABLES,
    list_marked_comments,
    read_fixture,
    upgrade_release,
)
from workers.processes import run_components

REPOSITORY_PATH = "/api/repos/acme/shop"
FLAKE_ID, FLAKE_ISSUE_NUMBER = MANIFEST["quarantined_flake"]["id"], MANIFEST["quarantined_flake"]["issue"]


@pytest.fixture(scope="module")
def upgraded(database_factory, tmp_path_factory):
    """The service after it has run the pending tasks. `log_fields` holds the fields that it logged meanwhile."""
    with (
        upgrade_release(database_factory(), tmp_path_factory.mktemp("data")) as upgraded_service,
        capture_log_fields(upgraded_service.runtime.settings) as upgraded_service.log_fields,
        run_components(upgraded_service.runtime),
    ):
        upgraded_service.wait_until_idle()
        yield upgraded_service


def fetch_flakes_by_test(upgraded):
    return {
        flake["test"]: flake for flake in upgraded.fetch_as_owner(f"{REPOSITORY_PATH}/flakes").json()["flakes"]["items"]
    }


def test_pending_tasks_of_every_type_run_without_error(upgraded):
    pending_types = {row["chore"] for row in RELEASED_TABLES["inbox"] if row["due_at"]}
    assert {f"task={name}" for name in pending_types} == {
        n for n in PUBLIC_NAMES["enum values"] if n.startswith("task=")
    }
    tasks = upgraded.fetch_as_owner(f"{REPOSITORY_PATH}/activity").json()["work"]
    assert [task for task in tasks if (task["chore"], task["state"]) != ("command", "parked")] == []


def test_pending_delivery_and_command_are_executed(upgraded):
    replies = [comment.body for comment in list_marked_comments(upgraded.get_pull("command"), "reply ")]
    assert len(replies) == 2 and sum("test_resume" in reply for reply in replies) == 1
    assert fetch_flakes_by_test(upgraded)["tests/test_cart.py::test_total"]["quarantined_until"].startswith(
        "2026-12-20"
    )


def test_pending_retry_and_replies_are_sent(upgraded):
    pull = upgraded.get_pull("quarantined")
    assert pull.head.runs[0].attempt == 2
    assert [comment.reactions for comment in pull.comments if comment.body == "/retry"] == [["+1"]]
    [reply] = list_marked_comments(upgraded.get_pull("upload"), "reply ")
    assert "`/retry [job]`" in reply.body


def test_pending_job_is_parsed_and_reported(upgraded):
    [report] = list_marked_comments(upgraded.get_pull("unread_job"), "report -->")
    assert "test_resume" in report.body and f"#{FLAKE_ISSUE_NUMBER}" in report.body


def test_dead_letter_is_listed_and_runs_when_requeued(upgraded):
    pull = upgraded.get_pull("dead_letter")
    [line] = upgraded.run_command("parked").splitlines()
    assert "acme/shop\tcommand" in line and list_marked_comments(pull, "reply ") == []
    upgraded.run_command("unpark", "--all")
    upgraded.wait_until_idle()
    assert len(list_marked_comments(pull, "reply ")) == 1


def test_public_errors_and_their_diagnosis_are_shown(upgraded):
    flakes = fetch_flakes_by_test(upgraded)
    assert [flakes[flake["test"]]["error"] for flake in MANIFEST["flakes"]] == [
        flake["error"] for flake in MANIFEST["flakes"]
    ]
    path = f"{REPOSITORY_PATH}/flakes/{FLAKE_ID}"
    expected_keys = {key for key in PUBLIC_NAMES[path] if key.startswith((".diagnosis.advice", ".diagnosis.commands"))}
    assert expected_keys <= set(list_key_paths(upgraded.fetch_as_owner(path).json()))


def test_gate_without_a_token_gets_public_quarantines_only(upgraded):
    """A job of a pull request from a fork has no token."""
    response = requests.get(f"{upgraded.base_url}/api/quarantine?repository=acme/shop", timeout=30)
    assert "tests/test_upload.py::test_resume" in [entry["failure"]["test"] for entry in response.json()["quarantined"]]
    assert not any(text in response.text for text in PRIVATE_TEXTS)


def test_log_fields_are_kept(upgraded):
    assert set(PUBLIC_NAMES["log fields"]) <= upgraded.log_fields


def test_released_comments_are_not_duplicated(upgraded):
    marker_types = set()
    for issue_fields in GITHUB_SNAPSHOT["issues"]:
        issue = upgraded.repository.issues_by_number[issue_fields["number"]]
        for fields in issue_fields["comments"]:
            marker = fields["body"].partition("\n")[0]
            if marker.startswith("<!-- flakebot:"):
                assert [comment.id for comment in issue.comments if comment.body.startswith(marker)] == [fields["id"]]
                marker_types.add(marker.split()[1])
    assert marker_types == {"flakebot:report", "flakebot:reply", "flakebot:notice"}
    assert len(list_marked_comments(upgraded.get_pull("jenkins"), "reply ")) == 2
    assert len(list_marked_comments(upgraded.repository.issues_by_number[FLAKE_ISSUE_NUMBER], "notice ")) == 1


def test_released_issues_are_not_duplicated(upgraded):
    def list_issue_numbers(text):
        return [issue.number for issue in upgraded.repository.issues if text in issue.title + issue.body]

    assert list_issue_numbers("<!-- flakebot:summary -->") == [3]
    assert list_issue_numbers("[FLAKY] tests/test_upload.py::test_resume") == [FLAKE_ISSUE_NUMBER]
    assert list_issue_numbers("[FLAKY] tests/test_ledger.py::test_sync") == [7]
    assert fetch_flakes_by_test(upgraded)["tests/test_ledger.py::test_sync"]["issue"] == 7
    assert upgraded.fetch_as_owner(REPOSITORY_PATH).json()["learning"] is None


def test_released_report_and_issue_are_edited_in_place(upgraded):
    [report] = list_marked_comments(upgraded.get_pull("upload"), "report -->")
    issue = upgraded.repository.issues_by_number[FLAKE_ISSUE_NUMBER]
    assert report.edits and issue.edits
    assert issue.body.count("<!-- flakebot:issue ") == issue.body.count("<!-- flakebot:end -->") == 1
    assert issue.body.partition("\n")[0] == issue.edits[0].partition("\n")[0]


def test_new_occurrence_matches_its_stored_group_and_quarantine(upgraded):
    pull = upgraded.repository.open_pull_request(files={"README.md": "A new change"})
    log = "##[group]Run pytest\npytest\n##[endgroup]\n" + read_fixture("failure.log")
    pull.run_workflow(failed={"test (windows)": log}, passed=["test (linux)"])
    upgraded.wait_until_idle()
    [run] = upgraded.fetch_as_owner(f"{REPOSITORY_PATH}/activity?pull={pull.number}").json()["runs"]["items"]
    assert [failure["flake"] for job in run["jobs"] for failure in job["failures"]] == [FLAKE_ID]
    assert [check.conclusion for check in pull.head.check_runs] == ["success"], pull.head.check_runs[0].output


def test_released_upload_body_is_accepted(upgraded):
    pull = upgraded.repository.open_pull_request(files={"README.md": "An uploaded change"})
    upgraded.wait_until_idle()
    body = json.loads(read_fixture("upload.json")) | {"commit": pull.head.sha, "pull_number": pull.number}
    response = requests.post(f"{upgraded.base_url}/api/uploads", json=body, headers=CI_HEADERS, timeout=30)
    assert (response.status_code, response.json()["stored"]) == (202, True)
    upgraded.wait_until_idle()
    [report] = list_marked_comments(pull, "report -->")
    assert "test_archive" in report.body and body["url"] in report.body


def test_private_output_is_not_written_to_github(upgraded):
    texts = [comment.body for comment in upgraded.repository.comments.values()]
    texts += [issue.title + issue.body for issue in upgraded.repository.issues]
    texts += [json.dumps(check.output) for check in upgraded.repository.check_runs.values()]
    assert any("test_sync" in text for text in texts) and any("test_archive" in text for text in texts)
    assert [text for text in texts if any(private_text in text for private_text in PRIVATE_TEXTS)] == []
