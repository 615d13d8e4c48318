"""Estimates the probability that a failure is transient, so that a re-run would pass it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bot.classification.evidence import OccurrenceEvidence
from bot.domain.failure import Failure

NEUTRAL_PROBABILITY = 0.5
UNREPORTED_ERROR_TYPE = "Retried"  # Stands in for the error of an attempt that a runner retried without printing it.

# Errors that say that the code is inconsistent, which rarely depends on timing.
PROGRAMMING_ERROR_TYPES = frozenset(
    {
        *("AttributeError", "ImportError", "KeyError", "ModuleNotFoundError", "NameError", "UnboundLocalError"),
        *("ReferenceError", "SyntaxError", "TypeError", "ArgumentError", "NoMethodError", "UndefinedFunctionError"),
        *("AbstractMethodError", "ClassCastException", "ClassNotFoundException", "NoClassDefFoundError"),
        *("NoSuchFieldError", "NoSuchMethodError", "InvalidCastException", "MissingMethodException"),
    }
)


class FirstFailure(NamedTuple):
    """A run of a job that failed in a way that the repository had not seen before."""

    error_type: str
    on_base: bool
    is_transient: bool  # It passed on a re-run, or the base branch's next run lacked it.


@dataclass(frozen=True)
class JobRecord:
    """The first-time failures and run counts of one job, outside the change that is being decided."""

    first_failures: Sequence[FirstFailure] = ()
    base_run_count: int = 0
    change_run_count: int = 0


def estimate_from_occurrences(others: Sequence[OccurrenceEvidence]) -> float:
    """Estimate from the same failure on other changes and base commits: on how many it did not persist."""
    occurrences_by_change = defaultdict(list)
    for other in others:
        occurrences_by_change[other.pull_number or other.commit].append(other)
    transient_count = sum(map(_was_transient, occurrences_by_change.values()))
    return smooth_fraction(transient_count, len(occurrences_by_change), NEUTRAL_PROBABILITY)


def estimate_from_job(failure: Failure, record: JobRecord, *, on_base: bool) -> float:
    """Estimate from the job's other first-time failures, weighted towards those with the same error type.

    The job's overall fraction is no evidence for a programming error.
    """
    same_type = [first for first in record.first_failures if first.error_type == failure.error_type]
    transient_count: float
    if on_base:
        overall = smooth_fraction(*_count_on_base(record.first_failures), NEUTRAL_PROBABILITY)
        transient_count, failure_count = _count_on_base(same_type)
    else:
        overall = _estimate_change_fraction(record)
        transient_count, failure_count = _count_on_changes(same_type, record)
    return smooth_fraction(transient_count, failure_count, prior=0.0 if is_programming_error(failure) else overall)


def is_programming_error(failure: Failure) -> bool:
    return failure.error_type.rpartition(".")[2] in PROGRAMMING_ERROR_TYPES


def smooth_fraction(event_count: float, trial_count: int, prior: float) -> float:
    """Return `event_count / trial_count` by Laplace's rule: with two more trials, whose fraction is `prior`."""
    return (event_count + 2 * prior) / (trial_count + 2)


def _was_transient(occurrences: Sequence[OccurrenceEvidence]) -> bool:
    """Return whether a failure passed on one change or base commit, or occurred on a change only once."""
    if any(occurrence.recovered or occurrence.is_absent_in_next_run for occurrence in occurrences):
        return True
    return len(occurrences) == 1 and not occurrences[0].on_base


def _count_on_base(first_failures: Sequence[FirstFailure]) -> tuple[int, int]:
    """Return how many of the base's `first_failures` were transient, and how many there are."""
    outcomes = [first.is_transient for first in first_failures if first.on_base]
    return sum(outcomes), len(outcomes)


def _count_on_changes(first_failures: Sequence[FirstFailure], record: JobRecord) -> tuple[float, int]:
    """Return how many of the changes' `first_failures` are expected to be transient, and how many there are.

    Authors choose what they re-run, so their re-runs give only a lower bound. The base's rate is unbiased.
    """
    outcomes = [first.is_transient for first in first_failures if not first.on_base]
    base_rate = smooth_fraction(_count_on_base(first_failures)[0], record.base_run_count, prior=0.0)
    return min(len(outcomes), max(sum(outcomes), base_rate * record.change_run_count)), len(outcomes)


def _estimate_change_fraction(record: JobRecord) -> float:
    """Return the rate of transient first-time failures, over the rate of all first-time failures on changes."""
    outcomes = [first.is_transient for first in record.first_failures if not first.on_base]
    base_rate = smooth_fraction(_count_on_base(record.first_failures)[0], record.base_run_count, prior=0.0)
    recovery_rate = smooth_fraction(sum(outcomes), record.change_run_count, prior=0.0)
    failure_rate = smooth_fraction(len(outcomes), record.change_run_count, NEUTRAL_PROBABILITY)
    return min(1.0, max(base_rate, recovery_rate) / failure_rate)
