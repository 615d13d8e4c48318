"""Detection of the failed cases of a JUnit report that passed on a retry."""

import re

from lxml.etree import XPath
from lxml.etree import _Element as Element

from bot.parsing.traces.trace import Trace

_FLAKY_TAGS = ("flakyFailure", "flakyError")
FAILURE_TAGS = ("failure", "error", "rerunFailure", "rerunError", *_FLAKY_TAGS)  # In order of precedence.

_FUNCTION_NAME = re.compile(r"[\w$]+(?:[/\[(].*)?|.*\(\)")
_TEST_FUNCTION = re.compile(r"test(?:_|[A-Z\d])|Test[A-Z_\d]")
_JVM_TYPE = re.compile(r"(?:java|kotlin|org|junit|com|io)\.")
_FREE_TITLE_FILE = re.compile(r"\.(?:[cm]?[jt]sx?|rb|feature)\b")  # Languages with free-text test titles.
_SCHEMA_ATTRIBUTE = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_CASE_NAMES = XPath("testcase/@name", smart_strings=False)
_HAS_LATER_DUPLICATE = XPath("following-sibling::testcase/@name = string(@name)", regexp=False)

type _CaseKey = tuple[str | None, str | None]


class JUnitAttemptIndex:
    """The last attempt of each test in a report."""

    def __init__(self, root: Element) -> None:
        # Surefire marks its retries, and repeats a name for each row of a TestNG data provider.
        self._repeats_are_retries = "surefire-test-report" not in root.get(_SCHEMA_ATTRIBUTE, "")
        self._scanned_suites: set[Element] = set()
        self._last_attempts_by_suite: dict[Element, dict[_CaseKey, Element]] = {}

    def has_passed_on_retry(self, case: Element, error_element: Element, trace: Trace) -> bool:
        if error_element.tag in _FLAKY_TAGS or case.get("flaky") == "true":
            return True
        if not self._repeats_are_retries or case.tag != "testcase" or not _has_unique_name(case, trace):
            return False
        last_attempt = self._find_last_attempt(case)
        return last_attempt is not case and _has_passed(last_attempt)

    def _find_last_attempt(self, case: Element) -> Element:
        """Return the last case with the name of `case` in its suite. Other suites are other browsers or hosts."""
        suite = case.getparent()
        if suite is None:
            return case
        if suite not in self._scanned_suites:  # One scan is faster than indexing; one per failure would be quadratic.
            self._scanned_suites.add(suite)
            if not _HAS_LATER_DUPLICATE(case):
                return case
        if suite not in self._last_attempts_by_suite:
            self._last_attempts_by_suite[suite] = _index_last_attempts(suite)
        return self._last_attempts_by_suite[suite].get(_get_case_key(case), case)


def _index_last_attempts(suite: Element) -> dict[_CaseKey, Element]:
    """Map each name in `suite` to its last case. Return an empty map if no name repeats, which is quick to check."""
    names = _CASE_NAMES(suite)
    if len(set(names)) == len(names):
        return {}
    return {_get_case_key(case): case for case in suite.iterchildren("testcase")}


def _has_unique_name(case: Element, trace: Trace) -> bool:
    """Return whether `case` is named after a function, so that a repeat is a retry. Two tests can share a title."""
    class_name, name = case.get("classname", "").strip(), case.get("name", "")
    locations = " ".join([class_name, case.get("file", ""), *(frame.path for frame in trace.frames)])
    if class_name == name or not _FUNCTION_NAME.fullmatch(name) or _FREE_TITLE_FILE.search(locations):
        return False
    return bool(_TEST_FUNCTION.match(name) or _JVM_TYPE.match(trace.error_type))


def _get_case_key(case: Element) -> _CaseKey:
    return case.get("classname"), case.get("name")


def _has_passed(case: Element) -> bool:
    has_run = case.get("status") not in ("notrun", "disabled", "skipped") and case.get("result") != "suppressed"
    return has_run and next(case.iterchildren(*FAILURE_TAGS, "skipped"), None) is None
