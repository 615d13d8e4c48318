"""An error in .NET's report formats, which have separate elements for the message and the stack trace."""

from dataclasses import replace

from lxml.etree import _Element as Element

from bot.domain.failure import Failure
from bot.parsing.reports.document import split_report_text
from bot.parsing.traces.chains import build_test_method_failure
from bot.parsing.traces.dotnet import parse_dotnet_error
from bot.parsing.traces.parser import parse_trace


def parse_dotnet_failure(case: Element, test: str | None, runner: str, message_path: str, stack_path: str) -> Failure:
    """Parse the error at `message_path` and `stack_path` below `case`.

    The stack trace may be in another language: Pester and others write these formats too.
    """
    message_lines = split_report_text(case.findtext(message_path))
    stack_lines = split_report_text(case.findtext(stack_path))
    trace = parse_dotnet_error([*message_lines, "Stack Trace:", *stack_lines])
    if stack_lines and not trace.depth:
        trace = replace(trace, frames=parse_trace(message_lines + stack_lines).frames)
    failure = build_test_method_failure(trace, test or None, message_lines + stack_lines, case.sourceline)
    return replace(failure, runner=runner)
