"""Loads the inputs of the retry policy for recorded jobs. Every statement reads a bounded range of an index."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache

from sqlalchemy import bindparam, exists, func, select
from sqlalchemy.orm import Session, aliased

from bot.classification.evidence import EXTENDED_HISTORY_WINDOW, ClassificationInput, FailureHistory
from bot.classification.rules import classify_unsigned_failure
from bot.classification.transience import UNREPORTED_ERROR_TYPE, FirstFailure, JobRecord, is_programming_error
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.runs import DailyRunCount, Job, Run
from bot.db.statements import query_rows
from bot.domain.ci import FAILED_CONCLUSIONS
from bot.domain.failure import Failure
from bot.history.classifier import Classifier, build_occurrence_evidence
from bot.history.occurrences import MAX_HISTORY_JOBS, list_persistent_occurrences
from bot.policy.job_retry import RetryAdvice, RetryInput, advise_job_retry

MAX_TEST_OCCURRENCES = 20

_IS_OTHER_CHANGE = (Run.commit != bindparam("commit")) & (func.coalesce(Run.pull_number, 0) != bindparam("pull"))
_IS_TRANSIENT = Occurrence.recovered | Occurrence.is_absent_in_next_run
_EARLIER = aliased(Occurrence)
_IS_FIRST = ~exists().where(
    _EARLIER.failure_group_id == Occurrence.failure_group_id, _EARLIER.occurred_at < Occurrence.occurred_at
).correlate(Occurrence)
_FAILED_JOBS = (
    select(Job.id, Job.finished_at, Run.on_base)
    .join(Run)
    .where(
        Job.repository_id == bindparam("repository"),
        Job.conclusion.in_(FAILED_CONCLUSIONS),
        Job.job_key == bindparam("job_key"),
    )
    .where(Job.finished_at >= bindparam("since"), _IS_OTHER_CHANGE)
    .order_by(Job.finished_at.desc())
    .limit(MAX_HISTORY_JOBS)
)
_FIRST_OCCURRENCE_IDS = (
    select(func.min(Occurrence.id))
    .where(Occurrence.job_id.in_(bindparam("job_ids")), _IS_FIRST)
    .group_by(Occurrence.job_id)
    .correlate(None)
)
_FIRST_OCCURRENCES = select(Occurrence.job_id, Occurrence.failure, _IS_TRANSIENT).where(
    Occurrence.id.in_(_FIRST_OCCURRENCE_IDS)
)
_RUN_COUNTS = (
    select(DailyRunCount.base_branch, func.sum(DailyRunCount.run_count))
    .where(DailyRunCount.repository_id == bindparam("repository"), DailyRunCount.job_key == bindparam("job_key"))
    .where(DailyRunCount.day >= bindparam("since"))
    .group_by(DailyRunCount.base_branch)
)
_TRANSIENT_TEST_OCCURRENCES = (
    select(Run.pull_number, Run.commit, Occurrence.failure)
    .join_from(FailureGroup, Occurrence)
    .join(Job)
    .join(Run)
    .where(FailureGroup.repository_id == bindparam("repository"), FailureGroup.test_key == bindparam("test_key"))
    .where(Occurrence.occurred_at >= bindparam("since"), FailureGroup.withdrawn_at.is_(None))
    .where(_IS_TRANSIENT, _IS_OTHER_CHANGE)
    .order_by(Occurrence.occurred_at.desc())
    .limit(MAX_TEST_OCCURRENCES)
)


class RetryAdvisor:
    """Applies the retry policy as of `now`, and caches the record of each job."""

    def __init__(self, session: Session, classifier: Classifier, now: datetime) -> None:
        self._session, self._classifier = session, classifier
        self._since = now - EXTENDED_HISTORY_WINDOW
        self._get_job_record = cache(self._load_job_record)

    def advise_retry(self, job: Job, changed_files: Sequence[str] | None) -> RetryAdvice:
        """Return whether a re-run of the failed `job` is likely to pass, before settings and budgets apply."""
        occurrences = list_persistent_occurrences(job)
        if self._classifier.is_mass_failure(job):
            occurrences = occurrences[:1]  # Any one of them rules the retry out.
        inputs = [self.load_input(occurrence, changed_files) for occurrence in occurrences]
        return advise_job_retry(inputs or [self._load_unsigned_input(job, Failure(), changed_files)])

    def load_input(self, occurrence: Occurrence, changed_files: Sequence[str] | None) -> RetryInput:
        """Load the input for `occurrence`. The test's and the job's records are loaded only if it has no history."""
        job, group = occurrence.job, occurrence.failure_group
        if not group:
            return self._load_unsigned_input(job, occurrence.failure, changed_files)
        evidence = self._classifier.get_evidence(occurrence, group, changed_files)
        verdict = self._classifier.classify_occurrence(occurrence, changed_files)
        if verdict.is_unrelated or evidence.other_occurrences:
            return RetryInput(evidence, verdict)
        transient_count = self._count_transient_changes(occurrence, group) if occurrence.failure.test else 0
        return RetryInput(evidence, verdict, self._get_job_record(job), transient_count)

    def _load_unsigned_input(self, job: Job, failure: Failure, changed_files: Sequence[str] | None) -> RetryInput:
        evidence = ClassificationInput(failure, build_occurrence_evidence(job, is_recovered=False), FailureHistory())
        evidence = replace(evidence, changed_files=changed_files, is_mass_failure=self._classifier.is_mass_failure(job))
        return RetryInput(evidence, classify_unsigned_failure(failure), self._get_job_record(job))

    def _count_transient_changes(self, occurrence: Occurrence, group: FailureGroup) -> int:
        """Count the other changes on which the test was transient, with the same error type or an unreported one."""
        parameters = self._build_parameters(occurrence.job) | {"test_key": group.test_key}
        failure = occurrence.failure
        return len(
            {
                pull_number or commit
                for pull_number, commit, other in query_rows(self._session, _TRANSIENT_TEST_OCCURRENCES, parameters)
                if other.error_type == failure.error_type
                or (other.error_type == UNREPORTED_ERROR_TYPE and not is_programming_error(failure))
            }
        )

    def _load_job_record(self, job: Job) -> JobRecord:
        """Load the first-time failures in the newest failed runs of `job`, and the run counts of the same period."""
        parameters = self._build_parameters(job) | {"job_key": job.job_key}
        failed_jobs = query_rows(self._session, _FAILED_JOBS, parameters)
        on_base_by_id = {row.id: row.on_base for row in failed_jobs}
        first_failures = [
            FirstFailure(failure.error_type, on_base_by_id[job_id], bool(is_transient))
            for job_id, failure, is_transient in query_rows(
                self._session, _FIRST_OCCURRENCES, {"job_ids": list(on_base_by_id)}
            )
        ]
        since = failed_jobs[-1].finished_at if len(failed_jobs) == MAX_HISTORY_JOBS else self._since
        run_counts = dict(query_rows(self._session, _RUN_COUNTS, parameters | {"since": since.date()}))
        own_count = int(job.tested and not job.base_branch)
        change_run_count = max(int(run_counts.pop("", 0)) - own_count, 0)
        return JobRecord(first_failures, int(sum(run_counts.values())), change_run_count)

    def _build_parameters(self, job: Job) -> dict[str, object]:
        run = job.run
        pull_number = run.pull_number or -1
        return {"repository": run.repository_id, "commit": run.commit, "pull": pull_number, "since": self._since}
