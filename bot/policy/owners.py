"""Chooses the owners of a flaky test."""

from bot.parsing.codeowners import list_code_owners
from config.repository.issues import IssueSettings
from config.repository.settings import matches_any_wildcard


def choose_owners(settings: IssueSettings, codeowners: str, test: str | None, path: str | None) -> tuple[str, ...]:
    """Return the owners in the last setting that matches `test` or `path`, else in CODEOWNERS, else the fallback."""
    names = [name for name in (test, path) if name]
    configured_owners = (
        entry.by for entry in reversed(settings.owned) if any(matches_any_wildcard(name, entry.tests) for name in names)
    )
    return (
        next(configured_owners, ()) or (list_code_owners(codeowners, path) if path else ()) or settings.fallback_owners
    )
