"""Parsing of an XML test report. Its root element selects the format."""

from bot.domain.failure import ParseError, ParseResult
from bot.parsing.reports.completeness import finalize_report
from bot.parsing.reports.document import parse_xml
from bot.parsing.reports.junit import JUNIT_ROOT_TAGS, parse_junit_report
from bot.parsing.reports.junit_collapsing import collapse_passed_cases
from bot.parsing.reports.nunit import NUNIT_ROOT_TAGS, parse_nunit_report
from bot.parsing.reports.trx import TRX_ROOT_TAGS, parse_trx_report
from bot.parsing.reports.xunit import XUNIT_ROOT_TAGS, parse_xunit_report

MAX_REPORT_BYTES = 100 * 1024 * 1024
MAX_TAGS = 2_000_000  # Each takes over a hundred bytes of memory, however short it is.
_FORMATS = (
    (JUNIT_ROOT_TAGS, parse_junit_report),
    (NUNIT_ROOT_TAGS, parse_nunit_report),
    (TRX_ROOT_TAGS, parse_trx_report),
    (XUNIT_ROOT_TAGS, parse_xunit_report),
)


def parse_report(data: bytes) -> ParseResult:
    """Parse the report in `data`, or raise ParseError. The result recovered from malformed XML is incomplete."""
    if len(data) > MAX_REPORT_BYTES:
        raise ParseError(f"the report is larger than {MAX_REPORT_BYTES >> 20} MB")
    if len(data) > 4 * MAX_TAGS and data.count(b"<") > MAX_TAGS:
        raise ParseError(f"the report has more than {MAX_TAGS:,} tags")
    root, is_well_formed = parse_xml(collapse_passed_cases(data))
    for root_tags, parse_format in _FORMATS:
        if root.tag in root_tags:
            return finalize_report(parse_format(root), is_well_formed=is_well_formed)
    raise ParseError(f"not a known kind of test report: its root element is <{str(root.tag)[:50]}>")
