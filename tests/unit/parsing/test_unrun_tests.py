"""A result is incomplete if a runner's output or report shows that tests did not run."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.failure import Failure, Frame
from bot.parsing.logs import parse_log as parse_log_chunks
from bot.parsing.reports.parser import parse_report
from bot.parsing.setup_failures import has_setup_failure
from tests.support.paths import OUTPUT_FIXTURES

FAILED_CASE = '<testcase classname="Cart" name="adds"><failure message="one short"/></testcase>'
PASSED_CASE = '<testcase classname="Cart" name="ships"/>'
SKIPPED_CASE = '<testcase classname="Cart" name="sorts"><skipped message="{}"/></testcase>'


def load_fixture(name):
    return (OUTPUT_FIXTURES / name).read_text(encoding="utf-8")


def parse_log(text):
    return parse_log_chunks([text.encode()])


def list_persistent_tests(result):
    return [failure.test for failure in result.failures if not failure.passed_on_retry]


def build_jest_failure(test, line_number):
    excerpt = f"refused\n  at connect (db.js:1:9)\n  at db.test.js:{line_number}:3"
    return Failure(test, runner="jest", message="refused", frames=(Frame("db.js", "connect"),), excerpt=excerpt)


@pytest.mark.parametrize(
    "attributes",
    [
        {"test": "test_db.setUpModule"},
        {"test": "ShelfTest.initializationError"},
        {"test": "shop.StockTest.beforeClass"},
        {"test": "shop.TestMain"},
        {"test": "[SynchronizedBeforeSuite]"},
        {"test": "setup_file failed"},
        {"test": "Shop.Opens", "message": "OneTimeSetUp: System.TimeoutException : no answer"},
        {"test": "Shop.Opens", "message": "Class Initialization method Shop.Init threw exception."},
        {"test": "Shop.Opens", "message": "Class fixture type 'Shop.Database' threw in its constructor"},
        {"test": "test_db.py::TestDb::test_read", "frames": (Frame("test_db.py", "setup_class"),)},
        {"test": "test_db.py::test_read", "excerpt": '    @pytest.fixture(scope="module")\n    def database():'},
        {"test": "reads", "excerpt": "      1 | beforeAll(() => {\n    > 2 |   connect();"},
    ],
)
def test_shared_hook_is_a_setup_failure_unless_it_passed_on_retry(attributes):
    assert has_setup_failure([Failure(**attributes)])
    assert not has_setup_failure([Failure(**attributes, passed_on_retry=True)])


@pytest.mark.parametrize(
    "attributes",
    [
        {"test": "test_db.DatabaseTest.tearDownClass"},
        {"test": "test_hooks.py::test_setup_class"},
        {"test": "wizard › completes the setup"},
        {"test": "test_db.DatabaseTest.test_read", "frames": (Frame("test_db.py", "setUp"),)},
        {"test": "reads", "excerpt": "      1 | beforeAll(connect);\n    > 2 | it('reads', () => read());"},
    ],
)
def test_failure_of_one_test_or_of_a_teardown_is_not_a_setup_failure(attributes):
    assert not has_setup_failure([Failure(**attributes)])


@settings(derandomize=True)
@given(st.lists(st.integers(1, 9), max_size=5))
def test_different_tests_have_a_setup_failure_only_if_two_stacks_are_equal(line_numbers):
    failures = [build_jest_failure(f"reads {index}", number) for index, number in enumerate(line_numbers)]
    assert has_setup_failure(failures) == (len(set(line_numbers)) < len(line_numbers))


def test_parameters_of_one_test_may_share_a_stack():
    assert not has_setup_failure([build_jest_failure(f"reads[{index}]", 3) for index in range(3)])


@pytest.mark.parametrize(
    ("fixture_name", "added_line"),
    [
        ("mocha/spec.log", "  This spec and its tests were skipped because the run has been canceled."),
        ("mocha/spec.log", "  │ Skipped:      2       │"),
        ("playwright/retries.log", "Testing stopped early after 1 maximum allowed failures."),
        ("go/gotestsum.log", "ERROR ending test run because max failures was reached"),
        ("tap/bats.log", "# bats warning: Executed 2 instead of expected 3 tests"),
    ],
)
def test_notice_of_an_early_stop_makes_the_result_incomplete(fixture_name, added_line):
    log = load_fixture(fixture_name)
    assert parse_log(log).complete
    assert not parse_log(f"{log}\n{added_line}\n").complete


@pytest.mark.parametrize(
    ("collected", "progress", "is_complete"),
    [("1 item", "", True), ("3 items", "", False), ("3 items / 2 deselected", "", True), ("3 items", " [100%]", True)],
)
def test_pytest_must_run_all_selected_tests(collected, progress, is_complete):
    log = load_fixture("pytest/exit.log").partition("!!!")[0]
    log = log.replace("3 items", collected).replace("test_cart.py F", f"test_cart.py F{progress}")
    assert parse_log(log).complete == is_complete


@pytest.mark.parametrize(
    ("cases", "is_complete"),
    [
        (PASSED_CASE + FAILED_CASE + SKIPPED_CASE.format(""), False),
        (FAILED_CASE + SKIPPED_CASE.format("Fixture dependency failed") + PASSED_CASE, False),
        (FAILED_CASE + SKIPPED_CASE.format("") + PASSED_CASE, True),
        (FAILED_CASE + SKIPPED_CASE.format("needs a GPU"), True),
        (PASSED_CASE + SKIPPED_CASE.format(""), True),
        ('<testcase classname="shop.CartTest" name=""><error type="java.lang.Error"/></testcase>', False),
    ],
)
def test_report_is_incomplete_if_a_failure_caused_its_skips(cases, is_complete):
    assert parse_report(f"<testsuite>{cases}</testsuite>".encode()).complete == is_complete


def test_nunit_report_with_a_failed_suite_setup_is_incomplete():
    case = '<test-case fullname="Shop.Opens" result="Failed"><failure><message>no</message></failure></test-case>'
    report = f'<test-run><test-suite result="Failed" site="{{}}">{case}</test-suite></test-run>'
    assert [parse_report(report.format(site).encode()).complete for site in ("Child", "SetUp")] == [True, False]


@pytest.mark.parametrize(("tested_module", "is_complete"), [("till", True), ("cart", False)])
def test_maven_module_without_a_packaged_dependency_must_have_run_its_tests(tested_module, is_complete):
    log = (
        f"{load_fixture('maven/junit5.log')}\n[INFO] --- surefire:3.5.2:test (default-test) @ {tested_module} ---\n"
        "[ERROR] Failed to execute goal org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy (copy) on project "
        "till: Artifact 'shop:cart:jar:1:compile' has not been packaged yet (is a directory).\n"
    )
    assert parse_log(log).complete == is_complete


@pytest.mark.parametrize(("failed_tests", "expected"), [("abaa", ["a"]), ("aaab", ["a", "b"]), ("aba", ["a", "b"])])
def test_gradle_test_that_is_missing_from_later_retry_rounds_passed(failed_tests, expected):
    log = "".join(f"Cart > {test} FAILED\n    java.lang.AssertionError at Base.java:5\n\n" for test in failed_tests)
    result = parse_log(f"{log}9 tests completed, {len(failed_tests)} failed\nBUILD FAILED in 2s\n")
    assert list_persistent_tests(result) == [f"Cart.{test}" for test in expected]


@pytest.mark.parametrize(
    ("summary", "expected", "is_complete"),
    [
        ("Passed!\n  failed: 0\n\nFlaky tests:\n  Total (failed -> passed)", [], True),
        ("Failed!\n  failed: 1", ["Total"], True),
        ("Failed!\n  failed: 2", ["Total"], False),
    ],
)
def test_dotnet_retry_summary_decides_which_tests_failed(summary, expected, is_complete):
    result = parse_log(f"{load_fixture('dotnet/platform.log')}Retry: attempt 1/2 failed\n\nRetry summary: {summary}\n")
    assert (list_persistent_tests(result), result.complete) == (expected, is_complete)


@pytest.mark.parametrize(("last_line", "expected"), [(5, ["Cart.a"]), (9, ["Cart.b", "Cart.a"])])
def test_gradle_repeat_at_one_line_of_the_test_class_is_a_retry(last_line, expected):
    log = "".join(
        f"Cart > {test} FAILED\n    java.lang.AssertionError at Cart.java:{line}\n\n"
        for test, line in [("b", 3), ("a", 5), ("a", last_line)]
    )
    result = parse_log(f"{log}9 tests completed, 3 failed\nBUILD FAILED in 2s\n")
    assert list(dict.fromkeys(list_persistent_tests(result))) == expected


@pytest.mark.parametrize(
    "attributes", ['classname="unittest.loader._FailedTest"><error', 'classname=""><error message="collection failure"']
)
@pytest.mark.parametrize(("error_type", "kind"), [("ModuleNotFoundError", "build"), ("ConnectionError", "test")])
def test_unloadable_module_has_the_same_kind_in_a_report_as_in_a_log(attributes, error_type, kind):
    traceback = f'Traceback (most recent call last):\n  File "test_cart.py", line 1\n    import tax\n{error_type}: tax'
    result = parse_report(
        f'<testsuite><testcase name="test_cart" {attributes}>{traceback}</error></testcase></testsuite>'.encode()
    )
    assert ([failure.kind for failure in result.failures], result.complete) == ([kind], False)
