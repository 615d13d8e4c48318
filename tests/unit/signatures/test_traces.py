"""Matching by stack traces, causes and library wordings."""

import pytest

from bot.domain.failure import Failure
from bot.parsing.traces.parser import parse_trace
from bot.signatures.matching import is_same_failure
from bot.signatures.signature import compute_signature

TEST_FRAME = "shop.CartTest.pays(CartTest.java:20)"
TIMEOUT = "org.junit.runners.model.TestTimedOutException: test timed out after 500 milliseconds"


def parse_failure(text):
    lines = text.split("\n")
    return parse_trace(lines).build_failure("pays", lines)


def parse_java_failure(header, *frames, suffix=""):
    return parse_failure("\n\tat ".join([header, *frames]) + suffix)


def parse_python_chain(*errors):
    tracebacks = (f'Traceback (most recent call last):\n  File "a.py", line 3, in pays\n    go()\n{e}' for e in errors)
    return parse_failure(
        "\n\nThe above exception was the direct cause of the following exception:\n\n".join(tracebacks)
    )


def test_bare_assertion_error_is_identified_by_its_frames_and_assertion():
    def build_failure(assertion, frame=TEST_FRAME):
        return parse_java_failure("java.lang.AssertionError", f"org.junit.Assert.{assertion}(Assert.java:4)", frame)

    assert is_same_failure(build_failure("assertTrue"), build_failure("assertTrue", TEST_FRAME.replace("20", "25")))
    assert not is_same_failure(build_failure("assertTrue"), build_failure("assertFalse"))
    assert not is_same_failure(
        build_failure("assertTrue"), build_failure("assertTrue", "shop.CartTest.check(CartTest.java:9)")
    )
    assert compute_signature(Failure("pays", error_type="java.lang.AssertionError")) is None


def test_inner_frames_are_ignored_only_after_a_timeout():
    def build_failure(header, function, callee="sum", line="20"):
        frames = f"shop.Tax.{function}(Tax.java:5)", f"shop.Cart.{callee}(Cart.java:9)", TEST_FRAME.replace("20", line)
        return parse_java_failure(header, *frames)

    assert is_same_failure(build_failure(TIMEOUT, "round"), build_failure(TIMEOUT, "load", line="22"))
    assert not is_same_failure(build_failure(TIMEOUT, "round"), build_failure(TIMEOUT, "load", "close", "30"))
    assert not is_same_failure(
        *(build_failure("java.io.IOException: closed", function) for function in ("round", "load"))
    )


def test_omitted_frames_match_only_at_the_same_call_site():
    header, helper = "java.io.IOException: not ready", "shop.Poll.until(Poll.java:3)"
    whole = parse_java_failure(header, helper, "shop.Till.open(Till.java:7)", TEST_FRAME)
    assert is_same_failure(parse_java_failure(header, helper, TEST_FRAME), whole)
    assert not is_same_failure(parse_java_failure(header, helper, TEST_FRAME.replace("20", "24")), whole)


def test_java_cause_is_compared_if_both_have_one():
    def build_failure(cause=""):
        suffix = cause and f"\nCaused by: {cause}\n\tat shop.Till.read(Till.java:3)"
        return parse_java_failure("java.lang.IllegalStateException: no receipt", TEST_FRAME, suffix=suffix)

    assert is_same_failure(build_failure(), build_failure("java.io.EOFException"))
    assert not is_same_failure(build_failure("java.lang.NullPointerException"), build_failure("java.io.EOFException"))


def test_suppressed_assertion_is_a_further_error():
    header, suffix = "java.io.IOException: slow", "\n\tSuppressed: java.lang.AssertionError: leak\n\t\tat " + TEST_FRAME
    assert not is_same_failure(
        parse_java_failure(header, TEST_FRAME), parse_java_failure(header, TEST_FRAME, suffix=suffix)
    )


def test_python_chain_may_lack_its_root():
    whole = parse_python_chain("OSError: reset", "RetryError: gave up", "SyncError: failed")
    assert is_same_failure(parse_python_chain("RetryError: gave up", "SyncError: failed"), whole)
    assert is_same_failure(parse_python_chain("SyncError: failed"), whole)
    assert not is_same_failure(parse_python_chain("KeyError: 1", "RetryError: gave up", "SyncError: failed"), whole)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "Assertion condition defined as a lambda expression in shop.CartTest expected [1] but found [0] within 3 s",
            "Assertion condition expected [1] but found [0] within 3 s",
        ),
        (
            "Condition with lambda expression in shop.CartTest that uses shop.Till was not fulfilled within 1 seconds.",
            "Condition shop.CartTest$$Lambda/0x00007f84 was not fulfilled within 1 seconds.",
        ),
        (
            "node:internal/process/promises:288\n  triggerUncaughtException(err);\n  ^\n\n[aborted]\n\nNode.js v18.1.0",
            "node:internal/modules/run_main:107\n  triggerUncaughtException(\n  ^\n\n[aborted]\n\nNode.js v26.0.0-pre",
        ),
        ("Cannot read property 'id' of undefined", "Cannot read properties of undefined (reading 'id')"),
        ("Timed out 5000ms waiting for expect(locator).toBeVisible()", "expect(locator).toBeVisible() failed"),
        ("Timeout >10.0s", "Timeout (>10.0s) from pytest-timeout."),
        ("undefined method `pay' for nil:NilClass", "undefined method 'pay' for nil"),
        ('Expecting:\n <"tea">\nto be empty', 'Expecting actual:\n  "tea"\nto be empty'),
        ("75.8161449432 < 75.8161450253", "283.4798240661 < 283.4798243383"),
    ],
)
def test_wording_of_another_version_matches(old, new):
    assert is_same_failure(Failure("pays", message=old), Failure("pays", message=new))
