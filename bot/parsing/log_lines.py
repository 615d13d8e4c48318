"""Recognition of lines that a logger or a metrics exporter wrote, as opposed to an error message."""

from bot.parsing.lazy_regex import compile_regex

_TIMESTAMP = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d[\d.,]*(?:Z| ?[+-]\d\d:?\d\d)?"
_LEVEL = r"(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|[Dd]ebug|[Ii]nfo|[Ww]arn(?:ing)?|error|DBG|INF|WRN|ERR)"
_LOGGER_LINE = compile_regex(
    rf"\s*(?:\[?{_TIMESTAMP}\]?[\s|-]+(?:\S+\s+){{0,2}}\[?{_LEVEL}\b"
    rf"|\d{{4}}/\d\d/\d\d \d\d:|\[?(?:TRACE|DEBUG|INFO|WARN|WARNING)\b[\]: ]|[IWE]\d{{4}} \d\d:\d\d"
    r"""|(?:time|ts|level)=\S+ \w+=|\{"(?:time|ts|timestamp|level)":"""
    r"""|# (?:TYPE|HELP) \w|\w+\{\w+=".*\} (?:NaN|[-+.\deE]+)$)"""
)


def is_logger_line(line: str) -> bool:
    """Return whether `line` starts with a logger's prefix, or is in Prometheus's text format."""
    return bool(_LOGGER_LINE.match(line[:500]))
