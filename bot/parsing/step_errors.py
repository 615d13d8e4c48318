"""Determining why a step failed when no test runner reports it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from bot.domain.failure import Failure, FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.diffs import MAX_DIFF_LINES, list_lines_outside_diffs
from bot.parsing.fallback import extract_most_likely_error, is_error_line
from bot.parsing.lazy_regex import compile_regex

MAX_BUILD_ERRORS = 40

_MAX_FOLLOWING_LINES = 200
_PROGRESS = compile_regex(
    r"\++ (?!exit|echo|rm |return|cleanup|\w+=|'?\[)|\$ |Successfully |added \d+ packages|Fetched \d|Status: Downloaded"
    r"|\W*(?:INFO\] )?BUILD SUCCESS|.*\b\d+ (?:passed|passing|failing|tests?|examples?|specs?)\b|Setting up "
    r"|.* saved \[\d"
)
_CONSEQUENCE = compile_regex(
    r"fetch|download|resol[vu]|install|connect|network|pull|transfer|request|retries|http|remote|clone|\block\b|index"
    r"|early EOF|disk|space|memory|writ(?:e|ing)|find a version|matching distribution|artifact"
    r"|dependenc|registry|solve|^tar: |archive|extract|unzip|unpack|unexpected (?:EOF|end)",
    re.IGNORECASE,
)

type CandidateError = tuple[int, Failure]  # with its weight


@dataclass(frozen=True, slots=True)
class FailedStep:
    first_line: int
    end: LineCursor

    def contains_failure(self, failure: Failure) -> bool:
        return self.first_line <= (failure.line or 0) <= self.end.line_number


def list_step_errors(
    step: FailedStep, candidates: Iterable[CandidateError], definite_failures: list[Failure]
) -> list[Failure]:
    """Return the errors of `step` besides `definite_failures`. A build error is listed even beside failed tests."""
    step_failures = [failure for failure in definite_failures if step.contains_failure(failure)]
    step_candidates = [entry for entry in candidates if step.contains_failure(entry[1])]
    errors = _select_build_errors([failure for _, failure in step_candidates], step_failures)
    if step_failures or (errors and not _has_continued(_get_following_lines(errors[-1], step.end))):
        return [_merge_errors(errors)] if errors else []
    plausible = [entry for entry in step_candidates if _can_be_cause(entry[1], step.end, bool(errors))]
    if plausible:
        return [max(plausible, key=lambda entry: entry[0])[1]]
    return [extract_most_likely_error(step.end, step.first_line, errors[0].excerpt if errors else "")]


def _select_build_errors(candidates: list[Failure], step_failures: list[Failure]) -> list[Failure]:
    """Return the build errors, except those in a test's output and infrastructure errors in a compiler's format."""
    infrastructure_lines = {failure.line for failure in candidates if failure.kind is FailureKind.INFRASTRUCTURE}
    errors = [
        failure
        for failure in candidates
        if failure.kind is FailureKind.BUILD and failure.line not in infrastructure_lines
    ]
    test_output = (
        " ".join(" ".join(f"{failure.message} {failure.excerpt}" for failure in step_failures).split())
        if errors
        else ""
    )
    return [error for error in errors if error.message not in test_output]


def _merge_errors(errors: list[Failure]) -> Failure:
    """Return one failure that lists all `errors`, so that an additional error changes its signature."""
    return replace(errors[0], message="\n".join(dict.fromkeys(error.message for error in errors)))


def _can_be_cause(candidate: Failure, end: LineCursor, has_build_errors: bool) -> bool:
    """Return whether `candidate` can explain the step. An infrastructure error needs only consequences after it."""
    if candidate.kind is not FailureKind.INFRASTRUCTURE:
        return candidate.kind is not FailureKind.BUILD
    following_lines = None if has_build_errors else _get_following_lines(candidate, end)
    return not _has_continued(following_lines) and not any(
        is_error_line(line) and not _CONSEQUENCE.search(line) for line in following_lines or ()
    )


def _get_following_lines(candidate: Failure, end: LineCursor) -> list[str] | None:
    """Return the step's lines after `candidate` without diffs, or None if they exceed _MAX_FOLLOWING_LINES."""
    line_number = candidate.line or 0
    if end.line_number - line_number > (
        MAX_DIFF_LINES if candidate.kind is FailureKind.BUILD else _MAX_FOLLOWING_LINES
    ):
        return None
    lines = list_lines_outside_diffs(end, end.line_number - line_number, _MAX_FOLLOWING_LINES)
    return [line[:500] for _, line in lines[1:]] if lines[0][0] <= line_number else None


def _has_continued(following_lines: list[str] | None) -> bool:
    return following_lines is None or any(map(_PROGRESS.match, following_lines))
