"""The YAML block of a failed TAP test. It is parsed by line, because it is often invalid or truncated."""

import re
from dataclasses import replace
from textwrap import dedent

from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.javascript import get_first_error_index, is_javascript_frame, parse_javascript_error
from bot.parsing.traces.trace import Trace

_FIELD = compile_regex(r"^(\w+) ?:(.*(?:\n(?: .*)?$)*)", re.MULTILINE)
_BARE_FRAME = compile_regex(r"(?!\s*at ).*(?::\d+:\d+\)?|\(<anonymous>\))$")
_MARKED_SOURCE_LINE = compile_regex(r"^(.*)\n *-*\^$", re.MULTILINE)
_COMPARISON_FIELDS = ("expected", "actual", "wanted", "found", "diff")


def parse_tap_diagnostics(lines: list[str]) -> dict[str, str]:
    """Return the top-level fields of the `lines` between `---` and `...`."""
    return {name: _parse_scalar(value) for name, value in _FIELD.findall(dedent("\n".join(lines)))}


def build_tap_trace(fields: dict[str, str]) -> Trace:
    stack = fields.get("stack", "").split("\n")
    if "severity" in fields and "message" not in fields:  # Node.js's own runner puts the test's whole output here.
        return parse_javascript_error(stack, get_first_error_index(stack))
    frames = [f"at {line}" if _BARE_FRAME.match(line) else line for line in stack]
    message = fields.get("error") or "\n".join(
        [fields.get("message", ""), *(f"{name}: {fields[name]}" for name in _COMPARISON_FIELDS if name in fields)]
    )
    trace = parse_javascript_error([*message.split("\n"), *filter(is_javascript_frame, frames)])
    source = _MARKED_SOURCE_LINE.search(fields.get("source", ""))
    return replace(
        trace, error_type=fields.get("name", trace.error_type), statement=source[1].strip() if source else ""
    )


def _parse_scalar(value: str) -> str:
    first, _, rest = value.strip(" ").partition("\n")
    if first in ("", "|", "|-", "|+", ">", ">-"):
        return dedent(rest).strip()
    text = value.strip()
    if text[0] == text[-1] == '"':
        return text[1:-1].replace("\\n", "\n").replace('\\"', '"')
    return text[1:-1].replace("''", "'") if text[0] == text[-1] == "'" else text
