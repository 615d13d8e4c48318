"""Replies to commands, and notifications about quarantines."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from bot.domain.failure import Failure
from bot.messages.markdown import render_markdown_template


@dataclass(frozen=True)
class TargetCandidate:
    name: str
    failure: Failure

    @property
    def command_argument(self) -> str:
        return f'"{self.name}"' if " " in self.name else self.name


@dataclass(frozen=True)
class FailureGroupStatus:
    failure: Failure
    is_known_flake: bool = False
    failure_count: int = 0
    recovered_count: int = 0
    run_count: int = 0
    day_count: int = 30
    last_seen: datetime | None = None
    issue: int | None = None
    owners: tuple[str, ...] = ()
    quarantined_until: datetime | None = None


@dataclass(frozen=True)
class WaiverObstacle:
    """Required work that a failure keeps from running, so that quarantining the failure does not pass the check."""

    kind: Literal["step_skipped", "incomplete", "job_cancelled", "job_skipped", "dependent_failed"]
    name: str  # of the step or job


def render_reply(reply: str, /, **values: object) -> str:
    return render_markdown_template("replies", reply=reply, **values)
