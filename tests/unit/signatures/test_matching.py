from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.failure import Failure, Frame
from bot.parsing.logs import parse_log
from bot.parsing.reports.parser import parse_report
from bot.signatures.matching import is_same_failure
from bot.signatures.signature import compute_root_cause_id, compute_signature
from tests.support.paths import OUTPUT_FIXTURES

FLAKE = Failure(
    test="tests/test_cart.py::TestCart::test_pay[card]",
    error_type="TimeoutError",
    message="no answer from the till",
    statement="wait(till)",
    frames=(Frame("tests/test_cart.py", "test_pay"), Frame("tests/waiting.py", "until")),
)
TOLERANCE_HEADING = "Not equal to tolerance rtol=0.001, atol=0\n\n"


def build_failure(message, **changes):
    return replace(FLAKE, message=message, **changes)


def format_time_comparison(expected, actual):
    return f'Expected: "2026-03-02 {expected} UTC"\n  Actual: "2026-03-02 {actual} UTC"'


def format_violation(size):
    return f"{TOLERANCE_HEADING}Max absolute difference: {size}\nMax relative difference: {size}"


def parse_pytest_fixture(name):
    return parse_log([(OUTPUT_FIXTURES / "pytest" / name).read_bytes()]).failures


def test_traceback_styles_and_report_have_one_signature_id():
    sources = [parse_pytest_fixture(f"tb_{style}.log") for style in ("auto", "long", "short", "native")]
    sources.append(parse_report((OUTPUT_FIXTURES / "junit/pytest.xml").read_bytes()).failures)
    assert len({tuple(compute_signature(failure).id for failure in failures) for failures in sources}) == 1


def test_error_line_matches_full_traceback():
    assert (
        list(
            map(is_same_failure, parse_pytest_fixture("tb_line.log"), parse_pytest_fixture("tb_auto.log"), strict=False)
        )
        == [True] * 3
    )


@pytest.mark.parametrize(
    "test",
    ["tests.test_cart.TestCart.test_pay[cash]", "test_pay (tests.test_cart.TestCart)", "TestCart#test_pay", "test_pay"],
)
def test_name_variants_and_parameters_match(test):
    assert is_same_failure(FLAKE, replace(FLAKE, test=test))


@pytest.mark.parametrize(
    "change",
    [
        {"test": "tests/test_cart.py::TestRefund::test_pay"},
        {"test": None},
        {"error_type": "KeyError"},
        {"message": "no answer from the bank"},
        {"statement": "wait(bank)"},
        {"frames": (Frame("tests/conftest.py", "till"), Frame("tests/waiting.py", "until"))},
        {"error_type": "", "message": "", "statement": "", "frames": ()},
    ],
)
def test_difference_in_any_part_prevents_a_match(change):
    assert not is_same_failure(FLAKE, replace(FLAKE, **change))


@pytest.mark.parametrize(
    ("known", "observed", "expected_match"),
    [
        ("[Errno 104] Connection reset by peer", "[Errno 54] Connection reset by peer", True),
        ("<Till at 0x7f3a10> took 1.5s", "<Till at 0x10ab20> took 900ms", True),
        ("got [1, 2, 3]", "got [4.5, 6]", True),
        ("assert 0.89 > 0.9", "assert 0.87 > 0.9", True),
        (
            TOLERANCE_HEADING + " x: array([1.])\n y: array([2.])",
            TOLERANCE_HEADING + " ACTUAL: array([3.])\n DESIRED: array([4.])",
            True,
        ),
        ("assert 0.89 > 0.9", "assert 0.3 > 0.9", False),
        (format_violation(0.0011), format_violation(0.004), True),
        (format_violation(0.0011), format_violation(62), False),
        (format_violation(62), format_violation(0.0011), False),
        (TOLERANCE_HEADING, TOLERANCE_HEADING + "nan location mismatch:", False),
        (TOLERANCE_HEADING, TOLERANCE_HEADING + "(shapes (4,), (5,) mismatch)", False),
        (TOLERANCE_HEADING, TOLERANCE_HEADING.replace("0.001", "0.1"), False),
        ("HTTP 503 from the till", "HTTP 404 from the till", False),
        ("read ECONNRESET", "read ECONNREFUSED", False),
        ("assert 503 == 200", "assert 404 == 200", False),
        ("rpc error: code = 14", "rpc error: code = 7", False),
        ("expected:<8> but was:<7>", "expected:<8> but was:<5>", True),
        ("expected:<8> but was:<7>", "expected:<8> but was:<9>", False),
        ("expected:<8> but was:<7>", "expected:<8> but was:<0>", False),
        ("got 901, want 900", "got 4500, want 900", False),
        ("0.5001 not less than 0.5", "0.53 not less than 0.5", True),
        (format_time_comparison("10:00:07", "10:00:08"), format_time_comparison("11:30:59", "11:31:00"), True),
        (format_time_comparison("10:00:07", "10:00:08"), format_time_comparison("10:00:07", "11:00:07"), False),
        ("worst error is 1.3 times the limit", "worst error is 48211.5 times the limit", False),
        ("got ['b', 'a', 'c']", "got ['c', 'b', 'a']", True),
        ("got ['b', 'a', 'c']", "got []", False),
        ("not equal\n- state: done\n+ state: busy", "not equal\n- state: done\n+ state: lost", False),
        ("pod till-x7k2p is not ready after 1m30s", "pod till-9qzvb is not ready after 59s", True),
        ("died of signal 9", "died of signal 11", False),
        ("connect to 127.0.0.1:41234 refused", "connect to [::1]:53311 refused", True),
        ("connect to 127.0.0.1:5432 refused", "connect to 127.0.0.1:6379 refused", False),
        ("pool(host='db', port=41234) is closed", "pool(host='db', port=9200) is closed", False),
        ("raised at cart.py:443", "raised at cart.py:8080", True),
        ("Drain() = 99, want 100", "Drain() = 97, want 100", True),
        ("Drain() = 99, want 100", "Drain() = 0, want 100", False),
        ("Drain() = 0, want 100", "Drain() = 99, want 100", False),
        ("only 99 of 100 orders arrived", "only 0 of 100 orders arrived", False),
        ("consumed 99 orders, sent 100", "consumed 0 orders, sent 100", False),
        ("worker 3 lost 12 orders", "worker 0 lost 12 orders", True),
        ("took 213ms, limit 200ms", "took 1m9s, limit 200ms", False),
        ("Expected: is <100>\n but: was <99>", "Expected: is <100>\n but: was <0>", False),
        ("attempt 1 of 3 timed out", "attempt 3 of 3 timed out", True),
        ("assert (12.25 - 12.0) < 0.2", "assert (90.31 - 90.0) < 0.2", True),
        ("assert (12.25 - 12.0) < 0.2", "assert (99.0 - 12.0) < 0.2", False),
        ("assert 200 < 200", "assert 9000 < 200", False),
        ("expected:<0.25781> but was:<0.25783>", "expected:<0.25783> but was:<0.25781>", False),
        ("table carts_9f3ab27c is locked", "table carts_01e4d8fa is locked", True),
        ("table carts_9f3ab27c is locked", "table users_01e4d8fa is locked", False),
        ("topic jxqvkpwmzt exists", "topic bfzhgqkrnw exists", True),
        ("topic jxqvkpwmzt exists", "topic deadletter exists", False),
        ("driver postgresql is busy", "driver clickhouse is busy", False),
        ("no leader\n10:00:01 INFO vote", "no leader\n10:00:07 INFO append\n10:00:08 WARN tick", True),
        ("bad metrics:\n# TYPE a counter", 'bad metrics:\nb{q="0.5"} NaN', True),
        ("child died:\n" + "in f\n" * 9 + "OSError: busy", "child died:\n" + "in f\n" * 9 + "KeyError: 1", False),
        ("Multiple Failures (2 failures)\nslow\nlate", "Multiple Failures (3 failures)\nslow\nlate\nwrong", False),
        ("not equal Expected: 'a' Received: 'b'", "not equal\nExpected: 'a'\nReceived: 'b'\nhint", True),
        ("not equal Expected: 'a' Received: 'b'", "not equal\nExpected: 'a'\nReceived: 'c'", False),
    ],
)
def test_only_significant_message_differences_prevent_a_match(known, observed, expected_match):
    assert is_same_failure(build_failure(known), build_failure(observed)) == expected_match


def test_recursion_depth_and_java_proxies_are_ignored():
    test, retry, pay = Frame("CartTest.java", "pays"), Frame("Till.java", "retry"), Frame("Till.java", "pay")
    proxy = Frame("Tracing.java", "invoke")
    known = replace(FLAKE, frames=(test, retry, pay))
    assert is_same_failure(known, replace(FLAKE, frames=(test, proxy, retry, pay, retry, pay)))
    assert not is_same_failure(known, replace(FLAKE, frames=(test, retry, pay, proxy)))


def test_root_cause_id_requires_a_frame_outside_the_test():
    def compute_id(test, *functions, error_type="OSError"):
        frames = tuple(Frame("shop.py", function) for function in (test, *functions))
        return compute_root_cause_id(Failure(test, error_type=error_type, message="the till is closed", frames=frames))

    assert compute_id("test_pay", "connect") == compute_id("test_refund", "refund", "connect") is not None
    assert compute_id("test_pay", "connect") != compute_id("test_refund", "close")
    assert compute_id("test_pay") is compute_id("test_pay", "wait_until") is None
    assert compute_id("test_pay", "connect", error_type="AssertionError") is None


@pytest.mark.parametrize("message_format", ["assert {} == {}", "{} == {}", "{} != {}"])
def test_bare_comparisons_match_only_with_a_common_operand(message_format):
    known = build_failure(message_format.format(90, 100), statement="", error_type="AssertionError")
    assert is_same_failure(known, replace(known, message=message_format.format(95, 100)))
    assert not is_same_failure(known, replace(known, message=message_format.format(3, 5)))


@pytest.mark.parametrize(
    "message",
    [
        *("", "Failed", "Process completed with exit code 1.", "exit status 2", "Lookup...", "error: Test failed"),
        *(
            "Some tests failed.",
            "FAILED | 1 passed | 1 failed (28ms)",
            "npm error Test failed. See above for more details.",
        ),
    ],
)
@pytest.mark.parametrize("test", [None, "test_pay"])
def test_generic_message_has_no_signature(test, message):
    failure = Failure(test=test, message=message)
    assert compute_signature(failure) is None
    assert not is_same_failure(failure, failure)


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["/home/runner/work/shop/", "/Users/ann/shop/", "D:\\a\\shop\\", "/builds/x-1/shop/"]),
    st.from_regex(r"/tmp/[a-z0-9_-]{1,12}", fullmatch=True),
    st.integers(32768, 50000),
    st.datetimes(),
)
def test_paths_ephemeral_ports_and_timestamps_do_not_change_the_id(checkout, temporary_directory, port, time):
    def build_occurrence(checkout, temporary_directory, port, time):
        message = f"{time}: HTTP 503 from 127.0.0.1:{port} sending {checkout}cart.json from {temporary_directory}"
        return build_failure(message, frames=(Frame(f"{checkout}cart.py", "pay"),))

    expected = build_occurrence("/app/", "/tmp/a", 8000, "2026-03-02 10:00:00")
    assert (
        compute_signature(build_occurrence(checkout, temporary_directory, port, time)).id
        == compute_signature(expected).id
    )


@settings(derandomize=True, deadline=None)
@given(st.text(min_size=1), st.text())
def test_any_failure_with_a_signature_matches_itself(test, message):
    failure = Failure(test=test * 50, message=message, error_type="KeyError")
    assert len(compute_signature(failure).key) <= 200
    assert is_same_failure(failure, failure)
