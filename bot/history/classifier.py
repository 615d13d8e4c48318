"""Loads the evidence about recorded jobs, and applies the classification rules to it."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cache, partial

from sqlalchemy.orm import Session

from bot.classification.evidence import (
    BaseBranchEvidence,
    ClassificationInput,
    FailureHistory,
    JobResult,
    OccurrenceEvidence,
)
from bot.classification.flakiness import is_group_broken, is_known_flake
from bot.classification.regression_checks import MASS_FAILURE_THRESHOLD
from bot.classification.rules import classify_failure, classify_unsigned_failure
from bot.classification.verdict import Verdict
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.runs import Job
from bot.db.queries.quarantines import count_base_failures
from bot.history.job_results import (
    JobSeriesKey,
    get_base_commit_times,
    list_base_jobs_around,
    list_change_jobs,
    list_group_results,
    list_peer_jobs,
)
from bot.history.occurrences import MAX_HISTORY_JOBS, list_persistent_occurrences, load_failure_history


class Classifier:
    """Classifies recorded jobs as of `now`, and caches what it loads."""

    def __init__(self, session: Session, now: datetime) -> None:
        self._now = now
        self._load_history = cache(partial(load_failure_history, session, now=now))
        self._list_change_jobs = cache(partial(list_change_jobs, session))
        self._list_base_jobs = cache(partial(list_base_jobs_around, session, now=now))
        self._get_base_commit_times = cache(partial(get_base_commit_times, session))
        self._list_peer_jobs = cache(partial(list_peer_jobs, session))
        self._count_base_failures = cache(partial(count_base_failures, session))
        self._count_failed_cases = cache(_count_failed_cases)
        self._is_mass_failure = cache(lambda job: self._count_own_cases(job) > MASS_FAILURE_THRESHOLD)
        self._get_evidence = cache(self.load_evidence)
        self._classify = cache(lambda *arguments: classify_failure(self._get_evidence(*arguments)))

    def classify_occurrence(self, occurrence: Occurrence, changed_files: Sequence[str] | None) -> Verdict:
        """Return the verdict on `occurrence`. `changed_files` is None if the diff is unknown."""
        if not occurrence.failure_group:
            return classify_unsigned_failure(occurrence.failure)
        paths = None if changed_files is None else tuple(changed_files)
        return self._classify(occurrence, occurrence.failure_group, paths)

    def get_evidence(
        self, occurrence: Occurrence, failure_group: FailureGroup, changed_files: Sequence[str] | None
    ) -> ClassificationInput:
        """Return the cached result of `load_evidence` for a recorded `occurrence`."""
        return self._get_evidence(occurrence, failure_group, None if changed_files is None else tuple(changed_files))

    def is_job_unrelated(self, job: Job, changed_files: Sequence[str] | None) -> bool:
        """Return whether the result of `job` is complete, and every failure in it is unrelated to the change."""
        occurrences = list_persistent_occurrences(job)
        verdicts = (self.classify_occurrence(occurrence, changed_files) for occurrence in occurrences)
        return job.complete and bool(occurrences) and all(verdict.is_unrelated for verdict in verdicts)

    def is_known_flake(self, failure_group: FailureGroup) -> bool:
        return is_known_flake(failure_group.example, self._load_history(failure_group))

    def is_broken(self, failure_group: FailureGroup) -> bool:
        """Return whether `failure_group` now occurs always or almost always in some job."""
        history = self._load_history(failure_group)
        series_keys = {
            JobSeriesKey(failure_group.repository_id, occurrence.job_key, occurrence.branch)
            for occurrence in history.occurrences
            if occurrence.on_base
        }
        base_series = (list_group_results(failure_group, self._list_base_jobs(key, self._now)) for key in series_keys)
        return is_group_broken(history, base_series)

    def is_mass_failure(self, job: Job) -> bool:
        return job.failure_count > MASS_FAILURE_THRESHOLD and self._is_mass_failure(job)

    def load_evidence(
        self, occurrence: Occurrence, failure_group: FailureGroup, changed_files: Sequence[str] | None
    ) -> ClassificationInput:
        """Load everything that the classification of `occurrence`, a member of `failure_group`, depends on."""
        job, run, history = occurrence.job, occurrence.job.run, self._load_history(failure_group)
        job_keys = frozenset({job.job_key, *(other.job_key for other in history.occurrences)})
        results_so_far = [
            result
            for result in list_group_results(failure_group, self._list_change_jobs(run, job_keys))
            if result.is_conclusive and (result.started_at <= run.created_at or result.commit == run.commit)
        ]
        is_mass_failure = self.is_mass_failure(job)
        exceeds_base = is_mass_failure and self._count_excess_cases(job, failure_group.id) > MASS_FAILURE_THRESHOLD
        return ClassificationInput(
            failure=occurrence.failure,
            occurrence=build_occurrence_evidence(job, is_recovered=occurrence.recovered),
            history=history,
            job_results=results_so_far,
            base=self._load_base_evidence(job, failure_group, history),
            changed_files=changed_files,
            is_mass_failure=is_mass_failure,
            exceeds_base_failures=exceeds_base,
        )

    def _load_base_evidence(self, job: Job, failure_group: FailureGroup, history: FailureHistory) -> BaseBranchEvidence:
        """Load the base branch's results, unless `history` already shows that they cannot affect the verdict."""
        run = job.run
        base_failures = [
            other
            for other in history.occurrences
            if other.on_base and other.branch == run.branch and not other.recovered
        ]
        may_be_broken = any(
            not other.is_absent_in_next_run or other.commit == run.base_commit for other in base_failures
        )
        if not (may_be_broken or history.fixed_at or len(history.occurrences) == MAX_HISTORY_JOBS):
            return BaseBranchEvidence(run.base_commit)
        series_key = JobSeriesKey(job.repository_id, job.job_key, run.branch)
        if base_failures and not self._list_base_jobs(series_key, self._now):  # The job may run only on pull requests.
            series_key = JobSeriesKey(job.repository_id, base_failures[0].job_key, run.branch)
        pushed_at = finished_at = None
        if run.base_commit:
            pushed_at, finished_at = self._get_base_commit_times(series_key, run.base_commit)

        def list_results_around(reference_time: datetime | None) -> list[JobResult]:
            jobs = self._list_base_jobs(series_key, reference_time) if reference_time else []
            return [result for result in list_group_results(failure_group, jobs) if result.commit != run.commit]

        return BaseBranchEvidence(
            commit=run.base_commit,
            pushed_at=pushed_at,
            around_commit=list_results_around(finished_at or pushed_at),
            around_failure=list_results_around(job.finished_at),
            latest=list_results_around(self._now),
            peers=list_group_results(failure_group, self._list_peer_jobs(job)),
        )

    def _count_own_cases(self, job: Job) -> int:
        """Count the test cases that failed in `job`, less those of the base's last run. Each parameter counts."""
        series = self._list_base_jobs(JobSeriesKey(job.repository_id, job.job_key, job.run.branch), job.finished_at)
        earlier = [
            summary
            for summary in series
            if summary.job_id and summary.tested and summary.passed_result.finished_at < job.finished_at
        ]
        inherited = earlier[-1].recovered_by_group_id if earlier else {}
        return sum(
            self._count_excess_cases(job, failure_group_id) if failure_group_id in inherited else case_count
            for failure_group_id, case_count in self._count_failed_cases(job).items()
        )

    def _count_excess_cases(self, job: Job, failure_group_id: int | None) -> int:
        """Count how many more test cases of one failure group failed in `job` than when it last failed on the base."""
        base_count = self._count_base_failures(failure_group_id, job.run.branch, job.job_key)
        return max(0, self._count_failed_cases(job)[failure_group_id] - base_count)


def build_occurrence_evidence(job: Job, *, is_recovered: bool) -> OccurrenceEvidence:
    """Describe a failure in `job` for the classifier."""
    run = job.run
    return OccurrenceEvidence(
        occurred_at=job.finished_at,
        started_at=run.created_at,
        job_key=job.job_key,
        commit=run.commit,
        branch=run.branch,
        on_base=run.on_base,
        pull_number=run.pull_number,
        author=run.author,
        fork=run.fork,
        recovered=is_recovered,
    )


def _count_failed_cases(job: Job) -> Counter[int | None]:
    """Count the distinct test cases that failed in `job`, by failure group id."""
    test_cases = {
        (occurrence.failure_group_id, occurrence.failure.test) for occurrence in list_persistent_occurrences(job)
    }
    return Counter(failure_group_id for failure_group_id, test in test_cases if test)
