"""`flakebot upload`, and the endpoint that it sends to."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from sqlalchemy import func, select

from bot.db.models.runs import DailyRunCount
from bot.db.queries.repositories import create_token
from bot.fakes.service_process import get_free_port
from bot.web.uploads import MAX_UPLOAD_BYTES
from tests.support.samples import EXIT_CODE_LINE
from tests.support.tensorkit import (
    FIXTURE_DIRECTORY,
    NOSE_FLAKE_LOG,
    POOLING_TEST,
    SOFTMAX_TEST,
    create_repository_with_issues,
    list_recorded_failures,
)

FLAKEBOT = str(Path(sys.executable).with_name("flakebot"))
BUILD_URL = "https://ci.example.com/builds/7"
EXCUSED = "Nothing points to this change"


@pytest.fixture
def repository(bot, repository_factory):
    return create_repository_with_issues(bot, repository_factory, private=True)


@pytest.fixture
def create_repository_token(bot, runtime):
    def create_stored_token(repository):
        bot.wait_until_idle()
        with runtime.session_factory.begin() as session:
            return create_token(session, repository.id)

    return create_stored_token


@pytest.fixture
def upload(runtime, create_repository_token):
    def run_upload(commit, *arguments, stdin=None, **variables):
        """Run the command as a CircleCI job, and return its output."""
        ci = {"CIRCLECI": "true", "CIRCLE_SHA1": commit.sha, "CIRCLE_BRANCH": commit.branch, "CIRCLE_JOB": "test"}
        service_variables = {
            "FLAKEBOT_URL": runtime.settings.public_url,
            "FLAKEBOT_TOKEN": create_repository_token(commit.repo),
        }
        environment = ci | service_variables | {"CIRCLE_BUILD_URL": BUILD_URL} | variables
        command = [FLAKEBOT, "upload", *map(str, arguments)]
        process = subprocess.run(
            command, cwd=FIXTURE_DIRECTORY, env=environment, input=stdin, capture_output=True, text=True
        )
        assert process.returncode == 0
        return process.stdout + process.stderr

    return run_upload


@pytest.fixture
def post_upload(runtime, create_repository_token, repository):
    def send_upload(token=None, **changes):
        failure = {"test": "test_a", "error_type": "KeyError", "message": "'a'"}
        body = {"commit": repository.head.sha, "job": "test", "reading": {"failures": [failure], "complete": True}}
        headers = {"Authorization": f"Bearer {token or create_repository_token(repository)}"}
        return requests.post(f"{runtime.settings.public_url}/api/uploads", json=body | changes, headers=headers)

    return send_upload


def test_known_flakes_and_reruns_are_recorded_from_uploads_alone(bot, repository, upload):
    pull = repository.open_pull_request(fork=True)
    stamped = "".join(f"[2026-12-01T10:00:00.000Z] {line}\n" for line in NOSE_FLAKE_LOG.splitlines())
    assert "uploaded 1 failure of gpu" in upload(pull.head, "-", stdin=stamped, CIRCLE_JOB="gpu")
    assert "uploaded 1 failure of cpu" in upload(
        pull.head, "pytest.log", "pytest.xml", "--job=cpu", f"--url={BUILD_URL}1"
    )
    report = bot.get_sticky_comment(pull)
    assert f"{EXCUSED}: 2 known flakes" in report
    assert f"`{POOLING_TEST}` in [`gpu`]({BUILD_URL})" in report and "Tracked in #1." in report
    assert f"`{SOFTMAX_TEST}` in [`cpu`]({BUILD_URL}1)" in report and "Tracked in #2." in report

    response = bot.send_command(pull, "contributor", "/retry")
    assert "cannot" in response and f"({BUILD_URL})" in response

    upload(pull.head, "-", "--job=gpu", "--attempt=2", stdin=f"..\n{'-' * 70}\nRan 2 tests in 0.2s\n\nOK\n")
    assert "1 known flake" in bot.get_sticky_comment(pull)
    upload(pull.head, "pytest-green.log", "--job=cpu", f"--url={BUILD_URL}2")
    assert "All jobs passed" in bot.get_sticky_comment(pull)
    assert list_recorded_failures(bot) == [("cpu", 1, True), ("gpu", 1, True)]


def test_a_flake_on_the_base_branch_is_filed_without_its_output_in_public(bot, repository_factory, upload):
    repository = repository_factory()
    commit = repository.push_commit({"a": "1"})
    upload(commit, "pytest.log")
    upload(commit, "pytest-green.log", CIRCLE_BUILD_URL=f"{BUILD_URL}1")
    bot.wait_until_idle()
    [issue] = repository.issues
    assert SOFTMAX_TEST in issue.title and "Not equal" not in issue.body


@pytest.mark.parametrize("order", ["pending upload failure", "upload pending failure", "pending failure upload"])
def test_upload_is_assigned_to_its_check_in_any_order(bot, repository, upload, order):
    pull = repository.open_pull_request()
    for step in order.split():
        if step == "upload":
            upload(pull.head, "nose.log")
        else:
            pull.head.set_status("ci/circleci: test", step, f"{BUILD_URL}?utm_source=github")
        bot.wait_until_idle()
    assert f"{EXCUSED}: 1 known flake" in bot.get_sticky_comment(pull)
    assert list_recorded_failures(bot) == [("ci/circleci: test", 1, False)]
    assert bot.run_query(lambda session: session.scalar(select(func.sum(DailyRunCount.run_count)))) == 1


def test_each_attempt_of_a_check_gets_its_own_upload(bot, repository, upload):
    pull = repository.open_pull_request()
    for build_url, log in ((f"{BUILD_URL}1", "nose.log"), (f"{BUILD_URL}2", "nose-bug.log")):
        pull.head.set_status("ci/circleci: test", "pending", build_url)
        upload(pull.head, log, CIRCLE_BUILD_URL=build_url)
        pull.head.set_status("ci/circleci: test", "failure", build_url)
    report = bot.get_sticky_comment(pull)
    assert "1 failure needs a look" in report and "known flake" not in report
    assert [attempt for _, attempt, _ in list_recorded_failures(bot)] == [1, 2]


@pytest.mark.parametrize(("flags", "expected_text"), [([], "may not be all"), (["--check=buildkite/shop"], EXCUSED)])
def test_one_job_does_not_explain_a_whole_pipeline_unless_it_says_so(bot, repository, upload, flags, expected_text):
    pull = repository.open_pull_request()
    pull.head.set_status("buildkite/shop", "failure", BUILD_URL)
    upload(pull.head, "nose.log", *flags)
    assert expected_text in bot.get_sticky_comment(pull)


def test_a_job_is_explained_only_once_all_of_its_shards_have_sent(bot, repository, upload):
    pull = repository.open_pull_request()
    pull.head.set_status("ci/circleci: test", "failure", BUILD_URL)
    upload(pull.head, "nose.log", CIRCLE_NODE_INDEX="0", CIRCLE_NODE_TOTAL="2")
    assert "may not be all" in bot.get_sticky_comment(pull)
    upload(pull.head, "pytest-green.log", CIRCLE_NODE_INDEX="1", CIRCLE_NODE_TOTAL="2")
    assert EXCUSED in bot.get_sticky_comment(pull)


def test_pass_is_reverted_by_a_later_upload_of_the_attempt(bot, repository, upload):
    pull = repository.open_pull_request()
    upload(pull.head, "nose.log")
    for log in ("pytest-green.log", "nose.log"):
        upload(pull.head, log, "--attempt=2")
    assert list_recorded_failures(bot) == [("test", 1, False), ("test", 2, False)]


def test_actions_upload_completes_the_job_log(bot, repository, upload):
    pull = repository.open_pull_request()
    run = pull.start_run(["test"])
    upload(pull.head, "pytest.xml", f"--url={repository.html_url}/actions/runs/{run.id}")
    run.finish_attempt(failed={"test": f"##[group]Run make check\n##[endgroup]\n{EXIT_CODE_LINE}"})
    assert "test_softmax" in bot.get_sticky_comment(pull)
    assert {name for name, _, _ in list_recorded_failures(bot)} == {"test"}
    assert "still running" not in bot.get_sticky_comment(pull)


def test_directory_may_contain_other_files(bot, repository, upload, tmp_path):
    shutil.copy(FIXTURE_DIRECTORY / "pytest.xml", tmp_path / "Results.XML")
    (tmp_path / "coverage.xml").write_text('<?xml version="1.0"?><coverage line-rate="0.9"/>')
    (tmp_path / "stderr.txt").touch()
    (tmp_path / "screen.png").write_bytes(b"\x89PNG error: \x00")
    pull = repository.open_pull_request()
    assert upload(pull.head, tmp_path) == f"flakebot: uploaded 1 failure of test at {pull.head.sha[:7]}\n"
    assert EXCUSED in bot.get_sticky_comment(pull)


def test_a_file_that_cannot_be_read_is_named_and_excuses_nothing(bot, repository, upload):
    pull = repository.open_pull_request()
    assert "gone.xml: No such file" in upload(pull.head, "nose.log", "gone.xml")
    assert "may not be all" in bot.get_sticky_comment(pull)


def test_upload_errors_do_not_fail_the_job(bot, repository, upload):
    variables_by_error = {
        "no answer from": {"FLAKEBOT_URL": f"http://127.0.0.1:{get_free_port()}"},
        "FLAKEBOT_URL is not set": {"FLAKEBOT_URL": ""},
        "needs a valid FLAKEBOT_TOKEN": {"FLAKEBOT_TOKEN": "wrong"},
        "give --commit and --job": {"CIRCLECI": ""},
        "is not a full SHA": {"CIRCLE_SHA1": "HEAD"},
    }
    for expected_text, variables in variables_by_error.items():
        assert expected_text in upload(repository.head, "nose.log", **variables)
    assert list_recorded_failures(bot) == []


def test_duplicate_upload_is_ignored(bot, post_upload):
    assert [post_upload().json()["stored"] for _ in range(2)] == [True, False]
    assert list_recorded_failures(bot) == [("test", 1, False)]


def test_a_token_reaches_only_its_own_repository(
    bot, repository, repository_factory, post_upload, create_repository_token
):
    pull = repository.open_pull_request()
    assert (
        post_upload(
            create_repository_token(repository_factory()), commit=pull.head.sha, pull_number=pull.number
        ).status_code
        == 202
    )
    assert bot.list_comments(pull) == []


def test_invalid_upload_is_refused_with_the_cause(bot, post_upload):
    refused = [
        (post_upload("flakebot_wrong"), 401, "FLAKEBOT_TOKEN"),
        (post_upload(commit="abc"), 400, "commit"),
        (post_upload(job="a\x01b"), 400, "job"),
        (post_upload(url="javascript:void(0)"), 400, "url"),
        (post_upload(reading={"failures": [{}] * 1001}), 413, "1000 failures"),
        (post_upload(padding="x" * MAX_UPLOAD_BYTES), 413, "10 MB"),
    ]
    for response, status, expected_text in refused:
        assert response.status_code == status and expected_text in response.json()["error"]
    assert list_recorded_failures(bot) == []


def test_credential_in_an_upload_is_redacted(bot, repository, post_upload):
    pull, secret = repository.open_pull_request(), "ghp_" + "a1B2" * 9
    failure = {"test": "test_a", "error_type": "KeyError", "message": f"{secret}\x00 refused"}
    post_upload(commit=pull.head.sha, reading={"failures": [failure]})
    report = bot.get_sticky_comment(pull)
    assert "KeyError" in report and secret not in report


@pytest.mark.parametrize(("pushed", "filed"), [(True, 1), (False, 0)])
def test_with_no_branch_named_only_a_commit_of_the_default_branch_is_its_evidence(
    bot, repository, post_upload, pushed, filed
):
    commit = repository.push_commit({"a": "1"}, branch="main" if pushed else "side")
    repository.push_commit({"a": "2"})
    post_upload(commit=commit.sha)
    post_upload(commit=commit.sha, attempt=2, reading={"complete": True})
    bot.wait_until_idle()
    assert len(repository.issues[2:]) == filed
