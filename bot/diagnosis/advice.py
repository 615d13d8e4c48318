"""The advice that needs only the text of a failure."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.diagnosis.causes import CauseCategory, infer_cause_category
from bot.diagnosis.reproduction import ReproductionCommands, build_reproduction_commands
from bot.diagnosis.tolerance import ViolationSummary, summarize_violations
from bot.domain.failure import Failure
from bot.parsing.tolerance import parse_tolerance_violation


@dataclass(frozen=True, slots=True)
class Advice:
    cause: CauseCategory | None
    violations: ViolationSummary | None
    seed: str | None
    commands: ReproductionCommands | None


def build_advice(failures: Sequence[Failure]) -> Advice:
    """Build the advice for `failures`, which are occurrences of one failure group, newest first."""
    violations = summarize_violations(list(filter(None, (parse_tolerance_violation(f.message) for f in failures))))
    causes = () if violations and violations.worst.is_large else map(infer_cause_category, failures[:5])
    example = next((failure for failure in failures if failure.seed), failures[0])
    return Advice(next(filter(None, causes), None), violations, example.seed, build_reproduction_commands(example))
