"""Loads the inputs of the required-check policy for the jobs of one commit."""

from datetime import datetime, timedelta

from bot import clock
from bot.db.models.pull_requests import PublishedCheck
from bot.db.models.runs import Job, Run
from bot.messages.check_run import RequiredCheckResult
from bot.messages.markdown import Link
from bot.policy.job_names import has_wildcard, may_expand_to
from bot.policy.required_checks import (
    JobEvaluation,
    RequiredCheckState,
    evaluate_aggregate_job,
    evaluate_failed_job,
    evaluate_gated_job,
    evaluate_job_without_failures,
)
from bot.services.commit_status import CommitState
from bot.services.confirmations import is_confirming, restore_waived_jobs
from bot.services.context import RepositoryContext
from bot.services.missing_jobs import (
    has_failed_to_start,
    has_invalid_matrix,
    lacks_defined_job,
    may_report_job,
    stands_for_match,
)
from bot.services.pull_requests import list_open_pull_requests_at
from bot.services.skipped_work import (
    is_aggregate_result,
    is_skipped_regardless,
    list_needed_jobs,
    list_steps_skipped_by_failure,
)
from bot.services.waivers import WaiverEvaluator
from bot.services.workflows import sync_run_definition
from config.repository.settings import matches_any_wildcard

RUN_CREATION_DELAY = timedelta(minutes=1)  # GitHub creates the runs of an event well within this time.

_PASSED = JobEvaluation(RequiredCheckState.PASSED)
_WAITING = JobEvaluation(RequiredCheckState.WAITING)
_UNFINISHED = JobEvaluation(RequiredCheckState.UNFINISHED)


def list_requirements(
    context: RepositoryContext, state: CommitState, evaluator: WaiverEvaluator
) -> list[RequiredCheckResult]:
    """Return the result of each job that the check covers, and a pending one for each incomplete pattern."""
    state, results = restore_waived_jobs(context, state), []
    for pattern in context.settings.check_patterns:
        matches = _evaluate_pattern(context, state, evaluator, pattern)
        if not matches and pattern not in context.settings.required_checks:
            results += _evaluate_absent_pattern(context, state, pattern)
        else:
            results += matches or [RequiredCheckResult(Link(pattern, ""), _WAITING)]
    return list(dict.fromkeys(results + _evaluate_gated_needs(context, state, evaluator)))


def sync_required_definitions(context: RepositoryContext, state: CommitState) -> None:
    """Fetch the workflow files that show whether a run has further required jobs, or one that needs a gated job.

    They matter only once every required name has appeared, and a wildcard waits for a pending run in any case.
    """
    settings, job_names = context.settings, {job.name for job in state.jobs}
    names = job_names | {run.workflow for run in state.runs}
    if not any(matches_any_wildcard(name, settings.check_patterns) for name in job_names) or not all(
        any(matches_any_wildcard(name, (pattern,)) for name in names) for pattern in settings.required_checks
    ):
        return
    waits_for_all_runs = any(map(has_wildcard, settings.required_checks))
    gated_runs = {job.run for job in state.jobs if job.gated and not is_job_listed(context, job)}
    for run in state.runs:
        may_lack_jobs = run.conclusion not in ("success", "skipped") and (run.conclusion or not waits_for_all_runs)
        if may_lack_jobs or run in gated_runs:
            sync_run_definition(context, run)


def find_run_creation_deadline(context: RepositoryContext, state: CommitState) -> datetime | None:
    """Return the future time until which a `required-if-run` workflow may still start on the commit, if any."""
    if not context.settings.required_if_run:
        return None
    check = context.session.get(PublishedCheck, (context.repository.id, state.commit))
    if check and check.completed:  # A later edit of the pull request does not make the check pending again.
        return None
    event_times = [pull_request.updated_at for pull_request in list_open_pull_requests_at(context, state.commit)]
    event_times = event_times or [run.created_at for run in state.runs]
    deadline = max(event_times) + RUN_CREATION_DELAY if event_times else None
    return deadline if deadline and deadline > clock.now() else None


def is_job_waived(context: RepositoryContext, job: Job, evaluator: WaiverEvaluator) -> bool:
    return _evaluate_job(context, job, evaluator).state == RequiredCheckState.QUARANTINED


def is_job_required(context: RepositoryContext, job: Job) -> bool:
    """Return whether the check covers `job`, by its own name or through an aggregate job that needs it."""
    if is_job_listed(context, job):
        return True
    aggregates = (
        other for other in job.run.latest_jobs if is_job_listed(context, other) and is_aggregate_result(context, other)
    )
    return any(list_needed_jobs(context, aggregate, [job]) for aggregate in aggregates)


def is_job_listed(context: RepositoryContext, job: Job) -> bool:
    return any(matches_any_wildcard(name, context.settings.check_patterns) for name in (job.name, job.run.workflow))


def _evaluate_pattern(
    context: RepositoryContext, state: CommitState, evaluator: WaiverEvaluator, pattern: str
) -> list[RequiredCheckResult]:
    """Evaluate the jobs whose name, or whose workflow's name, matches `pattern`."""
    matching_runs = [run for run in state.runs if matches_any_wildcard(run.workflow, (pattern,))]
    results = [
        RequiredCheckResult(Link(job.name, job.url), _evaluate_job(context, job, evaluator))
        for job in state.jobs
        if job.run in matching_runs or matches_any_wildcard(job.name, (pattern,))
    ]
    results += [
        RequiredCheckResult(Link(run.workflow, run.url), _UNFINISHED)
        for run in matching_runs
        if has_failed_to_start(context, run)
    ]
    names = {job.name for job in state.jobs if matches_any_wildcard(job.name, (pattern,))}
    if names:
        results += _evaluate_prevented_matches(context, state, evaluator, pattern)
    if any(
        has_wildcard(pattern) or run in matching_runs or any(may_report_job(context, run, name) for name in names)
        for run in state.runs
        if _is_run_pending(context, run)
    ):
        results.append(RequiredCheckResult(Link(pattern, ""), _WAITING))
    return results


def _evaluate_prevented_matches(
    context: RepositoryContext, state: CommitState, evaluator: WaiverEvaluator, pattern: str
) -> list[RequiredCheckResult]:
    """Evaluate the runs and the unexpanded jobs that would have added matches of `pattern` if they had started."""
    results = [
        RequiredCheckResult(Link(run.workflow, run.url), _UNFINISHED)
        for run in state.runs
        if has_failed_to_start(context, run) and lacks_defined_job(context, run, pattern)
    ]
    return results + [
        RequiredCheckResult(Link(job.name, job.url), evaluation)
        for job in state.jobs
        if job.conclusion in ("skipped", "cancelled") and job.run.conclusion not in ("success", "skipped")
        if stands_for_match(context, job, pattern) and (evaluation := _evaluate_job(context, job, evaluator)) != _PASSED
    ]


def _evaluate_gated_needs(
    context: RepositoryContext, state: CommitState, evaluator: WaiverEvaluator
) -> list[RequiredCheckResult]:
    """Evaluate the unlisted jobs that the gate passed, or may have, and that a listed job needs.

    The listed job, such as an aggregate one, saw only their pass and so cannot repeat an objection.
    """
    has_gate, results = bool(context.repository.gate_seen_at), []
    gated_jobs = [
        job for job in state.jobs if job.conclusion == "success" and (job.gated or (has_gate and not job.recorded))
    ]
    listed_jobs = dict.fromkeys(job for job in state.jobs if gated_jobs and is_job_listed(context, job))
    for job in (job for job in gated_jobs if job not in listed_jobs):
        if any(other.run is job.run and list_needed_jobs(context, other, [job]) for other in listed_jobs):
            results.append(RequiredCheckResult(Link(job.name, job.url), _evaluate_job(context, job, evaluator)))
    return results


def _evaluate_absent_pattern(context: RepositoryContext, state: CommitState, pattern: str) -> list[RequiredCheckResult]:
    """Evaluate a `required-if-run` pattern that matches nothing. It passes unless a match may come or was prevented."""
    runs = [] if pattern.lower().endswith((".yml", ".yaml")) else state.runs
    if find_run_creation_deadline(context, state) or any(_is_run_pending(context, run) for run in runs):
        return [RequiredCheckResult(Link(pattern, ""), _WAITING)]
    results = [
        RequiredCheckResult(Link(run.workflow, run.url), _UNFINISHED)
        for run in runs
        if has_failed_to_start(context, run)
    ]
    results += [
        RequiredCheckResult(Link(job.name, job.url), evaluation)
        for run in runs
        for job in run.latest_jobs
        if job.conclusion in ("skipped", "cancelled") and may_expand_to(job.name, pattern)
        if (evaluation := _evaluate_unfailed_job(context, job)).is_blocking
    ]
    return results or [RequiredCheckResult(Link(pattern, ""), JobEvaluation(RequiredCheckState.NOT_RUN))]


def _is_run_pending(context: RepositoryContext, run: Run) -> bool:
    return run.is_awaiting_approval or (not run.is_finalized and not is_confirming(context, run))


def _evaluate_job(context: RepositoryContext, job: Job, evaluator: WaiverEvaluator) -> JobEvaluation:
    """Return the state of `job`, which is `WAITING` while a re-run may replace its result.

    A confirmation is the exception: a job that passed or was waived stays so until its new result is known.
    """
    if not job.recorded:
        return _WAITING
    run, evaluation = job.run, _evaluate_recorded_job(context, job, evaluator)
    if run.is_finalized or (job.attempt == run.attempt and job.conclusion != "skipped"):
        return evaluation
    return evaluation if not evaluation.is_blocking and is_confirming(context, run) else _WAITING


def _evaluate_recorded_job(context: RepositoryContext, job: Job, evaluator: WaiverEvaluator) -> JobEvaluation:
    if not is_aggregate_result(context, job):
        return _evaluate_own_result(context, job, evaluator)
    run = job.run
    if _is_run_pending(context, run):  # The event of a job that it needs may be missing.
        return _WAITING
    run_jobs = restore_waived_jobs(context, CommitState(run.commit, [run], run.latest_jobs)).jobs
    needs = [
        _evaluate_own_result(context, need, evaluator) if need.recorded else _WAITING
        for need in list_needed_jobs(context, job, run_jobs)
    ]
    if has_invalid_matrix(context, run, job):
        needs.append(_UNFINISHED)
    return evaluate_aggregate_job(needs, list_steps_skipped_by_failure(context, job))


def _evaluate_own_result(context: RepositoryContext, job: Job, evaluator: WaiverEvaluator) -> JobEvaluation:
    """Evaluate `job` without the jobs that it needs."""
    if is_aggregate_result(context, job):
        return evaluate_aggregate_job([_PASSED], list_steps_skipped_by_failure(context, job))
    if job.failed:
        return evaluate_failed_job(
            evaluator.decide_job(job),
            is_complete=job.complete and not job.output_error,
            skipped_steps=list_steps_skipped_by_failure(context, job),
        )
    if job.gated:
        return evaluate_gated_job(evaluator.decide_job(job), job.conclusion)
    return _evaluate_unfailed_job(context, job)


def _evaluate_unfailed_job(context: RepositoryContext, job: Job) -> JobEvaluation:
    evaluation = evaluate_job_without_failures(job.conclusion, job.run.conclusion)
    is_skipped = evaluation.state == RequiredCheckState.SKIPPED
    return _PASSED if is_skipped and is_skipped_regardless(context, job, job.run.latest_jobs) else evaluation
