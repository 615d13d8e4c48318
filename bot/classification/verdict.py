"""The result of classifying a failure: its label, the rule that applied, and the evidence."""

from dataclasses import dataclass
from enum import StrEnum

from bot.classification.evidence import HISTORY_WINDOW
from bot.classification.statistics import compute_wilson_interval


class VerdictLabel(StrEnum):
    NEW = "new"
    FLAKY = "flaky"
    BROKEN_ON_BASE = "broken-on-base"
    INFRASTRUCTURE = "infrastructure"
    UNKNOWN = "unknown"


class VerdictRule(StrEnum):
    NO_OUTPUT = "no_output"
    UNRECOGNISABLE = "unrecognisable"
    BASE_FAILS = "base_fails"
    ENVIRONMENT = "environment"
    COULD_BE_CAUSED = "could_be_caused"
    REPEATS_ALONE = "repeats_alone"
    NEVER_SEEN = "never_seen"
    ONLY_HERE = "only_here"
    NEVER_PASSED = "never_passed"
    UNCONFIRMED = "unconfirmed"
    WAS_FIXED = "was_fixed"
    ALWAYS_FAILS = "always_fails"
    REPEATS = "repeats"
    TOUCHED = "touched"
    MASS_FAILURE = "mass_failure"
    NEW_VARIANT = "new_variant"  # Only objects to a waiver.
    KNOWN_FLAKE = "known_flake"


@dataclass(frozen=True)
class Verdict:
    label: VerdictLabel
    rule: VerdictRule
    failure_count: int = 0  # outside this change
    recovered_count: int = 0  # of those
    run_count: int = 0  # outside this change
    should_update_branch: bool = False  # the cause is fixed on the base since this change's base
    day_count: int = HISTORY_WINDOW.days
    is_declared: bool = False
    streak: tuple[int, int] = (0, 0)  # the failures and the runs that the rule counted, here or on the base
    branch: str = ""
    path: str = ""  # the changed file that counts against an unrelated verdict
    example_url: str = ""  # the URL of a job outside this change that has the failure

    @property
    def is_unrelated(self) -> bool:
        return self.label not in (VerdictLabel.NEW, VerdictLabel.UNKNOWN)

    @property
    def rate_interval(self) -> tuple[float, float]:
        return compute_wilson_interval(self.failure_count, self.run_count)
