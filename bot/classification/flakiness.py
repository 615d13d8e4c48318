"""Decides whether a failure group is a known flake, or fails almost always."""

from collections.abc import Iterable, Sequence

from bot.classification.base_branch import is_failing_persistently
from bot.classification.evidence import FailureHistory, JobResult, OccurrenceEvidence
from bot.classification.statistics import compute_wilson_interval
from bot.domain.failure import Failure, FailureKind


def is_known_flake(failure: Failure, history: FailureHistory) -> bool:
    """Return whether `history` establishes a flake now. One that was fixed needs new evidence."""
    if history.fixed_at:
        return is_flake_established(failure, list_occurrences_since_fix(history), is_declared=False)
    return is_flake_established(failure, history.occurrences, history.is_declared)


def is_flake_established(
    failure: Failure, occurrences: Sequence[OccurrenceEvidence], is_declared: bool, *classified: OccurrenceEvidence
) -> bool:
    """Return whether the failure is declared, or is both intermittent and not limited to one author.

    The occurrences being `classified` can show the latter, but not the former.
    """
    all_occurrences = [*occurrences, *classified]
    is_widespread = len({occurrence.author for occurrence in all_occurrences if occurrence.author}) > 1 or any(
        occurrence.on_base for occurrence in all_occurrences
    )
    has_recovered = any(occurrence.recovered and not occurrence.fork for occurrence in occurrences)
    return is_declared or (
        failure.kind != FailureKind.BUILD and is_widespread and (has_recovered or _is_intermittent(occurrences))
    )


def list_occurrences_since_fix(history: FailureHistory) -> list[OccurrenceEvidence]:
    """Return the base branches' occurrences after the fix. Only those are sure to contain it."""
    return [
        occurrence
        for occurrence in history.occurrences
        if occurrence.on_base and history.fixed_at and occurrence.started_at > history.fixed_at
    ]


def is_always_failing(history: FailureHistory, job_key: str) -> bool:
    """Return whether significantly over half of the runs of `job_key` failed unrecovered, on more than one change."""
    unrecovered = [
        occurrence for occurrence in history.occurrences if occurrence.job_key == job_key and not occurrence.recovered
    ]
    changes = {occurrence.pull_number or occurrence.commit for occurrence in unrecovered}
    min_rate, _ = compute_wilson_interval(len(unrecovered), history.run_counts_by_job.get(job_key, 0))
    return len(changes) > 1 and min_rate > 0.5


def is_group_broken(history: FailureHistory, base_series: Iterable[Sequence[JobResult]]) -> bool:
    """Return whether the failure now occurs almost always, on a base branch or in a job that has it on none.

    `base_series` has the latest results of each job and base branch in which it occurred.
    """
    base_job_keys = {occurrence.job_key for occurrence in history.occurrences if occurrence.on_base}
    return any(map(is_failing_persistently, base_series)) or any(
        is_always_failing(history, job_key) for job_key in history.run_counts_by_job.keys() - base_job_keys
    )


def _is_intermittent(occurrences: Sequence[OccurrenceEvidence]) -> bool:
    """Return whether the failure left a base branch and, unlike a fixed break, returned or recovered somewhere."""
    first_absences = {  # `occurrences` is newest first, so the oldest of each series is kept.
        (occurrence.job_key, occurrence.branch): occurrence.started_at
        for occurrence in occurrences
        if occurrence.is_absent_in_next_run
    }
    has_returned = any(
        occurrence.started_at > first_absences.get((occurrence.job_key, occurrence.branch), occurrence.started_at)
        for occurrence in occurrences
        if occurrence.on_base
    )
    return has_returned or (bool(first_absences) and any(occurrence.recovered for occurrence in occurrences))
