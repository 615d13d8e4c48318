"""Parsing a file according to its format."""

from typing import IO

from bot.domain.failure import ParseError, ParseResult
from bot.parsing.formats import ZIP_MAGIC_NUMBERS, decode_file, parse_log_or_report
lazy from bot.parsing.archives import parse_zip
lazy from bot.parsing.issues.parser import parse_issue_file


def parse_file(name: str, stream: IO[bytes]) -> ParseResult:
    """Parse a log, report, zip or issue. Raises ParseError if `stream` is empty or invalid."""
    name, head, stream = decode_file(name, stream)
    if not head.strip():
        raise ParseError("the file is empty")
    if head.startswith(ZIP_MAGIC_NUMBERS) or name.lower().endswith(".zip"):
        return parse_zip(head, stream)
    if name.lower().endswith(".md"):
        return parse_issue_file(head + stream.read(1))
    return parse_log_or_report(name, head, stream)
