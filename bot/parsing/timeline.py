"""The events that show which work a job started and finished, in log order."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bot.domain.failure import Failure
from bot.parsing.cursor import LineCursor

MAX_EVENTS = 50_000
MAX_TASK_FAILURES = 50  # Each keeps the text above it.


@dataclass(frozen=True, slots=True)
class Event:
    line: int
    label: str  # the line prefix of a container or package


@dataclass(frozen=True, slots=True)
class StepStart(Event):
    """The header of an Actions step. `script` is empty if the step uses an action."""

    header_end: int
    script: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    errexit: bool = True


@dataclass(frozen=True, slots=True)
class PipelineStep(Event):
    """A Jenkins `[Pipeline]` line, which ends the preceding shell script."""


@dataclass(frozen=True, slots=True)
class PackageScript(Event):
    """A script that a package manager echoed whole before running it. `package` and `task` may be unknown."""

    script: str
    package: str = ""
    task: str = ""


@dataclass(frozen=True, slots=True)
class EchoedCommand(Event):
    """A command that make, tox, nox or `sh -x` echoed as it started."""

    script: str
    is_traced: bool = False  # by `sh -x`


@dataclass(frozen=True, slots=True)
class TaskStart(Event):
    name: str


@dataclass(frozen=True, slots=True)
class TaskFailure(Event):
    """A tool's report that one of its tasks failed."""

    tool: str
    cursor: LineCursor
    task: str = ""
    depth: int = 0  # of recursive make


@dataclass(frozen=True, slots=True)
class FailedTaskCount(Event):
    count: int


@dataclass(frozen=True, slots=True)
class RecursiveRunFailure(Event):
    """A run of one script in `package_count` packages, started at `start_line`, that stops at the first failure."""

    start_line: int
    package_count: int


@dataclass(frozen=True, slots=True)
class RunSummary(Event):
    runner: str
    test_count: int | None


@dataclass(frozen=True, slots=True)
class ToolResult(Event):
    """The closing line of a linter or another check that passed."""

    name: str


@dataclass(frozen=True, slots=True)
class ForeignFailure(Event):
    """A failure reported by a tool whose output no runner parser reads."""

    failure: Failure


class Timeline:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.failure_labels: dict[int | None, str] = {}  # by the line number of a test failure
        self.is_truncated = False
        self._header_end = self._task_failure_count = 0

    def add_event(self, event: Event) -> None:
        """Record `event`, unless its line is part of a step header, which shows commands that may never run."""
        if event.line <= self._header_end:
            return
        if isinstance(event, StepStart):
            self._header_end = event.header_end
        if len(self.events) >= MAX_EVENTS:
            self.is_truncated = True
        else:
            self.events.append(event)

    def add_task_failure(self, tool: str, cursor: LineCursor, task: str = "", depth: int = 0) -> None:
        self._task_failure_count += 1
        if self._task_failure_count > MAX_TASK_FAILURES:
            self.is_truncated = True
        else:
            self.add_event(TaskFailure(cursor.line_number, cursor.label, tool, cursor.create_snapshot(), task, depth))

    def get_label(self, failure: Failure) -> str:
        return self.failure_labels.get(failure.line, "")

    def split_steps(self) -> list[Step]:
        """Return the steps in log order. The first has no header: it holds the events before any `StepStart`."""
        steps = [Step(StepStart(0, "", 0))]
        for event in self.events:
            if isinstance(event, StepStart):
                steps[-1].end_line = event.line
                steps.append(Step(event))
            else:
                steps[-1].events.append(event)
        return steps


@dataclass(slots=True)
class Step:
    start: StepStart
    events: list[Event] = field(default_factory=list)
    end_line: float = float("inf")  # exclusive

    def contains_line(self, line: int | None) -> bool:
        return self.start.line <= (line or 0) < self.end_line

    def get_events[E: Event](self, event_type: type[E], after: int = 0, before: float = float("inf")) -> list[E]:
        return [event for event in self.events if isinstance(event, event_type) and after < event.line < before]
