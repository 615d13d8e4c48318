"""The diagnosis of a failure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from bot.diagnosis.advice import Advice
from bot.diagnosis.onset import Onset, SuspectCommits
from bot.diagnosis.platforms import PlatformComparison
from bot.diagnosis.rates import FailureTimeSeries
from bot.diagnosis.similar_issues import SimilarIssue
from bot.domain.failure import Failure
from bot.parsing.tolerance import ToleranceViolation, parse_tolerance_violation


@dataclass(frozen=True, slots=True)
class OccurrenceDetail:
    occurred_at: datetime
    branch: str
    pull_number: int | None
    job_id: int
    job_name: str
    url: str
    recovered: bool
    failure: Failure

    @property
    def violation(self) -> ToleranceViolation | None:
        return parse_tolerance_violation(self.failure.message)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """The diagnosis of one failure group, or of several tests' groups that share an error."""

    failure: Failure
    tests: Sequence[str]
    occurrences: Sequence[OccurrenceDetail]  # the latest ones, newest first, regardless of age
    advice: Advice
    time_series: FailureTimeSeries
    platforms: PlatformComparison
    onset: Onset | None = None
    suspects: SuspectCommits | None = None
    similar_issues: Sequence[SimilarIssue] = ()
    is_classified_broken: bool = False
    quarantined_until: date | None = None

    @property
    def is_broken(self) -> bool:
        """Whether most runs fail, overall or on one platform."""
        outlier = self.platforms.outlier
        return (
            self.is_classified_broken
            or self.time_series.rate.is_mostly_failing
            or bool(outlier and outlier.rate.is_mostly_failing)
        )
