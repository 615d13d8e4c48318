"""The result of parsing a log, a report or an issue.

The field names are a stored and uploaded JSON format: add optional fields only, and never rename one.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from bot.domain.stress import StressSummary
from bot.domain.work import StepWork

MAX_FAILURES = 1000
MAX_MESSAGE_LENGTH = 4000
MAX_EXCERPT_LINES = 30
MAX_OTHER_ERRORS = 10
_MAX_LINE_LENGTH = 500
_MAX_FRAMES = 20
_MAX_VARIABLE_TOKENS = 10
_MAX_ERROR_LENGTHS = frozendict(error_type=200, message=MAX_MESSAGE_LENGTH, statement=_MAX_LINE_LENGTH)
_MAX_FAILURE_LENGTHS = _MAX_ERROR_LENGTHS | frozendict(test=1000, file=_MAX_LINE_LENGTH, seed=100, assertion=100)


class FailureKind(StrEnum):
    TEST = "test"
    BUILD = "build"  # A compile or lint error.
    CRASH = "crash"
    TIMEOUT = "timeout"
    INFRASTRUCTURE = "infrastructure"
    OTHER = "other"


# After a failure of one of these kinds, it is unknown what else would have failed.
INCOMPLETE_RESULT_KINDS = (FailureKind.CRASH, FailureKind.TIMEOUT, FailureKind.OTHER)


class ParseError(Exception):
    """The input is rejected; the message names the cause."""


@dataclass(frozen=True, slots=True)
class Frame:
    path: str
    function: str = ""
    line: int | None = None  # The line number in `path`.
    statement: str = ""  # The source of the frame's current statement, with all of its lines that the output shows.


@dataclass(frozen=True, slots=True)
class ErrorDetail:
    """An error that accompanies a failure's main error. The fields mean the same as those of `Failure`."""

    error_type: str = ""
    message: str = ""
    statement: str = ""
    frames: tuple[Frame, ...] = ()
    is_incidental: bool = False  # It is probably a log entry, or only propagates another error.

    def __post_init__(self) -> None:
        _truncate_fields(self, _MAX_ERROR_LENGTHS)


@dataclass(frozen=True, slots=True)
class Failure:
    test: str | None = None  # The runner's own full name; None outside any test.
    kind: FailureKind = FailureKind.TEST
    runner: str = ""
    error_type: str = ""  # For an infrastructure error, its name in the catalog.
    message: str = ""
    statement: str = ""  # The source line that failed.
    frames: tuple[Frame, ...] = ()  # The project's own, outermost first.
    file: str | None = None  # The test's file, as the output prints it.
    excerpt: str = ""
    line: int | None = None  # The line number in the log or report.
    passed_on_retry: bool = False
    seed: str | None = None
    halting: bool = False  # The build may have skipped other tests because of it, without reporting that.
    private: bool = False  # From output that the repository's readers may not have access to.
    logged: Failure | None = None  # The log's own version, to quote where the fields above hold a report's text.
    assertion: str = ""  # The assertion library's function that failed, where only the stack trace names it.
    causes: tuple[ErrorDetail, ...] = ()  # The exception chain, root last, unless `message` has a `Caused by:` line.
    other_errors: tuple[ErrorDetail, ...] | None = None  # Further errors of the same attempt. None if not recorded.
    variable_tokens: tuple[str, ...] = ()  # In a group's example: the tokens of `message` that were learned to vary.

    def __post_init__(self) -> None:
        """Truncate every field, so that no parser has to."""
        _truncate_fields(self, _MAX_FAILURE_LENGTHS)
        lines = self.excerpt.split("\n", MAX_EXCERPT_LINES)
        if len(lines) > MAX_EXCERPT_LINES or max(map(len, lines)) > _MAX_LINE_LENGTH:
            excerpt = "\n".join(line[:_MAX_LINE_LENGTH] for line in lines[:MAX_EXCERPT_LINES])
            object.__setattr__(self, "excerpt", excerpt)
        if self.causes:
            object.__setattr__(self, "causes", self.causes[-MAX_OTHER_ERRORS:])
        if self.other_errors:
            object.__setattr__(self, "other_errors", self.other_errors[:MAX_OTHER_ERRORS])
        if self.variable_tokens:
            tokens = tuple(token[:_MAX_LINE_LENGTH] for token in self.variable_tokens[:_MAX_VARIABLE_TOKENS])
            object.__setattr__(self, "variable_tokens", tokens)

    @property
    def headline(self) -> str:
        """The error type and the first line of the message."""
        first_line = next((line.strip() for line in self.message.splitlines() if line.strip()), "")
        return ": ".join(part for part in (self.error_type, first_line) if part)

    @property
    def details(self) -> tuple[ErrorDetail, ...]:
        """The causes and the other errors."""
        return (*self.causes, *(self.other_errors or ()))


@dataclass(frozen=True, slots=True)
class ParseResult:
    failures: tuple[Failure, ...] = ()  # The most significant first.
    complete: bool = False  # The failures account for everything that went wrong.
    gated: bool = False  # `flakebot gate` waived the failures, so the job may have passed.
    doubted: bool = field(default=False, compare=False)  # Truncated or miscounted: no other source completes it.
    work: tuple[StepWork, ...] = field(default=(), compare=False)  # What the log shows to have run.
    # A failed command may have skipped work without a trace in the log: compare `work` with that of a passing run.
    needs_reference: bool = field(default=False, compare=False)
    stress_summaries: tuple[StressSummary, ...] = field(default=(), compare=False)  # One per `flakebot stress` report.


def deduplicate_failures(failures: Iterable[Failure]) -> list[Failure]:
    """Return the first of the `failures` of each test that have the same errors and outcome."""
    distinct: dict[object, Failure] = {}
    for failure in failures:
        error = failure.error_type, failure.message, failure.statement, failure.details
        distinct.setdefault((failure.test, error, failure.passed_on_retry), failure)
    return list(distinct.values())


def rewrite_failure_text(failure: Failure, rewrite: Callable[[str], str]) -> Failure:
    """Apply `rewrite` to every field of `failure` that may quote a secret, except those of `failure.logged`."""

    def rewrite_error[T: (Failure, ErrorDetail)](error: T) -> T:
        frames = tuple(
            replace(frame, statement=rewrite(frame.statement)) if frame.statement else frame for frame in error.frames
        )
        return replace(error, message=rewrite(error.message), statement=rewrite(error.statement), frames=frames)

    return replace(
        rewrite_error(failure),
        test=failure.test and rewrite(failure.test),
        excerpt=rewrite(failure.excerpt),
        causes=tuple(map(rewrite_error, failure.causes)),
        other_errors=failure.other_errors and tuple(map(rewrite_error, failure.other_errors)),
        variable_tokens=tuple(map(rewrite, failure.variable_tokens)),
    )


def _truncate_fields(error: Failure | ErrorDetail, max_lengths: frozendict[str, int]) -> None:
    for name, max_length in max_lengths.items():
        if len(value := getattr(error, name) or "") > max_length:
            object.__setattr__(error, name, value[:max_length])
    if error.frames:
        object.__setattr__(error, "frames", tuple(map(_truncate_frame, error.frames[-_MAX_FRAMES:])))


def _truncate_frame(frame: Frame) -> Frame:
    limit = _MAX_LINE_LENGTH
    if len(frame.path) + len(frame.function) + len(frame.statement) <= limit:
        return frame
    return Frame(frame.path[-limit:], frame.function[:limit], frame.line, frame.statement[:limit])
