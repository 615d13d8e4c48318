import html
import re
from io import BytesIO
from textwrap import indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.parsing.files import parse_file
from bot.parsing.issues.parser import parse_issue
from bot.parsing.issues.titles import extract_test_names
from bot.parsing.logs import parse_log
from bot.signatures.matching import is_same_failure
from tests.support.paths import OUTPUT_FIXTURES

TITLE = "[FLAKY] test_total"
TRACEBACK = """\
Traceback (most recent call last):
  File "/app/tests/test_cart.py", line 9, in test_total
    pay(cart)
  File "/app/shop/till.py", line 4, in pay
    raise TillError(cart)
shop.TillError: the till <b2> is closed"""
HEADING = f"{'=' * 70}\nERROR: test_total (tests.test_cart.Cart)\n{'-' * 70}\n"
[LOG_FAILURE] = parse_log([(HEADING + TRACEBACK).encode()]).failures


def format_fence(log):
    return f"```\n{log}\n```"


PASTE_STYLES = {
    "fenced": format_fence,
    "fence left open": lambda log: f"~~~python\n{log}",
    "loose": lambda log: f"{log}\n\nI think we should wait for the till.",
    "indented": lambda log: indent(log, "    "),
    "quoted": lambda log: indent(log, "> "),
    "quoted fence": lambda log: indent(format_fence(log), "> "),
    "details": lambda log: f"<details><summary>Log</summary>\n\n{format_fence(log)}\n</details>",
    "pre": lambda log: f"<pre><code>{html.escape(log)}</code></pre>",
    "spans": lambda log: "<pre>" + re.sub(".+", r'<span class="red">\g<0></span>', html.escape(log)) + "</pre>",
    "double-spaced": lambda log: log.replace("\n", "\n\n"),
    "no indentation": lambda log: format_fence(re.sub(r"(?m)^ +", "", log)),
    "line links": lambda log: format_fence(log.replace("\n", "\n[7](https://git.example.org/runs/1#step:4:8)\n")),
    "buildkite": lambda log: indent(log, "  | "),
    "timestamps": lambda log: format_fence(indent(log, "10:00:01  ")),
    "escaped": lambda log: format_fence(log.replace("\n", "\\n")),
    "crlf": lambda log: format_fence(log).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("heading", ["", HEADING], ids=["bare", "headed"])
@pytest.mark.parametrize("style", PASTE_STYLES)
def test_every_paste_style_gives_the_failure_of_the_log(style, heading):
    [failure] = parse_issue(
        TITLE, [f"It failed on my PR again:\n\n{PASTE_STYLES[style](heading + TRACEBACK)}"]
    ).failures
    assert (failure.message, failure.statement, failure.frames) == (
        LOG_FAILURE.message,
        LOG_FAILURE.statement,
        LOG_FAILURE.frames,
    )
    assert is_same_failure(failure, LOG_FAILURE)


def test_log_joined_onto_one_line_is_split():
    [failure] = parse_issue(TITLE, [format_fence(" ".join(TRACEBACK.split()))]).failures
    assert is_same_failure(failure, LOG_FAILURE)


def test_frames_take_precedence_over_the_title():
    for title in ("Flaky test", "[FLAKY] test_refund"):
        assert [failure.test for failure in parse_issue(title, [format_fence(TRACEBACK)]).failures] == ["test_total"]


def test_comments_add_distinct_failures_and_a_shorter_quotation_adds_none():
    texts = [
        format_fence("E   shop.TillError: the till <b2> is closed"),
        format_fence(TRACEBACK),
        format_fence("E   KeyError: 'tax'"),
    ]
    failures = parse_issue(TITLE, texts).failures
    assert [(failure.error_type, len(failure.frames)) for failure in failures] == [
        ("shop.TillError", 2),
        ("KeyError", 0),
    ]


@pytest.mark.parametrize(
    "body",
    [
        "",
        "See https://ci.example.org/runs/1 for the error.\n\n![log](https://example.org/log.png)",
        format_fence("pytest -k test_total --count 100"),
        format_fence("FAILED tests/test_cart.py::test_total"),
        format_fence("def test_total():\n    assert total() == 3"),
        "```diff\n-    assert total() == 3\n+    assert total() == 4\n```",
    ],
)
def test_issue_without_an_error_has_no_failure(body):
    assert parse_issue(TITLE, [body]).failures == ()


@pytest.mark.parametrize(
    ("title", "tests"),
    [
        ("[Flaky Test] tests/test_cart.py::TestCart::test_pay[card]", ["tests/test_cart.py::TestCart::test_pay[card]"]),
        ("Flaky-test: CartTest#paysByCard", ["CartTest#paysByCard"]),
        ("DISABLED test_pay (__main__.TestCart)", ["test_pay (__main__.TestCart)"]),
        ("[CI] CartIT testPay failing", ["CartIT.testPay"]),
        ("[BUG] org.shop.CartTests.pays is flaky", ["org.shop.CartTests.pays"]),
        ("CI: data race in cart.TestPay/by_card", ["cart.TestPay/by_card"]),
        ("test_pay and test_refund fail randomly", ["test_pay", "test_refund"]),
        ("Flaky spec: Cart pays by card", ["Cart pays by card"]),
        ("`pays by card` is flakey", ["pays by card"]),
        ("Flaky test", []),
        ("Flaky: `tests/test_cart.py`", []),
        ("CartTest.java is flaky", []),
        ("//shop:cart_test is flaky", ["//shop:cart_test"]),
        ("Flaky test in the payment module", []),
        ("`cargo test` is flaky", []),
        ("Flaky-test: CartTest. testPay", ["CartTest.testPay"]),
        ("Investigate flaky parallel/test-cart-pay", ["parallel/test-cart-pay"]),
        ("[Flaky Test] e2e: Shop Suite: [It] Cart pays by card", ["Cart pays by card"]),
        ("Flaky: cart › pays by card", ["cart › pays by card"]),
        ("'pays by card' fails intermittently on Windows", ["pays by card"]),
    ],
)
def test_test_names_are_extracted_from_the_title(title, tests):
    assert extract_test_names(title) == tests


def test_markdown_file_is_parsed_as_an_issue():
    content = f"\ufeff\r\n# {TITLE}\r\n\r\nIt gives `KeyError: 'tax'` now and then.\r\n".encode()
    assert [(f.test, f.headline) for f in parse_file("7.MD", BytesIO(content)).failures] == [
        ("test_total", "KeyError: 'tax'")
    ]


LINES = [
    line
    for path in sorted(OUTPUT_FIXTURES.glob("*/*.log"))
    for line in path.read_text(errors="replace").split("\n")[::7]
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text(), st.lists(st.sampled_from(LINES) | st.sampled_from(["```", "<pre>", "", "> "]) | st.text()))
def test_arbitrary_text_gives_an_incomplete_result(title, lines):
    assert not parse_issue(title, ["\n".join(lines)]).complete


@pytest.mark.parametrize(
    ("pasted", "expected"),
    [
        ("  1) cart adds up:\n     Error: timeout of 2000ms exceeded.", "cart adds up"),
        (
            "WARNING: DATA RACE\nRead at 0x1 by goroutine 7:\n  shop.sum()\n      cart.go:3 +0x1\n"
            "  shop.TestTill.func1()\n      cart_test.go:9 +0x1\n\n"
            "Previous write at 0x1 by goroutine 8:\n  shop.add()\n      cart.go:8 +0x1",
            "TestTill",
        ),
    ],
)
def test_fragment_names_its_test_without_a_title(pasted, expected):
    assert [failure.test for failure in parse_issue("Flaky", [format_fence(pasted)]).failures] == [expected]
