"""Helpers for the scenarios about flake issues."""

from sqlalchemy import delete, select

from bot.db.models.failures import FailureGroup
from bot.db.models.issues import Issue
from bot.db.models.repositories import Repository
from bot.messages.flake_issue import render_issue_block
from bot.services.context import RepositoryContext
from bot.services.issues.content import load_issue_content
from tests.support.samples import TIMEOUT_FAILURE, UPLOAD_TEST, build_pytest_log, push_passing_commits

ISSUE_TITLE = f"Flaky: {UPLOAD_TEST}"
CREATE_ISSUE_ROUTE = r"POST .*/issues$"


def build_issue_body(*failures):
    return f"Seen on main:\n\n```\n{build_pytest_log(*failures or [TIMEOUT_FAILURE])}```\n"


def build_unique_timeout(name):
    """Return a failure whose test and root cause are unique to `name`."""
    return (f"tests/test_cart.py::test_{name}", f"wait_for_{name}()", f"TimeoutError: no {name} yet")


def push_flaky_commit(repository, *failures):
    commit = repository.push_commit({"NOTES.md": str(len(repository.commits))})
    commit.run_workflow(
        failed={"test": build_pytest_log(*failures or [TIMEOUT_FAILURE])}
    ).rerun_failed_jobs().finish_attempt()


def create_bot_issue(bot, repository):
    bot.wait_until_idle()
    push_flaky_commit(repository)
    bot.wait_until_idle()
    [issue] = repository.issues
    return issue


def add_pass_streak(bot, repository, advance_clock, *, run_count, days):
    advance_clock(minutes=1)
    push_passing_commits(repository, run_count)
    advance_clock_and_wait(bot, advance_clock, days=days)


def advance_clock_and_wait(bot, advance_clock, **duration):
    bot.wait_until_idle()
    advance_clock(**duration)
    bot.wait_until_idle()


def delete_stored_repositories(bot):
    with bot.runtime.session_factory.begin() as session:
        session.execute(delete(Repository))


def get_declared_flakes(bot, repository):
    """Return the error type of each declared flake, mapped to the login that declared it."""
    bot.wait_until_idle()
    groups = select(FailureGroup).filter_by(repository_id=repository.id).where(FailureGroup.declared_by.is_not(None))
    return {
        group.example.error_type: group.declared_by
        for group in bot.run_query(lambda session: session.scalars(groups).all())
    }


def render_current_issue_block(bot, issue):
    def render_block(session):
        row = session.scalar(select(Issue).filter_by(repository_id=issue.repo.id, number=issue.number))
        context = RepositoryContext(bot.runtime, session, session.get(Repository, issue.repo.id))
        return render_issue_block(load_issue_content(context, row))

    return bot.run_query(render_block)


def fail_pull_request_and_get_comment(bot, repository, failure=TIMEOUT_FAILURE):
    bot.wait_until_idle()
    pull = repository.open_pull_request(author="maintainer")
    pull.run_workflow(failed={"test": build_pytest_log(failure)})
    return bot.get_sticky_comment(pull)


def list_issue_write_requests(repository):
    return [request for request in repository.requests if request.method != "GET" and "/issues" in request.path]
