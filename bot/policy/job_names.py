"""Compares the patterns of `required-checks` with the names of jobs that have not started.

GitHub reports such a job once, without its matrix values or called jobs, and with the expressions of its name
unevaluated. A name from the workflow file has `UNKNOWN_NAME_PART` for what only the run determines.
"""

import math
import re
from collections.abc import Iterable

from bot.workflows.names import UNKNOWN_NAME_PART
from config.repository.settings import matches_any_wildcard


def has_wildcard(pattern: str) -> bool:
    return bool(set(pattern) & set("*?"))


def may_expand_to(job_name: str, pattern: str) -> bool:
    """Return whether a job that never started could have matched `pattern` if it had."""
    name_prefix, pattern_prefix = _get_literal_prefix(job_name), re.split(r"[*?]", pattern.lower(), maxsplit=1)[0]
    return name_prefix.startswith(pattern_prefix) or pattern_prefix.startswith(name_prefix)


def is_expansion_of(job_name: str, skipped_name: str) -> bool:
    """Return whether `job_name` is a name that the skipped job `skipped_name` can have when it runs."""
    name, prefix = job_name.lower(), _get_literal_prefix(skipped_name)
    if prefix != skipped_name.lower():
        return name.startswith(prefix)
    return name == prefix or name.startswith((f"{prefix} (", f"{prefix} / "))


def count_possible_matches(defined_names: Iterable[str], pattern: str) -> float:
    """Return how many jobs with the `defined_names` of a workflow file can match `pattern`.

    It is infinite if one with an unknown part can, because a matrix that the run computes may repeat it.
    """
    matches = [name for name in defined_names if _may_match(name, pattern)]
    return math.inf if any(UNKNOWN_NAME_PART in name for name in matches) else len(matches)


def _may_match(defined_name: str, pattern: str) -> bool:
    if UNKNOWN_NAME_PART not in defined_name:
        return matches_any_wildcard(defined_name, (pattern,))
    if has_wildcard(pattern):
        return may_expand_to(defined_name, pattern)
    return matches_any_wildcard(pattern, (defined_name.replace(UNKNOWN_NAME_PART, "*"),))


def _get_literal_prefix(job_name: str) -> str:
    return re.split(r"\$\{\{|\b(?:matrix|inputs|needs|format)[.(]", job_name.lower(), maxsplit=1)[0]
