"""Removal of the cases that do not affect the result from a large JUnit report, while it is being parsed."""

from lxml.etree import _Element as Element

from bot.domain.failure import MAX_FAILURES
from bot.parsing.reports.junit_attempts import FAILURE_TAGS

_MAX_FAILED_CASES = 2 * MAX_FAILURES  # The result is incomplete with half as many.


class JUnitCasePruner:
    """Keeps the failed cases, their later attempts, and the last of each run of cases with one other outcome."""

    def __init__(self) -> None:
        self._failed_names: set[str | None] = set()
        self._failed_count = 0
        self._previous_case: Element | None = None
        self._previous_outcome: object = None

    def add_case(self, case: Element) -> None:
        """Take the next parsed `case`, and remove the previous one from the tree if `case` can stand for it."""
        outcome = self._get_outcome(case)
        if outcome is not None and outcome == self._previous_outcome and self._previous_case is not None:
            _remove_case(self._previous_case, case.getparent())
        self._previous_case, self._previous_outcome = case, outcome

    def _get_outcome(self, case: Element) -> object:
        """Return what the rules for unrun tests read from `case`, or None if `case` must be kept."""
        name = case.get("name")
        children = [child for child in case if not str(child.tag).endswith(("-out", "-err"))] if len(case) else []
        if any(str(child.tag).rpartition("}")[2] in FAILURE_TAGS for child in children):
            self._failed_count += 1
            if self._failed_count > _MAX_FAILED_CASES:
                return "failed"
            self._failed_names.add(name)
        if not name or name in self._failed_names:
            return None
        details = [(element.tag, element.items()) for child in children for element in child.iter()]
        if any(str(tag).endswith("skipped") for tag, _ in details):
            return details, case.get("result"), case.get("timestamp", "")[:4]
        return case.get("time") == "0" and case.getroottree().getroot().get("name") == "vitest tests"


def _remove_case(case: Element, current_suite: Element | None) -> None:
    """Remove `case` from `current_suite`, or remove its finished suite if that has no other child and no failure."""
    if (suite := case.getparent()) is None:
        return
    if suite is current_suite:
        suite.remove(case)
    elif (
        case.getprevious() is None
        and case.getnext() is None
        and (parent := suite.getparent()) is not None
        and all(suite.get(attribute, "0") == "0" for attribute in ("failures", "errors"))
    ):
        parent.remove(suite)
