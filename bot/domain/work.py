"""A summary of the work that a log shows, and its comparison with a passing run of the same job.

The log of `make test` does not show what a failure skipped. The log of a passing run shows what should have run.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

MAX_WORK_STEPS = 40
MAX_WORK_ITEMS = 100  # per step
_MAX_DELETED_TESTS = 10  # or 1% of the suite, if that is more


class WorkKind(StrEnum):
    TEST_RUN = "test-run"  # named after the runner
    COMMAND = "command"  # a checking command that was echoed, or that printed its result
    TASK = "task"  # a package script, tox environment, nox session or monorepo task


@dataclass(frozen=True, slots=True)
class WorkItem:
    kind: WorkKind
    name: str  # never contains an option or its value, which may be a secret
    run_count: int = 1
    test_count: int | None = None  # the sum over all runs, if the runner prints it


@dataclass(frozen=True, slots=True)
class StepWork:
    """The work of one Actions step. Output without step headers is a single step with no `commands`."""

    commands: tuple[str, ...] = ()  # names of the checking commands in the step's script, without `flakebot gate`
    items: tuple[WorkItem, ...] = ()  # in order of first occurrence
    failed: bool = False


def find_missing_work(work: Sequence[StepWork], reference: Sequence[StepWork]) -> list[str]:
    """Describe each item of the passing run `reference` that the failed steps of `work` lack.

    Only the reference steps that correspond to a failed step count, so `work` may be that of a single command.
    """
    missing = [
        description
        for step in work
        if step.failed
        for reference_step in _match_steps(step, reference)
        for description in _compare_steps(step, reference_step)
    ]
    return list(dict.fromkeys(missing))


def _match_steps(step: StepWork, reference: Sequence[StepWork]) -> list[StepWork]:
    """Return the steps of `reference` that are most similar to `step`. Where several tie, all count."""
    names = {(item.kind, item.name) for item in step.items}

    def get_similarity(candidate: StepWork) -> tuple[bool, int, int, bool]:
        expected_count, actual_count = _get_first_test_count(candidate), _get_first_test_count(step)
        return (
            bool(step.commands) and step.commands == candidate.commands,
            len(set(step.commands) & set(candidate.commands)),
            sum((item.kind, item.name) in names for item in candidate.items),
            # A step that stopped early has fewer tests than its reference, never many more.
            actual_count - expected_count <= _compute_deletion_tolerance(actual_count),
        )

    best_similarity = max(map(get_similarity, reference), default=None)
    return [candidate for candidate in reference if get_similarity(candidate) == best_similarity]


def _get_first_test_count(step: StepWork) -> int:
    return next((item.test_count for item in step.items if item.test_count), 0)


def _compare_steps(step: StepWork, reference_step: StepWork) -> Iterator[str]:
    actual_items = {(item.kind, item.name): item for item in step.items}
    # The gate does not see the output of the commands that precede it in its step.
    is_preamble = (
        set(step.commands) < set(reference_step.commands)
        and reference_step.commands[:1] != step.commands[:1]
        and any((item.kind, item.name) in actual_items for item in reference_step.items)
    )
    for expected in reference_step.items:
        actual = actual_items.get((expected.kind, expected.name))
        is_preamble = is_preamble and actual is None
        label = f"{expected.name} tests" if expected.kind is WorkKind.TEST_RUN else expected.name
        if actual is None:
            if not is_preamble:
                yield label
        elif actual.run_count < expected.run_count:
            yield f"{label} ({actual.run_count} of {expected.run_count} runs)"
        elif (expected.test_count or 0) - (actual.test_count or 0) > _compute_deletion_tolerance(
            expected.test_count or 0
        ):
            yield f"{label} ({actual.test_count or 0} of {expected.test_count})"


def _compute_deletion_tolerance(test_count: int) -> int:
    """Return how many of `test_count` tests a pull request may delete before the run counts as stopped early."""
    return max(min(round(test_count / 10), _MAX_DELETED_TESTS), test_count // 100)
