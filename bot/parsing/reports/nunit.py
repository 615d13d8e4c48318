"""NUnit's XML reports, versions 2 and 3."""

from lxml.etree import _Element as Element

from bot.domain.failure import Failure, ParseResult
from bot.parsing.reports.document import get_name_attribute, limit_failure_elements, sum_count_attributes
from bot.parsing.reports.dotnet_errors import parse_dotnet_failure

NUNIT_ROOT_TAGS = ("test-run", "test-results", "test-suite")

_FAILED_RESULTS = ("Fail", "Error", "Cancelled")
_UNRUN_RESULTS = ("NotRunnable", "Invalid", "Cancelled")


def parse_nunit_report(root: Element) -> ParseResult:
    cases = list(filter(_has_failed, root.iter("test-case")))
    failed_ancestors = {suite for case in cases for suite in case.iterancestors()}
    suites = list(filter(_has_own_failure, root.iter("test-suite")))
    elements = cases + [suite for suite in suites if suite not in failed_ancestors]
    failures = tuple(map(_parse_failure, limit_failure_elements(elements)))
    has_other_problem = bool(suites) or any(map(_was_not_run, root.iter()))
    declared_count = max(sum_count_attributes([root], "failed", "failures", "errors"), _has_failed(root))
    is_complete = not has_other_problem and declared_count <= len(failures)
    return ParseResult(failures, is_complete and all(failure.test for failure in failures))


def _has_failed(element: Element) -> bool:
    if result := element.get("result"):
        return result.startswith(_FAILED_RESULTS)
    success = element.get("success", "").lower()
    return success == "false" or (not success and element.find("failure") is not None)


def _has_own_failure(suite: Element) -> bool:
    """Return whether `suite` failed in its setup or teardown, or failed to load."""
    is_own = suite.get("site") in ("SetUp", "TearDown") or suite.get("runstate") == "NotRunnable"
    return is_own and _has_failed(suite)


def _was_not_run(element: Element) -> bool:
    return element.get("result") in _UNRUN_RESULTS or element.get("label") in _UNRUN_RESULTS


def _parse_failure(element: Element) -> Failure:
    test = get_name_attribute(element, "fullname") or get_name_attribute(element, "name")
    message_path = "reason/message" if element.find("failure") is None else "failure/message"
    return parse_dotnet_failure(element, test, "nunit", message_path, "failure/stack-trace")
