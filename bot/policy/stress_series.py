"""The rules of `/stress`: its arguments, and when a series of re-runs ends."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from bot.parsing.commands import split_name

DEFAULT_STRESS_RUN_COUNT = 10
MAX_STRESS_RUN_COUNT = 20  # GitHub allows a run 50 re-runs, and /retry needs some of them.

_TRAILING_COUNT = re.compile(r"(?:^|\s)x?(-?\d{1,9})(?:x| times| runs)?$", re.IGNORECASE)


class StopReason(StrEnum):
    COMPLETED = "completed"
    SUPERSEDED = "superseded"  # by a new commit, or the pull request was closed
    INTERRUPTED = "interrupted"  # An attempt was cancelled, or did not run the job.
    REFUSED = "refused"  # by the CI system, or by settings that changed meanwhile


@dataclass(frozen=True, slots=True)
class StressArguments:
    job_name: str  # empty if none is given
    run_count: int


def parse_stress_arguments(argument: str, job_names: Collection[str]) -> StressArguments:
    """Split `[job] [count]`. A trailing number belongs to the name if a job has that name, as `shard 2` may."""
    is_job_name = argument.lower() in map(str.lower, job_names)
    count = None if is_job_name else _TRAILING_COUNT.search(argument)
    name = argument[: count.start()].strip() if count else argument
    quoted_name, remainder, is_quoted = split_name(name)
    job_name = quoted_name if is_quoted and not remainder else name
    return StressArguments(job_name, int(count[1]) if count else DEFAULT_STRESS_RUN_COUNT)


def match_job_names(name: str, job_names: Collection[str]) -> list[str]:
    """Return the job names that equal `name`, or else those that contain it, ignoring case."""
    exact_matches = [job_name for job_name in job_names if job_name.lower() == name.lower()]
    return exact_matches or [job_name for job_name in job_names if name.lower() in job_name.lower()]


def find_stop_reason(conclusions: Sequence[str | None], run_count: int, *, is_current: bool) -> StopReason | None:
    """Return why a series of `run_count` runs is over, or None if it continues.

    `conclusions` has the job's conclusion in each finished attempt of the series, or None where it did not run.
    """
    finished_count = sum(conclusion in ("success", "failure", "timed_out") for conclusion in conclusions)
    if finished_count >= run_count:
        return StopReason.COMPLETED
    if not is_current:
        return StopReason.SUPERSEDED
    return StopReason.INTERRUPTED if finished_count < len(conclusions) else None
