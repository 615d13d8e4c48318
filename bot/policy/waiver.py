"""The waiver policy: whether quarantines let a failed job pass the check, the merge queue or the gate."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from bot.classification.regression_checks import MASS_FAILURE_THRESHOLD
from bot.classification.verdict import Verdict, VerdictLabel, VerdictRule
from bot.domain.failure import Failure, FailureKind
from bot.policy.reference_runs import MissingWork
from bot.policy.variants import KnownVariants, is_known_variant
from bot.signatures.matching import is_same_failure


@dataclass(frozen=True)
class QuarantineEntry:
    """An active quarantine, as it applies to one commit."""

    failure: Failure
    objection: Verdict | None = None  # The result of `find_objection`.
    is_overridden: bool = False  # A writer commented `/quarantine` for this head commit, so no objection applies.
    base_failure_count: int = 0  # Test cases that fail this way on a broken base, and are no part of a mass failure.
    known_variants: KnownVariants = field(default_factory=KnownVariants)


class WaiverOutcome(StrEnum):
    WAIVED = "waived"
    NOT_QUARANTINED = "not_quarantined"  # At least one failure matches no quarantine.
    OBJECTED = "objected"  # A regression check objects to at least one quarantined failure.
    HALTED = "halted"  # The build stops at its first failed task.
    INCOMPLETE = "incomplete"  # No failure was found, something else went wrong, or other work did not run.


@dataclass(frozen=True)
class WaiverDecision:
    outcome: WaiverOutcome
    quarantined: tuple[Failure, ...]
    not_quarantined: tuple[Failure, ...]
    objections: Mapping[Failure, Verdict]  # The keys are a subset of `quarantined`.
    overridden: tuple[Failure, ...]  # A subset of `quarantined`.
    missing_work: MissingWork | None = None  # Set only if it is the one reason for an `INCOMPLETE` outcome.

    @property
    def is_waived(self) -> bool:
        return self.outcome == WaiverOutcome.WAIVED


def decide_waiver(
    failures: Sequence[Failure],
    entries: Sequence[QuarantineEntry],
    *,
    is_complete: bool,
    missing_work: MissingWork | None = None,
) -> WaiverDecision:
    """Decide whether a job that failed with `failures` is waived by the quarantines in `entries`.

    `is_complete` means that `failures` account for everything that went wrong, and that the output shows no skipped
    work. `missing_work` is the result of the comparison with a passing run, where the output cannot show that.
    An override cancels objections only: it never waives an incomplete result or another failure.
    """
    persistent = [failure for failure in failures if not failure.passed_on_retry]
    matches = {failure: entry for failure in persistent if (entry := _find_entry(failure, entries))}
    not_quarantined = tuple(failure for failure in persistent if failure not in matches)
    overridden = tuple(failure for failure, entry in matches.items() if entry.is_overridden)
    objections = _collect_objections({failure: entry for failure, entry in matches.items() if not entry.is_overridden})
    if not_quarantined:
        outcome = WaiverOutcome.NOT_QUARANTINED
    elif objections:
        outcome = WaiverOutcome.OBJECTED
    elif any(failure.halting for failure in persistent):
        outcome = WaiverOutcome.HALTED
    elif is_complete and missing_work:
        return WaiverDecision(WaiverOutcome.INCOMPLETE, tuple(matches), (), {}, overridden, missing_work)
    else:
        outcome = WaiverOutcome.WAIVED if is_complete and persistent else WaiverOutcome.INCOMPLETE
    return WaiverDecision(outcome, tuple(matches), not_quarantined, objections, overridden)


def _find_entry(failure: Failure, entries: Sequence[QuarantineEntry]) -> QuarantineEntry | None:
    """Return the entry that matches `failure`, preferring an override and then an objection.

    A build error matches none, because no test ran after it.
    """
    matches = (
        entry for entry in entries if failure.kind != FailureKind.BUILD and is_same_failure(entry.failure, failure)
    )
    return max(matches, key=lambda entry: (entry.is_overridden, entry.objection is not None), default=None)


def _collect_objections(matches: Mapping[Failure, QuarantineEntry]) -> dict[Failure, Verdict]:
    """Return the objection to each failure that has one: its entry's, a mass failure, or a new variant."""
    test_cases = {(entry, failure.test) for failure, entry in matches.items()}
    case_counts = Counter(entry for entry, _ in test_cases)
    own_counts = case_counts - Counter({entry: entry.base_failure_count for entry in case_counts})
    mass_failure = (
        Verdict(VerdictLabel.NEW, VerdictRule.MASS_FAILURE) if own_counts.total() > MASS_FAILURE_THRESHOLD else None
    )
    objections = {
        failure: entry.objection or (mass_failure if entry in own_counts else None) or _check_variant(failure, entry)
        for failure, entry in matches.items()
    }
    return {failure: objection for failure, objection in objections.items() if objection}


def _check_variant(failure: Failure, entry: QuarantineEntry) -> Verdict | None:
    return (
        None if is_known_variant(failure, entry.known_variants) else Verdict(VerdictLabel.NEW, VerdictRule.NEW_VARIANT)
    )
