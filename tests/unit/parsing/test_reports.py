from random import Random

import pytest

from bot.domain.failure import MAX_FAILURES, ParseError
from bot.parsing.logs import parse_log
from bot.parsing.reports import document, parser
from bot.parsing.reports.junit_collapsing import collapse_passed_cases
from bot.parsing.reports.parser import parse_report
from bot.signatures.matching import is_same_failure
from tests.support.paths import OUTPUT_FIXTURES

FAILED_CASE = '<testcase classname="Cart" name="adds"><failure message="one short" type="java.lang.Error"/></testcase>'
PASSED_CASE = '<testcase classname="Cart" name="adds"/>'


def parse_cases(cases, attributes=""):
    result = parse_report(f"<testsuite {attributes}>{cases}</testsuite>".encode())
    return [(failure.test, failure.passed_on_retry) for failure in result.failures], result.complete


@pytest.mark.parametrize(
    ("cases", "passed_on_retry"),
    [
        (PASSED_CASE + FAILED_CASE, False),
        (FAILED_CASE + PASSED_CASE, True),
        (FAILED_CASE + '<testcase name="other"/>' + FAILED_CASE + PASSED_CASE, True),
        (FAILED_CASE + PASSED_CASE + FAILED_CASE, False),
        (FAILED_CASE + PASSED_CASE.replace("/>", "><skipped/></testcase>"), False),
        (FAILED_CASE + PASSED_CASE.replace("/>", ' status="notrun"/>'), False),
        (FAILED_CASE.replace("<testcase", '<testcase flaky="true"'), True),
        (FAILED_CASE.replace("<failure", "<rerunFailure"), False),
        (FAILED_CASE.replace("<failure", "<flakyFailure"), True),
        (FAILED_CASE.replace("<failure", "<flakyFailure/><failure"), False),
        (f"<testsuite>{FAILED_CASE}</testsuite><testsuite>{PASSED_CASE}</testsuite>", False),
    ],
)
def test_last_attempt_decides(cases, passed_on_retry):
    assert parse_cases(cases) == ([("Cart.adds", passed_on_retry)], True)


@pytest.mark.parametrize("retried_name", ["adds", "removes"])
def test_retry_is_found_for_any_failure_of_a_suite(retried_name):
    cases = FAILED_CASE + FAILED_CASE.replace("adds", "removes") + PASSED_CASE.replace("adds", retried_name)
    failures, _ = parse_cases(cases)
    assert dict(failures) == {f"Cart.{name}": name == retried_name for name in ("adds", "removes")}


@pytest.mark.parametrize(
    ("names", "failure"),
    [
        ('classname="Cart adds" name="Cart adds"', "<failure>Error: one short</failure>"),
        ('classname="adds" name="Cart adds"', '<failure type="AssertionError"/>'),
        ('classname="Cart" name="adds"', "<failure>one short</failure>"),
        ('classname="cart.test.ts" name="testAdds"', '<failure type="AssertionError"/>'),
        ('classname="shop.CartTest" name="[1] tea"', '<failure type="java.lang.AssertionError"/>'),
    ],
)
def test_pass_with_the_same_title_is_not_a_retry(names, failure):
    [(_, passed_on_retry)], _ = parse_cases(f"<testcase {names}>{failure}</testcase><testcase {names}/>")
    assert not passed_on_retry


def test_surefire_repeats_a_name_for_rows_of_data_and_not_for_retries():
    schema = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation='
    assert parse_cases(FAILED_CASE + PASSED_CASE, f'{schema}"surefire-test-report.xsd"') == (
        [("Cart.adds", False)],
        True,
    )


@pytest.mark.parametrize(
    ("names", "test"),
    [
        ('classname="Cart adds" name="Cart adds"', "Cart adds"),
        ('classname="adds" name="Cart adds"', "Cart adds"),
        ('classname="cart.test.ts" name="Cart &gt; adds"', "cart.test.ts > Cart > adds"),
        ('name="adds &#x1F375; "', "adds \N{TEACUP WITHOUT HANDLE}"),
    ],
)
def test_name_has_the_format_of_the_log(names, test):
    assert parse_cases(f"<testcase {names}><failure/></testcase>") == ([(test, False)], True)


def test_node_names_a_test_by_its_suites_and_a_todo_may_fail():
    case = '<testcase classname="test" name="{}">{}<failure type="testCodeFailure"/></testcase>'
    cases = case.format("adds", "") + case.format("later", '<skipped type="todo"/>')
    assert parse_cases(f'<testsuite name="tea">{cases}</testsuite>', 'name="cart"') == (
        [("cart > tea > adds", False)],
        True,
    )


def test_go_test_that_only_propagates_a_subtest_failure_is_omitted():
    case = '<testcase classname="shop" name="{}"><failure message="Failed">{}</failure></testcase>'
    cases = case.format("TestCart", "") + case.format("TestCart/tea", "cart_test.go:9: one short")
    assert parse_cases(cases, 'failures="2"') == ([("shop.TestCart/tea", False)], True)


@pytest.mark.parametrize(("log", "message"), [("dotnet/platform.log", "Assert.AreEqual"), ("maven/junit4.log", "")])
def test_target_output_provides_the_error_only_with_one_failure(log, message):
    case = '<testcase name="shop/cart"><error message="exited with error code 1"/></testcase>'
    output = f"<system-out><![CDATA[{(OUTPUT_FIXTURES / log).read_text(encoding='utf-8')}]]></system-out>"
    [failure] = parse_report(f'<testsuite tests="1">{case}{output}</testsuite>'.encode()).failures
    assert (failure.test, failure.message.partition(" ")[0]) == ("shop/cart", message)


@pytest.mark.parametrize(
    ("log", "report"),
    [
        ("maven/junit4.log", "junit/surefire.xml"),
        ("gradle/full.log", "junit/gradle.xml"),
        ("dotnet/xunit.log", "trx/rows.trx"),
    ],
)
def test_log_and_report_have_the_same_frames(log, report):
    reported = parse_report((OUTPUT_FIXTURES / report).read_bytes()).failures[0]
    [logged] = [
        failure
        for failure in parse_log([(OUTPUT_FIXTURES / log).read_bytes()]).failures
        if is_same_failure(reported, failure)
    ]
    assert logged.frames == reported.frames
    assert [frame.function.lower() for frame in logged.frames] == ["opens", "open", "connect"]


def test_failures_past_the_limit_make_the_result_incomplete():
    failures, complete = parse_cases(
        "".join(FAILED_CASE.replace("adds", f"adds{index}") for index in range(MAX_FAILURES + 5))
    )
    assert (len(failures), complete) == (MAX_FAILURES, False)


@pytest.mark.parametrize(
    "body", [b"\x00one \x1b[31mshort</failure></testcase></testsuite>", b"<![CDATA[one short", b"one short"]
)
def test_text_is_recovered_from_control_bytes_and_truncation(body):
    result = parse_report(b'<testsuite><testcase name="adds"><failure>' + body)
    assert (result.failures[0].message, result.complete) == ("one short", False)


def test_a_failure_outside_the_cases_or_missing_from_them_is_incomplete():
    assert parse_cases('<error message="the runner died"/>') == ([(None, False)], False)
    assert parse_cases(FAILED_CASE, 'failures="2"') == ([("Cart.adds", False)], False)


def test_utf8_that_is_declared_as_utf16_is_parsed():
    assert parse_report(
        f'<?xml version="1.0" encoding="utf-16"?><testsuite>{FAILED_CASE}</testsuite>'.encode()
    ).complete


def test_truncated_report_keeps_its_failures():
    result = parse_report(f'\ufeff\n<?xml version="1.0"?><testsuite>{FAILED_CASE}<testca'.encode())
    assert (result.failures[0].message, result.complete) == ("one short", False)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not XML"),
        (b"plain words", "not XML"),
        (b"<project/>", "<project>"),
        (b'<!DOCTYPE t [<!ENTITY a "aaaa">]><testsuite name="&a;"/>', "entities"),
    ],
)
def test_parse_error_names_its_cause(data, cause):
    with pytest.raises(ParseError, match=cause):
        parse_report(data)


def parse_case(*errors):
    return parse_report(f'<testsuite><testcase name="adds">{"".join(errors)}</testcase></testsuite>'.encode()).failures


def test_second_failure_element_is_part_of_the_signature():
    first, second = (f"<failure>cart.cc:{line}\nValue of: {name}</failure>" for line, name in ((4, "a"), (5, "b")))
    [known], [observed] = parse_case(first), parse_case(first, second)
    assert not is_same_failure(known, observed)
    assert is_same_failure(known, *parse_case(first, second.replace("failure", "rerunFailure")))


def test_each_failure_element_of_a_javascript_test_is_a_failure_as_in_the_log():
    errors = (f"<failure>Error: {message}\n    at cart.test.js:4:2</failure>" for message in ("slow", "wrong"))
    assert [failure.message for failure in parse_case(*errors)] == ["slow", "wrong"]


def test_body_distinguishes_failures_with_one_message_attribute():
    known, repeat, other = (
        parse_case(f'<failure message="not ok 1 - adds">not ok 1 - adds\n# got: {value}</failure>')[0]
        for value in ("'tea'", "'tea'", "undef")
    )
    assert is_same_failure(known, repeat)
    assert not is_same_failure(known, other)


def generate_report(seed):
    generator = Random(seed)
    bodies = ["", "", "", "<system-out>ok</system-out>", "<skipped/>", '<skipped message="slow"/>']
    bodies += ['<failure type="java.lang.Error" message="one short"/>']
    cases = (
        f'<testcase classname="Cart" name="test{generator.randrange(15)}">{generator.choice(bodies)}</testcase>\n'
        for _ in range(10_000)
    )
    suites = ("".join(next(cases) for _ in range(generator.randrange(9))) for _ in range(3))
    return f"<testsuites>{''.join(f'<testsuite>{suite}</testsuite>' for suite in suites)}</testsuites>".encode()


def test_pruning_does_not_change_the_result(monkeypatch):
    paths = [path for path in sorted(OUTPUT_FIXTURES.glob("*/*")) if path.suffix in (".xml", ".trx")]
    reports = [*(path.read_bytes() for path in paths), *map(generate_report, range(300))]
    expected = list(map(parse_report, reports))
    monkeypatch.setattr(document, "MAX_UNPRUNED_BYTES", 0)
    for report, result in zip(reports, expected, strict=True):
        assert parse_report(report) == result, report


def test_pruning_discards_passed_cases(monkeypatch):
    monkeypatch.setattr(document, "MAX_UNPRUNED_BYTES", 0)
    suites = f"<testsuite>{PASSED_CASE * 50}</testsuite>" * 50
    root, is_well_formed = document.parse_xml(f"<testsuites>{suites}</testsuites>".encode())
    assert (len(list(root.iter())), is_well_formed) == (3, True)


def generate_long_report(seed):
    """Return a report with long runs of passed cases, between the elements that rules read."""
    generator = Random(seed)
    passed_cases = ['<testcase classname="Cart" name="{}"/>', '<testcase name="{}" classname="Cart">\n</testcase>']
    other_cases = [
        '<testcase classname="Cart" name="{}"><failure type="java.lang.Error">one short</failure></testcase>',
        '<testcase classname="Cart" name="{}"><skipped/></testcase>',
        '<testcase time="0.000"/>',
        f'<testcase classname="Cart" name="{{}}"><error><![CDATA[{PASSED_CASE * 10}]]></error></testcase>',
        '<testcase classname="Cart" name="{}',
    ]
    templates = generator.choices([*passed_cases, *other_cases], [50, 50, 4, 1, 0.2, 1, 0.1], k=120)
    cases = "\n".join(template.format(f"test{generator.randrange(300)}") for template in templates)
    return f'<testsuite name="pytest">{cases}</testsuite>'.encode()


def test_collapsing_does_not_change_the_result(monkeypatch):
    reports = [*(path.read_bytes() for path in OUTPUT_FIXTURES.glob("*/*.xml")), *map(generate_long_report, range(300))]
    results = list(map(parse_report, reports))
    monkeypatch.setattr(parser, "collapse_passed_cases", bytes)
    for report, result in zip(reports, results, strict=True):
        assert parse_report(report) == result, report


def test_collapsing_keeps_the_last_case_on_its_line():
    assert collapse_passed_cases(f"{PASSED_CASE}\n".encode() * 20) == b"\n" * 19 + f"{PASSED_CASE}\n".encode()
