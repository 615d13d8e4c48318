"""Infers the category of a failure's cause from its error message."""

import re
from enum import StrEnum

from bot.domain.failure import Failure, FailureKind
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.tolerance import parse_tolerance_violation

_MAX_MESSAGE_LENGTH = 600  # The rest of a message usually holds value dumps and the test's log output.


class CauseCategory(StrEnum):
    TOLERANCE = "tolerance"
    MEMORY = "memory"
    RACE = "race"
    PORT = "port"
    FILE = "file"
    NETWORK = "network"
    TIMEOUT = "timeout"
    ORDER = "order"


_PATTERNS = {  # The most specific category comes first: a connection timeout is a network error.
    CauseCategory.MEMORY: r"out ?of ?memory|\bmemoryerror|bad_alloc|cannot allocate memory|\benomem\b|oom-?kill",
    CauseCategory.RACE: r"data race|race detected|threadsanitizer|concurrentmodification|concurrent map|deadlock"
    r"|changed size during iteration|collection was modified|staleelementreference|detached from the dom",
    CauseCategory.PORT: r"address (?:already )?in use|addrinuse|bindexception|port is already (?:allocated|in use)"
    r"|only one usage of each socket address",
    CauseCategory.FILE: r"fileexistserror|filealreadyexists|\b(?:eexist|ebusy|enotempty|etxtbsy)\b|text file busy"
    r"|directory (?:is )?not empty|being used by another process|database is locked|: file exists",
    CauseCategory.NETWORK: r"connection ?(?:was )?(?:reset|refused|aborted|timed out)"
    r"|\beconn(?:reset|refused)|socket hang up"
    r"|\b(?:etimedout|enotfound|eai_again|gaierror)\b|unknownhost|name resolution|no such host|could not resolve host"
    r"|network is unreachable|(?:connect|read|socket) ?time(?:d )?out|handshake timeout|remotedisconnected"
    r"|\b50[234]:? (?:server error|bad gateway|service unavailable|gateway time)",
    CauseCategory.TIMEOUT: r"timeout(?:error|exception|expired)|timed out|deadline ?exceeded"
    r"|timeout (?:of |after |>)?\d|exceeded timeout|timeout (?:exceeded|expired|waiting)|condition never satisfied",
    CauseCategory.ORDER: r"different order|not in the same order|in the same order\) but|duplicate key value"
    r"|unique constraint failed|already (?:been )?(?:registered|initiali[sz]ed)",
}
_COMPARISON = compile_regex(
    r"assert (.+) == (.+)|expected: ?<(.+)> but was: ?<(.+)>|differ: (.+) != (.+)", re.IGNORECASE
)


def infer_cause_category(failure: Failure) -> CauseCategory | None:
    """Return the category that the message of `failure` supports, or None."""
    if violation := parse_tolerance_violation(failure.message):
        return None if violation.is_large else CauseCategory.TOLERANCE
    text = f"{failure.error_type}: {failure.message[:_MAX_MESSAGE_LENGTH]}".lower()
    if cause := next((cause for cause, pattern in _PATTERNS.items() if re.search(pattern, text)), None):
        return cause
    if failure.kind == FailureKind.TIMEOUT:
        return CauseCategory.TIMEOUT
    return CauseCategory.ORDER if _has_reordered_items(failure.headline[:_MAX_MESSAGE_LENGTH]) else None


def _has_reordered_items(headline: str) -> bool:
    comparison = _COMPARISON.search(headline)
    if not comparison or "..." in headline:
        return False
    left, right = (side.strip("[]()").split(", ") for side in comparison.groups() if side)
    return left != right and sorted(left) == sorted(right)
