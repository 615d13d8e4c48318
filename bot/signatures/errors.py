"""The signature of one error, and its comparison with another. A failure has one or more errors."""

import re
from dataclasses import dataclass

from bot.domain.failure import ErrorDetail, Failure, FailureKind
from bot.parsing.lazy_regex import compile_regex
from bot.signatures.differences import Differences, are_differences_similar, extract_differences, remove_operands
from bot.signatures.message_features import (
    extract_error_keywords,
    extract_http_statuses,
    extract_where_lines,
    is_http_related,
    normalize_line,
    select_significant_lines,
    split_message,
)
from bot.signatures.numbers import NumericFeatures, are_numeric_features_similar, extract_numeric_features
from bot.signatures.stacks import Stack, are_equal_or_absent, build_stack, is_same_assertion, is_same_stack
from bot.signatures.wordings import normalize_wording

_MIN_TRUNCATED_LENGTH = 15
_MAX_JOINED_LINES = 20

_CAUSE_TYPE = compile_regex(r"((?:[\w$]+(?:\.|::|\\))*[A-Z][\w$]*)(?: ?: |$)(.*)")
# The errors with which JUnit 4, TestNG, Spock and pytest-timeout stop a running test.
_RUNNER_TIMEOUT = compile_regex(r"(?:TestTimedOut|ThreadTimeout)Exception|SpockTimeoutError|Failed Timeout >")


@dataclass(frozen=True, slots=True)
class ErrorSignature:
    error_type: str  # Without its package.
    lines: tuple[str, ...]  # The first lines of the message, not masked.
    message: tuple[str, ...]  # The significant lines, masked.
    outline: tuple[str, ...]  # `message` without the compared collections, for when `differences` describe those.
    differences: Differences
    where_lines: tuple[str, ...]
    error_keywords: frozenset[str]
    numeric_features: NumericFeatures
    http_statuses: tuple[tuple[str, ...], ...]  # For each line of `message`.
    is_http_error: bool  # If False, `http_statuses` are ordinary numbers.
    stack: Stack
    assertion: str
    causes: tuple[ErrorSignature, ...]  # The root is last.


def compute_error_signature(error: Failure | ErrorDetail) -> ErrorSignature:
    """Compute the signature of `error`; of a failure, that of its main error."""
    failure = error if isinstance(error, Failure) else Failure()
    error_type = re.split(r"\.|::|\\", error.error_type)[-1]
    lines, cause_line = split_message(normalize_wording(error.message))
    text, significant_lines = "\n".join(lines), select_significant_lines(lines)
    numeric_features = extract_numeric_features(text)
    message = outline = tuple(map(normalize_line, significant_lines))
    differences: Differences = frozendict()
    if failure.kind is FailureKind.BUILD:
        message = outline = _join_build_errors(error.message)
    elif not numeric_features.violation and (differences := extract_differences(lines)):
        outline = tuple(map(normalize_line, remove_operands("\n".join(significant_lines)).split("\n")))
    is_timeout = bool(_RUNNER_TIMEOUT.match(f"{error_type} {text[:20]}"))
    causes = [_parse_cause(cause_line)] if cause_line and not failure.causes else failure.causes
    return ErrorSignature(
        error_type=error_type,
        lines=tuple(lines[:_MAX_JOINED_LINES]),
        message=message,
        outline=outline,
        differences=differences,
        where_lines=extract_where_lines(lines),
        error_keywords=extract_error_keywords(text),
        numeric_features=numeric_features,
        http_statuses=tuple(map(extract_http_statuses, significant_lines)),
        is_http_error=is_http_related(error.statement, significant_lines),
        stack=build_stack(error.statement, error.frames, is_timeout=is_timeout, has_cause_frame=bool(cause_line)),
        assertion=failure.assertion,
        causes=tuple(map(_compute_cause_signature, causes)),
    )


def is_same_error(known: ErrorSignature, observed: ErrorSignature) -> bool:
    """Return whether the two agree in every part that both have."""
    return (
        is_same_origin(known, observed)
        and _is_same_message(known, observed)
        and known.error_keywords == observed.error_keywords
        and _have_same_statuses(known, observed)
        and all(map(_is_same_line, known.where_lines, observed.where_lines, strict=False))
        and _have_same_cause(known.causes, observed.causes)
        and are_numeric_features_similar(
            known.numeric_features, observed.numeric_features, is_same_assertion(known.stack, observed.stack)
        )
    )


def is_same_origin(known: ErrorSignature, observed: ErrorSignature) -> bool:
    """Return whether the two agree in everything but their messages."""
    return (
        are_equal_or_absent(known.error_type, observed.error_type)
        and are_equal_or_absent(known.assertion, observed.assertion)
        and is_same_stack(known.stack, observed.stack)
    )


def _is_same_message(known: ErrorSignature, observed: ErrorSignature) -> bool:
    if not known.message or not observed.message:
        return known.message == observed.message and known.error_type == observed.error_type
    if _is_joined_from(known, observed) or _is_joined_from(observed, known):
        return _have_similar_differences(known, observed)
    sources = known.differences.keys() & observed.differences.keys()
    if not sources:
        return all(map(_is_same_line, known.message, observed.message, strict=False))
    if not _have_similar_differences(known, observed):
        return False
    # After the first line, the message of a permutation describes the order.
    line_count = None if any(known.differences[source].items for source in sources) else 1
    return all(map(_is_same_line, known.outline[:line_count], observed.outline, strict=False))


def _have_similar_differences(known: ErrorSignature, observed: ErrorSignature) -> bool:
    sources = known.differences.keys() & observed.differences.keys()
    return all(are_differences_similar(known.differences[source], observed.differences[source]) for source in sources)


def _is_joined_from(pasted: ErrorSignature, original: ErrorSignature) -> bool:
    """Return whether the message of `pasted` is the first lines of `original` without their line breaks."""
    if len(pasted.lines) != 1 or not pasted.message[0].startswith(f"{original.message[0]} "):
        return False
    prefixes = (" ".join(original.lines[:count]) for count in range(2, len(original.lines) + 1))
    return pasted.message[0] in map(normalize_line, prefixes)


def _have_same_statuses(known: ErrorSignature, observed: ErrorSignature) -> bool:
    """Compare the HTTP statuses. One source may show that they are statuses where the other has only `503 == 200`."""
    lines = zip(known.http_statuses, observed.http_statuses, known.message, observed.message, strict=False)
    return not (known.is_http_error or observed.is_http_error) or all(
        known_statuses == observed_statuses or known_line != observed_line
        for known_statuses, observed_statuses, known_line, observed_line in lines
    )


def _have_same_cause(known: tuple[ErrorSignature, ...], observed: tuple[ErrorSignature, ...]) -> bool:
    """Return whether the last cause in one chain occurs in the other. A fragment may lack the end of the chain."""
    if not known or not observed:
        return True
    pairs = [*((known[-1], cause) for cause in observed), *((cause, observed[-1]) for cause in known)]
    return any(is_same_error(*pair) for pair in pairs)


def _is_same_line(first: str, second: str) -> bool:
    return first == second or _is_truncated_from(first, second) or _is_truncated_from(second, first)


def _is_truncated_from(line: str, whole_line: str) -> bool:
    """Return whether `line` is `whole_line` cut to a terminal's width, as in a runner's summary."""
    return line.endswith("...") and len(line) >= _MIN_TRUNCATED_LENGTH and whole_line.startswith(line[:-3])


def _parse_cause(line: str) -> ErrorDetail:
    match = _CAUSE_TYPE.match(line)
    return ErrorDetail(match[1], match[2]) if match else ErrorDetail(message=line)


def _compute_cause_signature(cause: ErrorDetail) -> ErrorSignature:
    """Compute a signature of the type and the first line of `cause`, which is all that some sources have."""
    first_line = cause.message.partition("\n")[0]
    return compute_error_signature(ErrorDetail(cause.error_type, first_line.replace("Caused by:", "")))


def _join_build_errors(message: str) -> tuple[str, ...]:
    """Return every error as one line, so that a list never matches a longer one. Parallel builds vary the order."""
    return ("\n".join(sorted(map(normalize_line, normalize_wording(message).split("\n")))),)
