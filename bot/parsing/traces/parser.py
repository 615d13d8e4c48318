"""Parsing of a stack trace whose language is unknown."""

from collections.abc import Sequence

from bot.parsing.traces.cpp import parse_cpp_trace
from bot.parsing.traces.dotnet import parse_dotnet_trace
from bot.parsing.traces.elixir import parse_elixir_trace
from bot.parsing.traces.ginkgo import parse_ginkgo_trace
from bot.parsing.traces.go import parse_go_trace
from bot.parsing.traces.java import parse_java_trace
from bot.parsing.traces.javascript import parse_javascript_trace
from bot.parsing.traces.php import parse_php_trace
from bot.parsing.traces.python import parse_python_trace
from bot.parsing.traces.ruby import parse_ruby_trace
from bot.parsing.traces.rust import parse_rust_trace
from bot.parsing.traces.trace import Trace, split_error_type

_TRACE_PARSERS = (
    parse_cpp_trace,
    parse_dotnet_trace,
    parse_elixir_trace,
    parse_ginkgo_trace,
    parse_go_trace,
    parse_java_trace,
    parse_javascript_trace,
    parse_php_trace,
    parse_python_trace,
    parse_ruby_trace,
    parse_rust_trace,
)


def parse_trace(lines: Sequence[str]) -> Trace:
    """Return the result of the parser that recognizes the most frames, or else `lines` as a bare message."""
    traces = [trace for parse_language in _TRACE_PARSERS if (trace := parse_language(lines))]
    return max(traces, key=lambda trace: trace.depth) if traces else Trace(*split_error_type("\n".join(lines).strip()))
