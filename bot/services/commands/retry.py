"""The `/retry` command."""

from difflib import get_close_matches

from bot.ci.provider import RerunScope
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Run
from bot.db.queries.retries import count_retry_commands
from bot.db.queries.runs import list_commit_runs
from bot.domain.ci import UNSUCCESSFUL_CONCLUSIONS
from bot.domain.commands import CommandError, CommandRequest
from bot.messages.markdown import Link
from bot.messages.replies import render_reply
from bot.parsing.commands import split_name
from bot.services.commit_status import CommitState, load_commit_state, load_pull_request_state
from bot.services.context import RepositoryContext
from bot.services.ingestion.builds.sync import sync_external_ci
from bot.services.ingestion.runs import sync_commit_runs
from bot.services.pull_requests import fetch_pull_request
from bot.services.retries import RetryTarget, request_retry
from bot.tasks.types import TaskType


def handle_retry_command(context: RepositoryContext, request: CommandRequest) -> str:
    """Request a re-run of the failed jobs. Return a reply that lists the runs that the bot cannot re-run, if any."""
    pull_request = fetch_pull_request(context, request.number) if request.on_pull else None
    if not pull_request or not pull_request.open:
        raise CommandError(render_reply("not_a_pull"))
    has_write_permission = context.github.has_write_permission(request.user)
    acts_as_author = request.user == pull_request.author or context.settings.is_bot_trusted(request.user)
    if not has_write_permission and not acts_as_author:
        raise CommandError(render_reply("not_the_author"))
    sync_commit_runs(context, pull_request.head_commit)
    sync_external_ci(context, pull_request.head_commit)
    with context.final_transaction():
        targets = _select_targets(load_commit_state(context, pull_request.head_commit), request.command.argument)
        if has_write_permission and not any(job for _, job in targets):
            if dispatched_runs := _list_failed_dispatched_runs(context, pull_request):
                targets = [(run, None) for run, _ in targets if run.conclusion or run.failed_jobs]
            for run in dispatched_runs:
                run.pull_number = pull_request.number  # A refusal is reported there.
                targets.append((run, None))
        if not targets:
            in_queue = load_pull_request_state(context, pull_request).commit != pull_request.head_commit
            raise CommandError(
                render_reply("dead_merge_group" if in_queue else "nothing_failed", commit=pull_request.head_commit)
            )
        command_count = count_retry_commands(
            context.session, context.repository.id, pull_request.head_commit, request.user
        )
        if not has_write_permission and command_count >= context.settings.retry.author_limit:
            raise CommandError(render_reply("limit_reached", limit=context.settings.retry.author_limit))
        return _request_supported_retries(context, request, targets)


def _select_targets(state: CommitState, argument: str) -> list[RetryTarget]:
    """Return the job that `argument` names, else the failed runs, else the runs in progress."""
    if named_targets := _find_named_targets(state, argument):
        return named_targets
    failing_run_ids = {job.run_id for job in state.failed_jobs if job.attempt == job.run.attempt}
    failed_runs = [run for run in state.runs if run.conclusion in UNSUCCESSFUL_CONCLUSIONS or run.id in failing_run_ids]
    return [(run, None) for run in failed_runs or [run for run in state.runs if not run.conclusion]]


def _list_failed_dispatched_runs(context: RepositoryContext, pull_request: PullRequest) -> list[Run]:
    """List each workflow's latest dispatched run on the branch and head of `pull_request`, if it failed.

    Such a run has the repository's secrets, so one of another branch at the same commit is not the pull request's.
    """
    if pull_request.head_repository_id != context.repository.id:
        return []
    latest_runs = {
        run.workflow: run
        for run in list_commit_runs(context.session, context.repository.id, pull_request.head_commit)
        if (run.event, run.branch) == ("workflow_dispatch", pull_request.head_branch)
    }
    return [run for run in latest_runs.values() if run.conclusion in UNSUCCESSFUL_CONCLUSIONS]


def _find_named_targets(state: CommitState, argument: str) -> list[RetryTarget]:
    """Return the failed job that `argument` names. Text unlike any job name, as in "/retry please", names none."""
    quoted_name, _, is_quoted = split_name(argument)
    name = (quoted_name if is_quoted else argument).lower()
    failed_jobs = {job.name.lower(): job for job in state.jobs if job.conclusion in UNSUCCESSFUL_CONCLUSIONS}
    if not name or not failed_jobs:
        return []
    if name in failed_jobs:
        return [(failed_jobs[name].run, failed_jobs[name])]
    if len(partial_matches := [job for key, job in failed_jobs.items() if name in key]) == 1:
        return [(partial_matches[0].run, partial_matches[0])]
    if partial_matches or is_quoted or get_close_matches(name, [job.name.lower() for job in state.jobs], 1):
        suggestions = (
            partial_matches
            or [failed_jobs[key] for key in get_close_matches(name, failed_jobs, 1)]
            or failed_jobs.values()
        )
        raise CommandError(render_reply("no_such_job", name=name, jobs=[job.name for job in suggestions]))
    return []


def _request_supported_retries(context: RepositoryContext, request: CommandRequest, targets: list[RetryTarget]) -> str:
    unsupported_runs = [run for run, _ in targets if context.get_provider(run).rerun_scope == RerunScope.NONE]
    refusal = (
        render_reply("beyond_reach", runs=[Link(run.workflow, run.url) for run in unsupported_runs])
        if unsupported_runs
        else ""
    )
    if len(unsupported_runs) == len(targets):
        raise CommandError(refusal)
    supported_targets = [(run, job) for run, job in targets if run not in unsupported_runs]
    request_retry(context, supported_targets, requested_by=request.user, command_id=request.comment_id)
    for run, _ in supported_targets:  # An earlier request for the same attempt may be waiting for a backoff.
        context.enqueue_task(TaskType.RETRY, run.id)
    context.record_activity(
        "asked for a re-run", request.command.argument, actor=request.user, pull_number=request.number
    )
    return refusal
