"""JUnit XML, in its many dialects."""

import re
from dataclasses import replace

from lxml.etree import _Element as Element

from bot.domain.failure import MAX_FAILURES, MAX_OTHER_ERRORS, Failure, FailureKind, ParseResult, deduplicate_failures
from bot.parsing.reports.document import get_name_attribute, limit_failure_elements, sum_count_attributes
from bot.parsing.reports.junit_attempts import FAILURE_TAGS, JUnitAttemptIndex
from bot.parsing.reports.junit_errors import extract_junit_error
from bot.parsing.reports.junit_unrun import has_unrun_tests
from bot.parsing.runners.jest import classify_load_failure
from bot.parsing.traces.chains import find_test_method_file
from bot.parsing.traces.javascript import parse_javascript_error
from bot.parsing.traces.python import mark_import_error
from bot.parsing.traces.trace import Trace, combine_traces

JUNIT_ROOT_TAGS = ("testsuites", "testsuite")

_SCRIPT = re.compile(r".*\.[cm]?[jt]sx?")
_FINAL_ATTEMPT_TAGS = ("failure", "error")
_JEST_LOAD_ERROR = "Test suite failed to run"
_NODE_TYPES = ("testCodeFailure", "testTimeoutFailure", "hookFailed", "cancelledByParent", "uncaughtException")
_ONLY_STATUS = re.compile(r"(?:\s*(?:Failed|=== \w+ .*|--- FAIL: .*)$)*", re.MULTILINE)
# The messages of cases that represent all tests of a package or process.
_PLACEHOLDER_MESSAGES = frozendict(
    {
        FailureKind.BUILD: re.compile(r"Build error$"),
        FailureKind.TIMEOUT: re.compile(r"Timeout occurred\. Please note"),
        FailureKind.CRASH: re.compile(
            r"Runtime error$|Forked Java VM exited|.*crashed while running|.*for Gradle Test Executor"
        ),
    }
)


def parse_junit_report(root: Element) -> ParseResult:
    """Parse the failed cases, and the errors directly under a suite, where the run failed outside any case."""
    errors_by_case: dict[Element, list[Element]] = {}
    suites: list[Element] = []
    for element in root.iter("testsuite", *FAILURE_TAGS):  # One traversal: each visits every case.
        if element.tag == "testsuite":
            suites.append(element)
        elif (case := element.getparent()) is not None:
            errors_by_case.setdefault(case, []).append(element)
    cases = [case for case in errors_by_case if not _is_todo(case) and not _repeats_load_error(case)]
    attempts = JUnitAttemptIndex(root)
    failures_by_case = {
        case: _parse_case(case, errors_by_case[case], attempts) for case in limit_failure_elements(cases)
    }
    failures = [failure for case_failures in failures_by_case.values() for failure in case_failures]
    failed_cases = [case for case, case_failures in failures_by_case.items() if not case_failures[0].passed_on_retry]
    is_complete = (
        len(cases) <= MAX_FAILURES
        and all(failure.test and failure.kind is FailureKind.TEST for failure in failures)
        and not any(_is_python_load_error(case, element.get("message", "")) for case in cases for element in case)
        and _count_declared_failures(root, suites) <= sum(map(len, errors_by_case.values()))
        and not has_unrun_tests(root, suites, failed_cases)
    )
    return ParseResult(_remove_redundant_failures(failures), is_complete)


def _parse_case(case: Element, error_elements: list[Element], attempts: JUnitAttemptIndex) -> list[Failure]:
    """Parse every error of the attempt that decides `case`.

    They are one failure or several, as in the runner's log: those of JavaScript print one block per error.
    """
    first, *others = sorted(error_elements, key=lambda element: FAILURE_TAGS.index(str(element.tag)))
    others = [element for element in others if element.tag in _FINAL_ATTEMPT_TAGS][:MAX_OTHER_ERRORS]
    trace, lines = extract_junit_error(first, case)
    if path := _find_unloadable_file(case):
        trace = parse_javascript_error(lines, 1) if _JEST_LOAD_ERROR in "".join(lines[:1]) else trace
        failure = classify_load_failure(trace.build_failure(None, lines, first.sourceline, path))
        return [replace(failure, runner="junit")]
    errors = [(first, trace, lines), *((element, *extract_junit_error(element, case)) for element in others)]
    if others and not any(_SCRIPT.fullmatch(frame.path) for _, error, _ in errors for frame in error.frames):
        all_lines = [line for _, _, error_lines in errors for line in error_lines]
        errors = [(first, combine_traces(error for _, error, _ in errors), all_lines)]
    passed_on_retry = attempts.has_passed_on_retry(case, first, trace)
    return [_build_failure(case, *error, passed_on_retry) for error in errors]


def _build_failure(
    case: Element, error_element: Element, trace: Trace, lines: list[str], passed_on_retry: bool
) -> Failure:
    test, script = _get_test_name(case, error_element), _SCRIPT.fullmatch(case.get("classname", ""))
    file = case.get("file") or (script[0] if script else find_test_method_file(trace, test))
    message = error_element.get("message", "")
    kind = next((kind for kind, pattern in _PLACEHOLDER_MESSAGES.items() if pattern.match(message)), None)
    failure = trace.build_failure(
        test, lines, error_element.sourceline, file, kind, runner="junit", passed_on_retry=passed_on_retry
    )
    return mark_import_error(failure) if _is_python_load_error(case, message) else failure


def _get_test_name(case: Element, error_element: Element) -> str | None:
    """Return the name as the runner's log prints it.

    Jest and Mocha repeat the `classname` in the `name`; Vitest and Playwright put the file there.
    """
    if case.tag != "testcase":
        return None
    class_name, name = get_name_attribute(case, "classname"), get_name_attribute(case, "name")
    if error_element.get("type") in _NODE_TYPES:  # The `classname` is always "test".
        suites = [get_name_attribute(suite, "name") for suite in case.iterancestors("testsuite")]
        return " > ".join([*reversed(suites), name])
    if class_name in (name, "junit.framework.TestSuite"):  # Ant uses the latter for a class that failed as a whole.
        return name or None
    if name.startswith((f"{class_name}.", f"{class_name} ", f"{class_name}::")) or name.endswith(f" {class_name}"):
        return name
    return (" > " if _SCRIPT.fullmatch(class_name) else ".").join(filter(None, (class_name, name)))


def _is_python_load_error(case: Element, message: str) -> bool:
    """Return whether `case` stands for a module that pytest, unittest or nose could not load."""
    return message == "collection failure" or case.get("classname", "").startswith(
        ("unittest.loader.", "nose.failure.")
    )


def _is_todo(case: Element) -> bool:
    return len(case) > 1 and any(skip.get("type") == "todo" for skip in case.iterchildren("skipped"))


def _repeats_load_error(case: Element) -> bool:
    """Return whether `case` is jest-junit's second entry for an unloadable file, which has the error as JSON."""
    if case.get("classname") != _JEST_LOAD_ERROR:
        return False
    previous_case = case.getprevious()
    return previous_case is not None and previous_case.attrib == case.attrib


def _find_unloadable_file(case: Element) -> str | None:
    """Return the path of the JavaScript test file that `case` stands for, if the file failed as a whole."""
    name, class_name = case.get("name", ""), case.get("classname")
    is_node_process = class_name == "test" and "exitCode: " in case.findtext("failure", "")
    is_vitest_file = class_name == name and case.getroottree().getroot().get("name") == "vitest tests"
    return name if class_name == _JEST_LOAD_ERROR or is_node_process or is_vitest_file else None


def _remove_redundant_failures(failures: list[Failure]) -> tuple[Failure, ...]:
    """Remove attempts that failed alike, and Go's parent tests that only propagate a subtest's failure."""
    parents = {((failure.test or "").rpartition("/")[0], failure.passed_on_retry) for failure in failures}
    own_failures = (
        failure
        for failure in failures
        if (failure.test, failure.passed_on_retry) not in parents or not _ONLY_STATUS.fullmatch(failure.message)
    )
    return tuple(deduplicate_failures(own_failures))


def _count_declared_failures(root: Element, suites: list[Element]) -> int:
    """Return the largest count in the headers. An outer suite's may or may not include its inner suites'."""
    outer_suites = {suite.getparent() for suite in suites}
    inner_count = sum_count_attributes((suite for suite in suites if suite not in outer_suites), "failures", "errors")
    return max(inner_count, sum_count_attributes([root], "failures"), sum_count_attributes([root], "errors"))
