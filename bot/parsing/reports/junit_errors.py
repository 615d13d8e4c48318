"""Extraction of a failure's error from a JUnit report: from its body, its attributes, or the captured output."""

import re
from dataclasses import replace

from lxml.etree import _Element as Element

from bot.domain.failure import MAX_EXCERPT_LINES
from bot.parsing.reports.document import MAX_TEXT_LENGTH, split_report_text
from bot.parsing.traces.java import parse_java_trace
from bot.parsing.traces.parser import parse_trace
from bot.parsing.traces.trace import Trace, split_error_type
lazy from bot.parsing.logs import parse_log

_GENERIC_MESSAGE = re.compile(
    r"(?:(?:test )?fail(?:ed|ure)?|(?:build |runtime )?error|exited with error code \d+)?\.?", re.IGNORECASE
)


def extract_junit_error(error_element: Element, case: Element) -> tuple[Trace, list[str]]:
    """Return the error that `error_element` of `case` reports, and the lines that show it."""
    body = split_report_text(error_element.findtext("stackTrace") if len(error_element) else None)
    lines = body or split_report_text(error_element.text) or split_report_text(error_element.get("message"))
    if len(lines) <= 1 and _GENERIC_MESSAGE.fullmatch("".join(lines).strip()) and (output := _get_output(case)):
        return _parse_output(output)
    declared_type = error_element.get("type", "")
    # A qualified type suggests the JVM, and trying every language takes far longer.
    trace = ("." in declared_type and parse_java_trace(lines)) or parse_trace(lines)
    if trace.error_type:
        return trace, lines
    attribute = "\n".join(split_report_text(error_element.get("message"))).strip()
    if not _GENERIC_MESSAGE.fullmatch(attribute) and not (trace.depth and trace.message):
        error_type, message = split_error_type(attribute)
        trace = replace(trace, error_type=error_type, message=_append_body(message, attribute, trace.message))
    return replace(trace, error_type=trace.error_type or declared_type), lines


def _append_body(message: str, attribute: str, body: str) -> str:
    """Append the lines of `body` that the `message` attribute lacks. The attribute may only repeat the test's name."""
    attribute_lines = {line.strip() for line in attribute.split("\n")}
    body_lines = (line for line in body.split("\n") if line.strip() not in attribute_lines)
    return "\n".join([message, *body_lines]).strip()


def _get_output(case: Element) -> str:
    """Return the captured output. CTest stores it in `case`, and Bazel in a suite of that one case."""
    suite = case.getparent()
    elements = (case, suite) if suite is not None and suite.get("tests") == "1" else (case,)
    texts = (element.findtext(stream, "") for element in elements for stream in ("system-out", "system-err"))
    return "\n".join(texts).strip()[-MAX_TEXT_LENGTH:]


def _parse_output(output: str) -> tuple[Trace, list[str]]:
    """Parse `output` as a runner's log. If it has several failures, the trace is empty: none represents the others."""
    result = parse_log([output.encode()], has_failed=True)
    failures = [failure for failure in result.failures if not failure.passed_on_retry]
    if not failures:
        return Trace(), split_report_text(output)[-MAX_EXCERPT_LINES:]
    first = failures[0]
    if len(failures) > 1 or not (first.test or first.error_type):
        return Trace(), first.excerpt.split("\n")
    trace = Trace(first.error_type, first.message, first.statement, first.frames, assertion=first.assertion)
    return replace(trace, causes=first.causes, other_errors=first.other_errors or ()), first.excerpt.split("\n")
