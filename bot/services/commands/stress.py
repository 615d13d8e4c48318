"""The `/stress` command."""

from bot.ci.provider import RerunScope
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Job, StressSeries
from bot.db.queries.fixes import list_claimed_issues, list_latest_issue_occurrences
from bot.db.queries.stress_series import find_active_series
from bot.domain.commands import CommandError, CommandRequest
from bot.messages.markdown import Link
from bot.messages.replies import render_reply
from bot.messages.stability import render_stress_refusal
from bot.policy.stress_series import MAX_STRESS_RUN_COUNT, StressArguments, match_job_names, parse_stress_arguments
from bot.services.commit_status import load_commit_state
from bot.services.context import RepositoryContext
from bot.services.ingestion.builds.sync import sync_external_ci
from bot.services.ingestion.runs import sync_commit_runs
from bot.services.pull_requests import fetch_pull_request
from bot.services.rerun_safety import find_never_retried_name
from bot.tasks.types import TaskType


def handle_stress_command(context: RepositoryContext, request: CommandRequest) -> str:
    """Start a series of re-runs of one job. The series writes its own reply, so this returns no text."""
    pull_request = fetch_pull_request(context, request.number) if request.on_pull else None
    if not pull_request or not pull_request.open:
        raise CommandError(render_stress_refusal("not_a_pull"))
    sync_commit_runs(context, pull_request.head_commit)
    sync_external_ci(context, pull_request.head_commit)
    context.session.expire_all()
    jobs = [job for job in load_commit_state(context, pull_request.head_commit).jobs if job.conclusion != "skipped"]
    arguments = parse_stress_arguments(request.command.argument, [job.name for job in jobs])
    if not 1 <= arguments.run_count <= MAX_STRESS_RUN_COUNT:
        raise CommandError(render_stress_refusal("bad_count", max_count=MAX_STRESS_RUN_COUNT))
    job = _select_job(context, pull_request, jobs, arguments)
    _validate_rerun(context, job)
    with context.final_transaction():
        _start_series(context, request, job, arguments.run_count)
    return ""


def _select_job(
    context: RepositoryContext, pull_request: PullRequest, jobs: list[Job], arguments: StressArguments
) -> Job:
    """Return the named job. The default is that of the flake to be fixed, the only failed job, or the only job."""
    if arguments.job_name:
        names = match_job_names(arguments.job_name, [job.name for job in jobs])
        keys = match_job_names(arguments.job_name, [_qualify_name(job) for job in jobs])
        candidates = [job for job in jobs if job.name in names] or [job for job in jobs if _qualify_name(job) in keys]
    else:
        candidates = _list_flake_jobs(context, pull_request, jobs) or [job for job in jobs if job.failed] or jobs
    if len(set(map(_qualify_name, candidates))) == 1:
        return candidates[0]
    choices = candidates or jobs
    is_ambiguous = len({job.name for job in choices}) < len(set(map(_qualify_name, choices)))
    names = list(dict.fromkeys(_qualify_name(job) if is_ambiguous else job.name for job in choices))
    raise CommandError(render_stress_refusal("choose_job", job_names=names, run_count=arguments.run_count))


def _qualify_name(job: Job) -> str:
    return f"{job.run.workflow} ({job.run.event}) / {job.name}"


def _list_flake_jobs(context: RepositoryContext, pull_request: PullRequest, jobs: list[Job]) -> list[Job]:
    """Return those of `jobs` in which a flake that `pull_request` claims to fix occurred last."""
    failed_jobs = {
        (occurrence.job.job_key, occurrence.job.name)
        for issue in list_claimed_issues(context.session, pull_request)
        for occurrence in list_latest_issue_occurrences(context.session, issue, 1)
    }
    return [job for job in jobs if (job.job_key, job.name) in failed_jobs]


def _validate_rerun(context: RepositoryContext, job: Job) -> None:
    run = job.run
    if context.get_provider(run).rerun_scope == RerunScope.NONE:
        raise CommandError(render_reply("beyond_reach", runs=[Link(run.workflow, run.url)]))
    if name := find_never_retried_name(context, run, [job]):
        raise CommandError(render_stress_refusal("forbidden", job_name=job.name, forbidden_name=name))


def _start_series(context: RepositoryContext, request: CommandRequest, job: Job, run_count: int) -> None:
    if active_series := find_active_series(context.session, context.repository.id, request.number):
        raise CommandError(render_stress_refusal("in_progress", job_name=active_series.job_name))
    series = StressSeries(
        run_id=job.run_id,
        pull_number=request.number,
        job_name=job.name,
        run_count=run_count,
        first_attempt=job.run.attempt + 1,
        last_attempt=job.run.attempt,
        command_id=request.comment_id,
    )
    context.session.add(series)
    context.session.flush()
    context.enqueue_task(TaskType.STRESS, series.id)
    action = f"asked for {run_count} stress runs of {job.name}"
    context.record_activity(action, actor=request.user, pull_number=request.number)
