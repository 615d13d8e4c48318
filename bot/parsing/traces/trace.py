"""The language-independent result of parsing one test's error output."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bot.domain.failure import MAX_EXCERPT_LINES, ErrorDetail, Failure, FailureKind, Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.seeds import find_seed

_ERROR_TYPE_PREFIX = compile_regex(r"((?:[\w$]+(?:\.|::))*[\w$]*(?:Error|Exception|Failure))(?::\s*|$)(.*)", re.DOTALL)
_MAX_LINE_NUMBER_DIGITS = 9


@dataclass(frozen=True, slots=True)
class Trace:
    error_type: str = ""
    message: str = ""
    statement: str = ""
    frames: tuple[Frame, ...] = ()  # The project's own, outermost first.
    depth: int = 0  # The number of recognized frames, including those of libraries.
    error_index: int = 0  # The index of the parsed line that states the error.
    assertion: str = ""
    causes: tuple[ErrorDetail, ...] = ()
    other_errors: tuple[ErrorDetail, ...] = ()

    def build_failure(
        self,
        test: str | None,
        lines: Sequence[str],
        line: int | None = None,
        file: str | None = None,
        kind: FailureKind | None = None,
        *,
        runner: str = "",
        passed_on_retry: bool = False,
    ) -> Failure:
        """Return the failure of `test`, whose output `lines` contain this trace and start at `line` of the log."""
        start = max(0, min(self.error_index - MAX_EXCERPT_LINES // 2, len(lines) - MAX_EXCERPT_LINES))
        return Failure(
            test=test,
            kind=kind or (FailureKind.TEST if test else FailureKind.OTHER),
            runner=runner,
            error_type=self.error_type,
            message=self.message,
            statement=self.statement,
            frames=self.frames,
            file=file,
            excerpt="\n".join(lines[start : start + MAX_EXCERPT_LINES]).strip("\n"),
            line=line,
            passed_on_retry=passed_on_retry,
            seed=find_seed("\n".join(lines[self.error_index :])),
            assertion=self.assertion,
            causes=self.causes,
            other_errors=self.other_errors,
        )

    def build_error_detail(self) -> ErrorDetail:
        return ErrorDetail(self.error_type, self.message, self.statement, self.frames)


def combine_traces(traces: Iterable[Trace]) -> Trace:
    """Return the first of the `traces` of one test attempt, with the distinct later ones as its other errors."""
    first, *later = traces
    details = (detail for trace in later for detail in (trace.build_error_detail(), *trace.other_errors))
    distinct = dict.fromkeys([first.build_error_detail(), *first.other_errors, *details])
    return replace(first, other_errors=tuple(distinct)[1:])


def find_first_match(pattern: re.Pattern[str], lines: Sequence[str]) -> tuple[int, re.Match[str] | None]:
    """Return the index and the match of the first of `lines` that matches `pattern`, or else 0 and None."""
    return next(((index, match) for index, line in enumerate(lines) if (match := pattern.match(line))), (0, None))


def parse_line_number(digits: str | None) -> int | None:
    """Return the value of `digits`, or None if it is absent or too long to be a line number."""
    return int(digits) if digits and len(digits) <= _MAX_LINE_NUMBER_DIGITS else None


def split_error_type(text: str) -> tuple[str, str]:
    """Split `text` into its leading error type, which may be empty, and the message."""
    match = _ERROR_TYPE_PREFIX.match(text)
    return (match[1], match[2]) if match else ("", text)
