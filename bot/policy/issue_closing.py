"""Decides whether a flake has been absent for long enough to close its issue."""

from dataclasses import dataclass
from math import exp, lgamma

CLOSING_SIGNIFICANCE_LEVEL = 0.01


@dataclass(frozen=True, slots=True)
class PassStreak:
    """The passes since a flake's last failure, with its record before that."""

    failure_count: int
    run_count: int  # up to the last failure
    pass_count: int  # since then

    @property
    def p_value(self) -> float:
        """The probability of `pass_count` passes if nothing had changed.

        It is averaged over every rate that the failures allow, because a flake seen once in three runs is
        probably far rarer than that.
        """
        beta = max(self.run_count - self.failure_count, 0) + 1
        alpha_plus_beta = beta + self.failure_count + 1
        return exp(
            lgamma(beta + self.pass_count)
            - lgamma(beta)
            + lgamma(alpha_plus_beta)
            - lgamma(alpha_plus_beta + self.pass_count)
        )

    @property
    def is_significant(self) -> bool:
        return self.p_value < CLOSING_SIGNIFICANCE_LEVEL
