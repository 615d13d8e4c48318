"""Finds the flakes that a pull request introduces, and decides which passed jobs to parse for them."""

from bot import clock
from bot.db.models.failures import Occurrence
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Job
from bot.db.queries.fixes import list_claimed_issues
from bot.domain.ci import Trigger
from bot.history.classifier import Classifier
from bot.messages.check_run import RequiredCheckResult
from bot.messages.markdown import Link
from bot.policy.new_flakes import MAX_PARSED_PASSED_JOBS, find_new_flake_path, may_change_tests
from bot.policy.required_checks import JobEvaluation, RequiredCheckState
from bot.services.commit_status import CommitState
from bot.services.context import RepositoryContext
from bot.services.pull_requests import list_open_pull_requests_at

NEW_FLAKES_CHECK_NAME = "block-new-flakes"


def find_new_flakes(context: RepositoryContext, pull_request: PullRequest, state: CommitState) -> dict[Occurrence, str]:
    """Return the occurrences of new flakes in any attempt of `state`, each with the changed file of its test."""
    classifier, changed_files = Classifier(context.session, clock.now()), pull_request.changed_files
    if not changed_files:
        return {}
    paths = {}
    for occurrence in (occurrence for job in list_attempted_jobs(context, state) for occurrence in job.occurrences):
        if occurrence.recovered:
            verdict = classifier.classify_occurrence(occurrence, changed_files)
            if path := find_new_flake_path(occurrence.failure, verdict, changed_files, is_recovered=True):
                paths[occurrence] = path
    return paths


def list_new_flake_results(
    context: RepositoryContext, state: CommitState, *, is_waiting: bool
) -> list[RequiredCheckResult]:
    """Return the rows that `block-new-flakes` adds to the check: each job with a new flake, or else one for all."""
    jobs = {
        occurrence.job.name: occurrence.job
        for pull_request in list_open_pull_requests_at(context, state.commit)
        for occurrence in find_new_flakes(context, pull_request, state)
    }
    if jobs:
        evaluation = JobEvaluation(RequiredCheckState.NEW_FLAKE)
        return [RequiredCheckResult(Link(job.name, job.url), evaluation) for job in jobs.values()]
    evaluation = JobEvaluation(RequiredCheckState.WAITING if is_waiting else RequiredCheckState.PASSED)
    return [RequiredCheckResult(Link(NEW_FLAKES_CHECK_NAME, ""), evaluation)]


def list_attempted_jobs(context: RepositoryContext, state: CommitState) -> list[Job]:
    """Return every attempt of the jobs of `state`, so that a passing re-run hides nothing."""
    return [job for run in state.runs for job in run.jobs if not context.settings.is_check_ignored(job.name)]


def may_show_stability_evidence(context: RepositoryContext, job: Job) -> bool:
    """Return whether the log of the passed `job` may show an in-job retry of a changed test, or a stress result."""
    run = job.run
    if run.on_base or run.trigger == Trigger.MERGE_QUEUE:
        return False
    earlier_count = sum(other.attempt == job.attempt and other.id < job.id for other in run.jobs)
    if earlier_count >= MAX_PARSED_PASSED_JOBS and "stress" not in job.name.lower():
        return False
    return any(
        pull_request.inspected_commit != run.commit
        or may_change_tests(pull_request.changed_files)
        or list_claimed_issues(context.session, pull_request)
        for pull_request in list_open_pull_requests_at(context, run.commit)
    )
