"""The signature of a failure: its test and its errors."""

import re
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256

from bot.domain.failure import Failure, Frame
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.names import compute_test_key, tokenize_test_name
from bot.signatures.errors import ErrorSignature, compute_error_signature

MAX_KEY_LENGTH = 200

# A line of only these words, such as a runner's closing line, says that something failed and not what.
_GENERIC_WORDS = frozenset(
    """a above an and are assert assertionerror at build check checks code command complete completed detail details
    during elifecycle error errors execution exit exited fail failed failing failure failures false fatal finished for
    found had has have in info job log logs make more multiple non npm null occurred of one or out output pass
    passed please process returned run running script see skipped some spec specs status step suite suites task
    test tests the there total was were with zero""".split()  # noqa: SIM905
)
_EXIT_STATUS = compile_regex(
    r".*\bexit(?:ed)?(?: with)?(?: error)?(?: code| status)?:? [-#\d]+(?: during.*)?\W*|.{0,11}\.\.\.", re.IGNORECASE
)
_BARE_COMPARISON = compile_regex(r"(?:assert )?\S*[#\]}]\S* [=!<>]+ \S+")
_GENERIC_TYPES = frozenset({"", "Error", "Exception", "Failed", "Failure", "failure", "error"})
_ASSERTION_TYPE = compile_regex(r"Assert|Comparison|Expectation|^Fail|NotSatisfied")
_CHECKING_FUNCTION = compile_regex(r"(?i:wait|until|eventually|retry|poll|assert|expect|verify|check)")
_TEST_FUNCTION = compile_regex(r"(?:^|[.$])[Tt]est|<|^$|^block |^func\d*$")


@dataclass(frozen=True, slots=True)
class Signature:
    key: str  # The index key. Tests of one name in different classes share it.
    id: str  # Only a name: `is_same_failure` may join two ids, or separate two failures that have one.
    name_tokens: tuple[str, ...]
    errors: tuple[ErrorSignature, ...]  # The main error is first.
    incidental_errors: tuple[ErrorSignature, ...]  # Another occurrence need not have these.

    @property
    def error_type(self) -> str:
        return self.errors[0].error_type

    @property
    def message(self) -> tuple[str, ...]:
        return self.errors[0].message


@lru_cache(maxsize=1024)
def compute_signature(failure: Failure) -> Signature | None:
    """Compute the signature of `failure`, or return None if it has too little detail to be recognized again."""
    name_tokens = tokenize_test_name(failure.test) if failure.test else ()
    other_errors = [(error.is_incidental, compute_error_signature(error)) for error in failure.other_errors or ()]
    errors = (compute_error_signature(failure), *(error for is_incidental, error in other_errors if not is_incidental))
    if not any(_is_specific(error, has_test=bool(name_tokens)) for error in errors):
        return None
    if name_tokens:
        key = compute_test_key(name_tokens)
    else:
        key = errors[0].error_type or "".join(errors[0].message[:1]) or failure.kind.value
    other_ids = sorted({_hash_parts(*_list_id_parts(error)) for error in errors[1:]})
    return Signature(
        key=key[-MAX_KEY_LENGTH:],
        id=_hash_parts(name_tokens, *_list_id_parts(errors[0]), *other_ids),
        name_tokens=name_tokens,
        errors=errors,
        incidental_errors=tuple(error for is_incidental, error in other_errors if is_incidental),
    )


def compute_root_cause_id(failure: Failure) -> str | None:
    """Compute an id that is equal for different tests with one error at one location outside them, such as a fixture.

    A helper that waits or checks has one message for every caller, so the location is that of its caller.
    """
    signature = compute_signature(failure)
    if not signature or not signature.name_tokens:
        return None
    error = signature.errors[0]
    numbers = error.numeric_features
    message = _list_message_lines(error)
    if not message or _ASSERTION_TYPE.search(error.error_type) or numbers.comparison or numbers.violation:
        return None
    callers = (frame for frame in reversed(error.stack.frames) if not _CHECKING_FUNCTION.search(frame.function))
    frame = next(callers, Frame(""))
    if _TEST_FUNCTION.search(frame.function) or signature.name_tokens[-1] in re.findall(r"\w+", frame.function):
        return None
    return _hash_parts(error.error_type, message, _HashedFrame(frame), error.is_http_error and error.http_statuses)


class _HashedFrame:
    """The serialization of a frame inside an id. Ids are stored, so it must not depend on class or field names."""

    def __init__(self, frame: Frame) -> None:
        self._text = f"Frame(path={frame.path!r}, function={frame.function!r})"

    def __repr__(self) -> str:
        return self._text


def _is_specific(error: ErrorSignature, *, has_test: bool) -> bool:
    """Return whether `error` has a statement, a message, or a type that identifies it within a test."""
    if error.stack.statement or error.causes or not all(map(_is_generic_line, error.message)):
        return True
    if error.error_type == "AssertionError":
        return has_test and bool(error.stack.frames)
    return has_test and error.error_type not in _GENERIC_TYPES


def _is_generic_line(line: str) -> bool:
    if _BARE_COMPARISON.fullmatch(line):
        return False
    return bool(_EXIT_STATUS.fullmatch(line)) or _GENERIC_WORDS.issuperset(re.findall(r"[^\W\d]+", line.lower()))


def _list_id_parts(error: ErrorSignature) -> tuple[object, ...]:
    return (
        error.error_type,
        _list_message_lines(error),
        error.stack.statement,
        tuple(map(_HashedFrame, error.stack.frames)),
        sorted(error.error_keywords),
        error.is_http_error and error.http_statuses,
    )


def _list_message_lines(error: ErrorSignature) -> tuple[str, ...]:
    root_causes = (": ".join(("Caused by", cause.error_type, *cause.message)) for cause in error.causes[-1:])
    return (*error.message, *root_causes)


def _hash_parts(*parts: object) -> str:
    """Hash the `repr` of `parts`, which may contain only built-in types and `_HashedFrame`."""
    return sha256(ascii(parts).encode()).hexdigest()[:12]
