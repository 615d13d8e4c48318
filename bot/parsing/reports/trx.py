"""Visual Studio's TRX reports."""

from dataclasses import replace

from lxml.etree import _Element as Element

from bot.domain.failure import Failure, FailureKind, ParseResult
from bot.parsing.reports.document import get_name_attribute, limit_failure_elements, sum_count_attributes
from bot.parsing.reports.dotnet_errors import parse_dotnet_failure

TRX_ROOT_TAGS = ("TestRun",)

_FAILED_OUTCOMES = ("Failed", "Error", "Timeout", "Aborted")
_INTERRUPTED_OUTCOMES = (
    "Aborted",
    "Timeout",
    "Disconnected",
    "InProgress",
    "PassedButRunAborted",
    "Pending",
    "NotRunnable",
)


def parse_trx_report(root: Element) -> ParseResult:
    results = [result for group in root.iter("Results", "InnerResults") for result in group]
    failed_results = [result for result in results if result.get("outcome") in _FAILED_OUTCOMES]
    class_names = {test.get("id"): _get_class_name(test) for test in root.iter("UnitTest")} if failed_results else {}
    failures = [
        _parse_failure(result, class_names) for result in limit_failure_elements(filter(_is_innermost, failed_results))
    ]
    errors = [run_info for run_info in root.iter("RunInfo") if _is_run_error(run_info)]
    crashes = [
        _parse_crash(run_info)
        for run_info in limit_failure_elements(errors)
        if "abort" in run_info.findtext("Text", "").lower()
    ]
    return ParseResult((*failures, *crashes), not errors and _are_results_complete(root, results, failed_results))


def _are_results_complete(root: Element, results: list[Element], failed_results: list[Element]) -> bool:
    summary = root.find("ResultSummary")
    if summary is None or any(element.get("outcome") in _INTERRUPTED_OUTCOMES for element in (summary, *results)):
        return False
    if sum_count_attributes(summary.iter("Counters"), "total") > len(results):
        return False
    declared_count = sum_count_attributes(summary.iter("Counters"), "failed", "error", "timeout", "aborted")
    return max(declared_count, summary.get("outcome") in _FAILED_OUTCOMES) <= len(failed_results)


def _is_innermost(result: Element) -> bool:
    """Return whether `result` has no failed row. A data-driven test fails along with any of its rows."""
    return not any(row.get("outcome") in _FAILED_OUTCOMES for row in result.iterfind("InnerResults/*"))


def _is_run_error(run_info: Element) -> bool:
    """Return whether `run_info` is an error of the run, rather than xUnit.net's copy of a failed test."""
    return run_info.get("outcome") in _FAILED_OUTCOMES and not run_info.findtext("Text", "").rstrip().endswith("[FAIL]")


def _get_class_name(test: Element) -> str:
    return next((get_name_attribute(method, "className").partition(",")[0] for method in test.iter("TestMethod")), "")


def _parse_failure(result: Element, class_names: dict[str | None, str]) -> Failure:
    name, class_name = get_name_attribute(result, "testName"), class_names.get(result.get("testId"), "")
    test = name if class_name in name else f"{class_name}.{name}"
    return parse_dotnet_failure(result, test, "trx", "Output/ErrorInfo/Message", "Output/ErrorInfo/StackTrace")


def _parse_crash(run_info: Element) -> Failure:
    return replace(parse_dotnet_failure(run_info, None, "trx", "Text", "Exception"), kind=FailureKind.CRASH)
