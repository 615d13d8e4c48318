"""Whether a failed job ran everything that its reference, a passing run of the same job, did."""

from collections.abc import Iterable
from dataclasses import dataclass

from bot.domain.work import StepWork, find_missing_work

type Work = tuple[StepWork, ...]


@dataclass(frozen=True)
class MissingWork:
    """The reason why a result that needs a reference is incomplete."""

    has_reference: bool  # False if no passing run shows the failed command, so that what it skipped is unknown.
    names: tuple[str, ...] = ()  # Untrusted text from a log. Empty if that log is private.


def compare_with_references(work: Work, references: Iterable[Work]) -> MissingWork | None:
    """Compare `work` with the first of `references` that ran its failed steps. Return None if nothing is missing.

    A run that passed without running them, as after a path filter or a cache hit, shows nothing of what they contain.
    """
    failed_steps = [step for step in work if step.failed]
    for reference in references:
        if failed_steps and all(any(_is_counterpart(step, other) for other in reference) for step in failed_steps):
            names = tuple(find_missing_work(work, reference))
            return MissingWork(has_reference=True, names=names) if names else None
    return MissingWork(has_reference=False)


def _is_counterpart(step: StepWork, reference_step: StepWork) -> bool:
    names, reference_names = (
        {(item.kind, item.name) for item in compared.items} for compared in (step, reference_step)
    )
    return bool(names & reference_names or set(step.commands) & set(reference_step.commands))
