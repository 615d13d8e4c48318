"""The classifier's input: one failure of one change, and the history of its failure group, as plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from bot.domain.failure import Failure

HISTORY_WINDOW = timedelta(days=30)
EXTENDED_HISTORY_WINDOW = timedelta(days=90)  # For failures that are too rare to show a pattern in `HISTORY_WINDOW`.


class OccurrenceEvidence(NamedTuple):
    """One job in which a failure group occurred."""

    occurred_at: datetime
    started_at: datetime  # of its run, so a re-run of an old commit is old too
    job_key: str
    commit: str
    branch: str
    on_base: bool
    pull_number: int | None
    author: str
    fork: bool  # of a fork's code that no maintainer has merged
    recovered: bool  # the same code passed afterwards
    is_absent_in_next_run: bool = False  # on a base branch, whose next run was without it
    url: str = ""


@dataclass(frozen=True, slots=True)
class FailureHistory:
    """The recent occurrences of one failure group."""

    occurrences: tuple[OccurrenceEvidence, ...] = ()  # within the window, newest first
    run_counts_by_job: Mapping[str, int] = field(default_factory=dict)  # of the job keys in which it occurred
    day_count: int = HISTORY_WINDOW.days  # more for a rare failure; fewer for a frequent one, or after /not-flaky
    is_declared: bool = False  # a writer calls it a flake
    fixed_at: datetime | None = None
    # By pull request number: its failed jobs that are excluded from both `occurrences` and `run_counts_by_job`.
    omitted_job_counts: Mapping[int | None, int] = field(default_factory=dict)

    @property
    def run_count(self) -> int:
        """The number of runs, at least one per occurrence: a job that failed before its tests is not in the counts."""
        return max(sum(self.run_counts_by_job.values()), len(self.occurrences))


class JobResult(NamedTuple):
    """The result of one job for one failure group: it occurred, or the job ran its tests without it."""

    started_at: datetime  # of its run, which orders commits as they were pushed
    finished_at: datetime
    job_key: str
    commit: str
    attempt: int
    failed: bool
    recovered: bool = False
    url: str = ""
    is_conclusive: bool = True  # False where it lacks the failure, but may have stopped before the test
    is_stress_run: bool = False  # The history's run counts omit it.

    @property
    def is_persistent(self) -> bool:
        return self.failed and not self.recovered


@dataclass(frozen=True)
class BaseBranchEvidence:
    """The base branch's results in the same job. Each series has no gaps, and is oldest first."""

    commit: str | None = None  # that the change was built on
    pushed_at: datetime | None = None  # None unless CI was seen to run on that commit
    around_commit: Sequence[JobResult] = ()
    around_failure: Sequence[JobResult] = ()
    latest: Sequence[JobResult] = ()
    peers: Sequence[JobResult] = ()  # of other pull requests to it, just before the failure


@dataclass(frozen=True)
class ClassificationInput:
    """One failure of one change, with all the evidence that its verdict depends on."""

    failure: Failure
    occurrence: OccurrenceEvidence
    history: FailureHistory
    # This change's results so far, oldest first, in the job keys in which the failure group has occurred.
    job_results: Sequence[JobResult] = ()
    base: BaseBranchEvidence = BaseBranchEvidence()
    changed_files: Sequence[str] | None = None
    is_mass_failure: bool = False
    exceeds_base_failures: bool = False  # Over MASS_FAILURE_THRESHOLD more test cases fail this way than on the base.

    @cached_property
    def other_occurrences(self) -> list[OccurrenceEvidence]:
        """The occurrences outside this change, because a change is never its own evidence."""
        pull_number, commit = self.occurrence.pull_number, self.occurrence.commit
        return [
            other
            for other in self.history.occurrences
            if other.commit != commit and (pull_number is None or other.pull_number != pull_number)
        ]

    @cached_property
    def other_run_count(self) -> int:
        result_count = sum(not result.is_stress_run for result in self.job_results)
        own_run_count = max(result_count - self.history.omitted_job_counts.get(self.occurrence.pull_number, 0), 0)
        return max(self.history.run_count - own_run_count, len(self.other_occurrences))

    @property
    def flake_rate(self) -> float:
        """The rate outside this change by Laplace's rule, so that a short history gives neither 0 nor 1."""
        return (len(self.other_occurrences) + 1) / (self.other_run_count + 2)
