"""Secrets that Actions masks in a log but not in a report artifact."""

from dataclasses import replace

import pytest
import requests
from sqlalchemy import select

from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.repositories import Repository
from bot.db.redaction import RedactionStage
from bot.github.errors import GitHubNotFoundError
from bot.services.context import RepositoryContext
from bot.tasks.types import TaskType
from tests.support.samples import EXIT_CODE_LINE, UPLOAD_TEST, build_pytest_log, push_passing_commits

SECRET = "fake-value-4711"
MASKED_LOG = build_pytest_log((f"{UPLOAD_TEST}[***]", "connect()", "ConnectionError: login as *** was refused"))
UPLOAD_LINE = "Artifact junit has been successfully uploaded! Final size is 200 bytes.\n"
REPORT = f"""<testsuite><testcase classname="tests.test_upload" name="test_resume[{SECRET}]">
<failure message="ConnectionError: login as {SECRET} was refused">def test_resume():
&gt;       connect()
E       ConnectionError: login as {SECRET} was refused

tests/test_upload.py:12: ConnectionError</failure></testcase></testsuite>"""


def fail_with_report(target, log):
    run = target.start_run(["test"])
    run.upload_artifact("junit", {"junit.xml": REPORT})
    run.finish_attempt(failed={"test": log + UPLOAD_LINE})
    return run


def quarantine_flake(bot, repository, log):
    push_passing_commits(repository, 2)
    fail_with_report(repository.push_commit({"a": "1"}), log).rerun_failed_jobs().finish_attempt()
    bot.wait_until_idle()
    pull = repository.open_pull_request()
    fail_with_report(pull, log)
    assert "Quarantined" in bot.send_command(pull, "owner", "/quarantine")
    return pull


def fetch_public_pages(bot, repository):
    base_url, [group_id] = (
        bot.runtime.settings.public_url,
        bot.run_query(lambda session: session.scalars(select(FailureGroup.id)).all()),
    )
    headers = {"Authorization": f"Bearer {bot.github.create_personal_token('owner')}"}
    paths = [
        "",
        "/flakes",
        f"/flakes/{group_id}",
        "/activity",
        *(f"/activity?pull={number}" for number in repository.issues_by_number),
    ]
    urls = [f"{base_url}{prefix}/{repository.full_name}{path}" for prefix in ("", "/api/repos") for path in paths]
    responses = [requests.get(url, headers=headers, timeout=30) for url in urls]
    assert all(response.ok for response in responses if "?" not in response.url)
    return " ".join(response.text for response in responses) + fetch_anonymous_list(bot, repository)


def fetch_anonymous_list(bot, repository):
    url = f"{bot.runtime.settings.public_url}/api/quarantine"
    return requests.get(url, params={"repository": repository.full_name}, timeout=30).text


def get_published_text(repository):
    comments = [comment.body for thread in repository.issues_by_number.values() for comment in thread.comments]
    return " ".join([*comments, *(f"{issue.title} {issue.body}" for issue in repository.issues)])


@pytest.mark.parametrize("is_private", [False, True])
def test_masked_log_text_is_quoted_instead_of_the_report(bot, repository_factory, is_private):
    repository = repository_factory("required-checks: test", private=is_private)
    pull = quarantine_flake(bot, repository, MASKED_LOG)
    assert (
        "login as *** was refused" in bot.get_sticky_comment(pull)
        and "login as *** was refused" in repository.issues[0].body
    )
    assert ("login as ***" in fetch_anonymous_list(bot, repository)) != is_private
    assert SECRET not in fetch_public_pages(bot, repository) + str([request.body for request in repository.requests])


def test_failure_only_in_a_report_is_named_without_its_parameters(bot, repository):
    pull = quarantine_flake(bot, repository, EXIT_CODE_LINE)
    assert "test_resume" in bot.get_sticky_comment(pull)
    assert "/flaky" in bot.send_command(pull, "owner", "/flaky test_resumed")
    assert SECRET not in fetch_public_pages(bot, repository) + str([request.body for request in repository.requests])


@pytest.mark.parametrize("is_log_expired", [False, True])
def test_text_published_before_the_upgrade_is_rewritten(bot, repository, monkeypatch, is_log_expired):
    with monkeypatch.context() as patch:  # Record as schema 0001's code did: with the report's text, as public.
        patch.setattr(
            "bot.ci.artifacts.merge_reports_into_log", lambda _, reports, **options: report_as_public(reports[0])
        )
        pull = quarantine_flake(bot, repository, MASKED_LOG)
    [issue] = repository.issues
    assert all(SECRET in text for text in (bot.get_sticky_comment(pull), issue.title, issue.body))
    pull.close_issue()
    issue.close_issue("owner", "not_planned")
    bot.wait_until_idle()
    if is_log_expired:
        monkeypatch.setattr("bot.github.actions.ActionsApi.download_log", raise_not_found)
    with bot.runtime.session_factory() as session:
        for group in session.scalars(select(FailureGroup)):
            group.example = replace(group.example, private=True)
        for occurrence in session.scalars(select(Occurrence)):
            occurrence.failure = replace(occurrence.failure, private=True)
        context = RepositoryContext(bot.runtime, session, session.get_one(Repository, repository.id))
        with context.transaction():
            context.repository.redaction_stage = RedactionStage.JOB_LOGS
            context.enqueue_task(TaskType.REPOSITORY_MAINTENANCE, "")
    bot.wait_until_idle()
    assert bot.run_query(lambda session: session.get_one(Repository, repository.id).redaction_stage) is None
    assert SECRET not in get_published_text(repository) + fetch_public_pages(bot, repository)
    assert ("login as *** was refused" in issue.body) != is_log_expired
    assert "<details><summary>Output</summary>" in issue.body
    assert ("E       ConnectionError: login as ***" in issue.body) != is_log_expired
    if not is_log_expired:
        fail_with_report(repository.open_pull_request(), MASKED_LOG)
        bot.wait_until_idle()
        [example] = bot.run_query(lambda session: session.scalars(select(FailureGroup.example)).all())
        assert SECRET not in repr(example)


def report_as_public(report):
    return replace(report, failures=tuple(replace(failure, private=False) for failure in report.failures))


def raise_not_found(*_):
    raise GitHubNotFoundError(410, "Gone")
