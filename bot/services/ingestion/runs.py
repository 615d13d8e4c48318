"""Updates stored runs from events, which may be duplicated, late, out of order or lost."""

from datetime import timedelta

from bot import clock
from bot.ci.actions import ActionsProvider, build_run_info
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Run
from bot.db.queries.jobs import count_unparsed_run_jobs
from bot.db.queries.runs import find_run_by_external_id
from bot.domain.ci import ACTIONS_PROVIDER_NAME, JobInfo, RunInfo, Trigger
from bot.github.errors import GitHubNotFoundError
from bot.history.recovery import mark_recovered_occurrences
from bot.history.reruns import mark_replaced_jobs
from bot.policy.base_branches import is_base_branch
from bot.services.context import RepositoryContext
from bot.services.ingestion.derived import is_aggregate_failure
from bot.services.ingestion.jobs import enqueue_run_updates, store_jobs
from bot.services.ingestion.run_outputs import process_run_outputs
from bot.services.pull_requests import link_run_to_pull_request, resolve_run_pull_request
from bot.tasks.types import TaskType

RUN_POLL_INTERVAL = timedelta(minutes=30)  # Between API polls for a run without a `completed` event.
MAX_RUN_DURATION = timedelta(days=35)


def find_run(context: RepositoryContext, provider: str, external_id: str) -> Run | None:
    return find_run_by_external_id(context.session, context.repository.id, provider, external_id)


def upsert_run(context: RepositoryContext, run_info: RunInfo) -> Run:
    """Create the run that `run_info` describes, or advance the stored one."""
    on_base = is_base_branch_run(context, run_info)
    pull_request = None
    if (
        not on_base
        and run_info.trigger != Trigger.OTHER
        and not find_run(context, run_info.provider, run_info.external_id)
    ):
        pull_request = resolve_run_pull_request(context, run_info)
    with context.transaction():
        if run := find_run(context, run_info.provider, run_info.external_id):  # Another event may have created it.
            advance_run(context, run, run_info.attempt, run_info.conclusion)
        else:
            run = _create_run(context, run_info, on_base, pull_request)
            _enqueue_run_tasks(context, run)
    return run


def advance_run(context: RepositoryContext, run: Run, attempt: int, conclusion: str | None) -> None:
    """Set the attempt and conclusion of `run`, unless its state is already as late. The caller holds the lock."""
    is_approved = run.is_awaiting_approval and attempt == run.attempt and conclusion != run.conclusion
    if is_approved:  # The attempt's jobs were listed before it had any.
        run.synced_attempt_count = min(run.synced_attempt_count, attempt - 1)
    if is_approved or (attempt, bool(conclusion)) > (run.attempt, bool(run.conclusion)):
        run.attempt, run.conclusion = attempt, conclusion
        _enqueue_run_tasks(context, run)


def sync_run(context: RepositoryContext, run: Run) -> None:
    """Poll `run` until it has a conclusion, then fetch its jobs, in case their events were lost, and their output."""
    try:
        if run.conclusion is None and run.provider == ACTIONS_PROVIDER_NAME:
            upsert_run(context, ActionsProvider(context.github).fetch_run(run.external_id))
        if run.conclusion is None and clock.now() - run.created_at < MAX_RUN_DURATION:
            context.enqueue_task(TaskType.RUN, run.id, clock.now() + RUN_POLL_INTERVAL)
        elif not run.is_finalized:
            sync_run_jobs(context, run)
        if run.provider == ACTIONS_PROVIDER_NAME:
            process_run_outputs(context, run)
    except GitHubNotFoundError:
        with context.final_transaction():
            enqueue_run_updates(context, run)
            context.session.delete(run)


def sync_commit_runs(context: RepositoryContext, commit: str) -> None:
    """Fetch and store all Actions runs of `commit` with their jobs. Some may predate the installation."""
    payloads = context.github.actions.fetch_commit_runs(commit)
    for run in [upsert_run(context, build_run_info(payload)) for payload in payloads]:
        if run.conclusion and run.trigger != Trigger.OTHER:
            sync_run_jobs(context, run)


def sync_run_jobs(context: RepositoryContext, run: Run) -> None:
    """Fetch and store the jobs of each unsynchronized attempt. An external build's jobs are stored with the build."""
    last_attempt = run.attempt
    if run.synced_attempt_count >= last_attempt:
        return
    jobs, carried_over_by_attempt = [], {}
    if run.provider == ACTIONS_PROVIDER_NAME:
        for attempt in range(run.synced_attempt_count + 1, last_attempt + 1):
            executed, carried_over = ActionsProvider(context.github).fetch_jobs(run.external_id, attempt)
            jobs += executed
            carried_over_by_attempt[attempt] = carried_over
    with context.transaction():
        store_jobs(context, run, jobs)
        for attempt, carried_over in carried_over_by_attempt.items():
            if attempt > run.synced_attempt_count:  # Another task may have stored it meanwhile.
                _record_replacements(context, run, attempt, carried_over)
        run.synced_attempt_count = max(run.synced_attempt_count, last_attempt)
        for job in run.jobs:
            if not job.recorded and is_aggregate_failure(context, job):
                context.enqueue_task(TaskType.JOB, job.id)
        enqueue_run_updates(context, run)


def is_base_branch_run(context: RepositoryContext, run_info: RunInfo) -> bool:
    branch, project_name = run_info.branch, context.repository.full_name.partition("/")[2]
    is_base = branch == context.repository.default_branch or is_base_branch(
        branch, context.settings.base_branches, project_name
    )
    return run_info.trigger == Trigger.PUSH and is_base


def _record_replacements(context: RepositoryContext, run: Run, attempt: int, carried_over: list[JobInfo]) -> None:
    """Store which jobs with a shared name `attempt` re-ran, and which of their failures have therefore recovered."""
    for job in mark_replaced_jobs(run, attempt, carried_over):
        for failure_group_id in mark_recovered_occurrences(context.session, job):
            context.enqueue_task(TaskType.FAILURE_GROUP, failure_group_id)


def _create_run(context: RepositoryContext, run_info: RunInfo, on_base: bool, pull_request: PullRequest | None) -> Run:
    run = Run(
        repository_id=context.repository.id,
        provider=run_info.provider,
        external_id=run_info.external_id,
        workflow=run_info.workflow,
        event=run_info.event,
        trigger=run_info.trigger,
        commit=run_info.commit,
        tested_revision=run_info.tested_revision,
        tree_id=run_info.tree_id,
        branch=run_info.branch,
        on_base=on_base,
        base_commit=run_info.base_commit,
        author=run_info.author,
        fork=run_info.trigger != Trigger.PUSH and run_info.head_repository_id != context.repository.id,
        attempt=run_info.attempt,
        conclusion=run_info.conclusion,
        url=run_info.url,
        created_at=run_info.created_at,
    )
    if pull_request:
        link_run_to_pull_request(pull_request, run)
    context.session.add(run)
    context.session.flush()
    return run


def _enqueue_run_tasks(context: RepositoryContext, run: Run) -> None:
    if run.trigger == Trigger.OTHER:
        return
    if not run.is_finalized:
        context.enqueue_task(TaskType.RUN, run.id, None if run.conclusion else clock.now() + RUN_POLL_INTERVAL)
    elif count_unparsed_run_jobs(context.session, run.id):  # As a bulk task, it follows its last jobs' events.
        context.enqueue_task(TaskType.RUN, run.id, is_bulk=True)
    enqueue_run_updates(context, run)
