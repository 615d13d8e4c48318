"""Reference runs: a passing run of a job shows what a failure under `make test` or a script may have skipped.

Workers fetch each log once and store its summary. Decisions read only the database, so a gate costs no API request.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from bot.ci.provider import OutputNotFoundError
from bot.db.engine import Session
from bot.db.models.failures import FailureGroup
from bot.db.models.repositories import Repository
from bot.db.models.runs import Job
from bot.db.queries.quarantines import list_applicable_quarantines
from bot.db.queries.reference_runs import ReferenceScope, iterate_reference_candidates, list_latest_occurrences
from bot.domain.ci import ACTIONS_PROVIDER_NAME
from bot.domain.failure import ParseResult
from bot.history.occurrences import list_persistent_occurrences
from bot.history.recording import reconcile_job_result
from bot.history.visibility import find_public_example
from bot.policy.reference_runs import MissingWork, Work, compare_with_references
from bot.services.context import RepositoryContext
from bot.services.providers import fetch_job_output
from bot.signatures.matching import is_same_failure


def store_work(job: Job, result: ParseResult) -> None:
    """Keep on `job` what later comparisons need of `result`."""
    if job.failed or job.gated:
        job.needs_reference = result.needs_reference
        job.work = result.work if result.needs_reference else ()
    elif result.gated or result.doubted:  # It may lack work, and so may a step that failed under `continue-on-error`.
        job.work = ()
    else:
        job.work = tuple(step for step in result.work if not step.failed)


def compare_job_with_references(session: Session, job: Job) -> MissingWork | None:
    """Return why `job`, which failed or which the gate passed, may not have run everything, or None if it did."""
    if not job.needs_reference:
        return None
    repository = session.get_one(Repository, job.repository_id)
    missing = compare_with_references(job.work or (), iterate_references(session, _build_scope(repository, job)))
    if not missing or not (missing.has_reference or job.failed):  # Without one here, the gate's own comparison stands.
        return None
    return missing if is_work_public(repository, job) else replace(missing, names=())


def iterate_references(session: Session, scope: ReferenceScope) -> Iterator[Work]:
    """Yield the stored work of the candidates in `scope`, best first."""
    return (job.work for job in iterate_reference_candidates(session, scope) if job.work)


def is_work_public(repository: Repository, job: Job) -> bool:
    """Return whether the readers of `repository` may see names from the log of the failed `job` and its references."""
    failures = (occurrence.failure for occurrence in job.occurrences)
    return job.run.provider == ACTIONS_PROVIDER_NAME or all(
        find_public_example(repository, failure) for failure in failures
    )


def fetch_references(context: RepositoryContext, jobs: Iterable[Job]) -> None:
    """Fetch what `compare_job_with_references` lacks for those of `jobs` that failed only with quarantined failures."""
    for job in jobs:
        if job.needs_reference and job.complete and _are_all_failures_quarantined(context, job):
            work = _fetch_work(context, job)
            if job.needs_reference and work:  # The comparison consumes candidates only until one fits.
                compare_with_references(work, _fetch_candidates(context, _build_scope(context.repository, job)))


def prefetch_references(context: RepositoryContext, failure_group: FailureGroup) -> None:
    """Fetch a reference for each job in which the quarantined `failure_group` occurs, before a gate asks for it."""
    repository = context.repository
    for occurrence in list_latest_occurrences(context.session, failure_group.id):
        scope = replace(_build_scope(repository, occurrence.job), pull_number=None, finished_before=None)
        next(_fetch_candidates(context, scope), None)


def _are_all_failures_quarantined(context: RepositoryContext, job: Job) -> bool:
    examples = [
        quarantine.failure_group.example
        for quarantine in list_applicable_quarantines(context.session, job.repository_id, [])
    ]
    failures = [occurrence.failure for occurrence in list_persistent_occurrences(job)]
    return bool(failures) and all(
        any(is_same_failure(example, failure) for example in examples) for failure in failures
    )


def _build_scope(repository: Repository, job: Job) -> ReferenceScope:
    run = job.run
    return ReferenceScope(
        repository.id, job.job_key, run.branch, repository.default_branch, run.pull_number, job.finished_at, job.name
    )


def _fetch_candidates(context: RepositoryContext, scope: ReferenceScope) -> Iterator[Work]:
    return (work for job in iterate_reference_candidates(context.session, scope) if (work := _fetch_work(context, job)))


def _fetch_work(context: RepositoryContext, job: Job) -> Work:
    """Return the work of `job`, and read its output if none is stored.

    A failed job has none if an earlier release recorded it, so its completeness is checked again as well.
    """
    if job.work is None:
        try:
            result, error_message = fetch_job_output(context, job), None
        except OutputNotFoundError as error:
            result, error_message = ParseResult(), str(error)
        with context.transaction(lock=False):
            store_work(job, result)
            if job.failed:
                job.complete = job.complete and reconcile_job_result(job, result).complete
                job.output_error = error_message
    return job.work or ()
