"""Decides which branches are bases, whose runs count as the state of the project."""

import re

from config.repository.settings import DEFAULT_BASE_BRANCHES, matches_any_wildcard

_VERSION_BRANCH = re.compile(r"(?:v|(?P<prefix>[a-z][a-z-]*)-)?\d+\.\d+(?:\.\d+)?", re.IGNORECASE)


def is_base_branch(branch: str, patterns: tuple[str, ...], project_name: str | None) -> bool:
    """Return whether `branch` matches `patterns` or, if those are the default, is named for a version of the project.

    The version may follow only `v`, `branch-` or `project_name`, because `python-3.15` is more likely an upgrade under
    test. If `project_name` is None it is unknown, and any prefix is accepted.
    """
    if matches_any_wildcard(branch, patterns):
        return True
    match = _VERSION_BRANCH.fullmatch(branch) if patterns == DEFAULT_BASE_BRANCHES else None
    if not match:
        return False
    return project_name is None or (match["prefix"] or "branch").lower() in ("branch", project_name.lower())
