"""Detection of tests that a JUnit report lists although they never ran.

The format has no marker for a run that stopped early, so each rule covers the way some producers write such tests.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from lxml.etree import _Element as Element

_MAX_SIBLING_COUNT = 200
_DEFAULT_SKIP_MESSAGE = re.compile(r"(?:(?:test was )?skipped\.?)?", re.IGNORECASE)
_FAILURE_SKIP_MESSAGE = re.compile(
    r"depends on |dependency failed|(?:earlier|previous|prior) (?:spec|test|fail)|(?:after|due to) (?:\w+ )?fail"
    r"|fail.?fast|BeforeAll|Unable to find executable|Required Files Missing",
    re.IGNORECASE,
)


def has_unrun_tests(root: Element, suites: Sequence[Element], failed_cases: Sequence[Element]) -> bool:
    """Return whether the report shows that tests did not run because of, or after, one of `failed_cases`."""
    if not failed_cases or root.get("name") == "jest tests":  # Jest lists only intentional skips.
        return False
    has_skips = next(root.iter("skipped"), None) is not None
    return (
        any(_was_not_run(case, root) for case in _list_unusual_cases(root, suites))
        or (has_skips and _ends_with_skips(list(root.iter("testcase")), failed_cases))
        or _has_shared_fixture_error(failed_cases)
        or any(_is_failed_suite(case) or (has_skips and _is_followed_by_skipped_suite(case)) for case in failed_cases)
    )


def _list_unusual_cases(root: Element, suites: Sequence[Element]) -> Iterable[Element]:
    """Return a superset of the cases that did not run, without visiting every case where the producer allows that."""
    if root.get("name") == "vitest tests":
        return root.iter("testcase")
    skipped_cases = [case for skip in root.iter("skipped") if (case := skip.getparent()) is not None]
    last_cases = (next(suite.iterchildren("testcase", reversed=True), None) for suite in suites)
    is_pytest = any(suite.get("name") == "pytest" for suite in suites)
    other_cases = root.iter("testcase") if is_pytest else (case for case in last_cases if case is not None)
    return [*(case for case in skipped_cases if case.tag == "testcase"), *other_cases]


def _was_not_run(case: Element, root: Element) -> bool:
    if len(case) == 0:
        is_interrupted = not case.get("name") and not case.get("classname")  # pytest
        is_pending = root.get("name") == "vitest tests" and case.get("time") == "0"  # It times to the nanosecond.
        return is_interrupted or is_pending
    if (skip := case.find("skipped")) is None:
        return False
    is_playwright = "id" in root.attrib and case.get("classname", "").endswith(("js", "ts", "jsx", "tsx"))
    if is_playwright:  # It annotates every intentional skip.
        return not any(item.get("name") in ("skip", "fixme") for item in case.iter("property"))
    if case.get("result") == "skipped":  # GoogleTest leaves the start time of a test that never started at the epoch.
        return case.get("timestamp", "").startswith(("1970-01-01", "1969-12-31"))
    return bool(_FAILURE_SKIP_MESSAGE.search(skip.get("message", "")))


def _ends_with_skips(cases: list[Element], failed_cases: Sequence[Element]) -> bool:
    """Return whether `cases` end with a failure and then only tests that were skipped without a reason."""
    last_run_case = next((case for case in reversed(cases) if not _is_skipped_without_reason(case)), None)
    if last_run_case is None or last_run_case not in failed_cases:
        return False
    return last_run_case.get("name") != cases[-1].get("name")


def _is_followed_by_skipped_suite(case: Element) -> bool:
    """Return whether `case` is the first of its suite and all others were skipped, as after PHPUnit's class hook."""
    next_case = next(case.itersiblings("testcase"), None)
    if next_case is None or next_case.find("skipped") is None:
        return False
    if next(case.itersiblings("testcase", preceding=True), None) is not None:
        return False
    return _ends_with_skips([case, *case.itersiblings("testcase")], [case])


def _has_shared_fixture_error(failed_cases: Sequence[Element]) -> bool:
    """Return whether pytest reports one setup error for several tests."""
    messages = [error.get("message", "") for case in failed_cases for error in case.iterchildren("error")]
    error_types = [message.partition(":")[0] for message in messages if message.startswith("failed on setup with ")]
    return len(set(error_types)) < len(error_types)


def _is_skipped_without_reason(case: Element) -> bool:
    skip = case.find("skipped")
    if skip is None or skip.get("type") or (skip.text or "").strip() or case.find("properties") is not None:
        return False
    return bool(_DEFAULT_SKIP_MESSAGE.fullmatch(skip.get("message", "")))


def _is_failed_suite(case: Element) -> bool:
    """Return whether `case` stands for a class or suite whose hook failed, or belongs to a suite that never ended."""
    name, class_name, suite = case.get("name", ""), case.get("classname", ""), case.getparent()
    if case.tag != "testcase" or suite is None:
        return False
    is_java_class = name in ("", class_name) and re.fullmatch(r"(?:[a-z]\w*\.)*[A-Z][\w$]*", class_name)
    if class_name == "junit.framework.TestSuite" or (is_java_class and case.find("*[@type]") is not None):
        return True
    if any(child.get("type") == "testCodeFailure" and child.tag == "failure" for child in case):
        # node:test times a suite when it ends.
        return suite.tag == "testsuite" and "hostname" in suite.attrib and "time" not in suite.attrib
    if not class_name.endswith(("js", "ts", "jsx", "tsx")):
        return False
    siblings = case.itersiblings("testcase", preceding=True)  # Vitest lists a suite's error after its skipped tests.
    return any(
        sibling.get("name", "").startswith(f"{name} > ") and sibling.find("skipped") is not None
        for sibling in islice(siblings, _MAX_SIBLING_COUNT)
    )
