"""xUnit.net's XML reports."""

from dataclasses import replace

from lxml.etree import _Element as Element

from bot.domain.failure import Failure, ParseResult
from bot.parsing.reports.document import get_name_attribute, limit_failure_elements, sum_count_attributes
from bot.parsing.reports.dotnet_errors import parse_dotnet_failure

XUNIT_ROOT_TAGS = ("assemblies", "assembly")


def parse_xunit_report(root: Element) -> ParseResult:
    """Parse the failed tests, and the `error` elements, which arose outside any test, as in a fixture's cleanup."""
    failed_tests = [test for test in root.iter("test") if test.get("result") == "Fail"]
    failures = tuple(map(_parse_failure, limit_failure_elements([*failed_tests, *root.iterfind(".//errors/error")])))
    declared_count = sum_count_attributes(root.iter("assembly"), "failed", "errors")
    return ParseResult(failures, declared_count <= len(failures) and all(failure.test for failure in failures))


def _parse_failure(element: Element) -> Failure:
    test = get_name_attribute(element, "name") if element.tag == "test" else None
    failure = parse_dotnet_failure(element, test, "xunit", "failure/message", "failure/stack-trace")
    declared_type = next((get_name_attribute(child, "exception-type") for child in element.iter("failure")), "")
    return replace(failure, error_type=failure.error_type or declared_type)
