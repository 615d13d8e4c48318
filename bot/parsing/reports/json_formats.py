"""Recognition of a JSON test report's format by its top-level keys."""

import json
from dataclasses import replace

from pydantic import ValidationError

from bot.domain.failure import ParseError, ParseResult, deduplicate_failures
from bot.parsing.reports.completeness import finalize_report
from bot.parsing.reports.ctrf import CtrfReport
from bot.parsing.reports.jest_json import JestReport

MAX_JSON_REPORT_BYTES = 100 * 1024 * 1024


def parse_json_report(data: bytes) -> ParseResult:
    """Parse a CTRF or `jest --json` report. Raise `ParseError` for any other document."""
    if len(data) > MAX_JSON_REPORT_BYTES:
        raise ParseError(f"the JSON report is larger than {MAX_JSON_REPORT_BYTES >> 20} MB")
    result = finalize_report(_parse_document(data))
    return replace(result, failures=tuple(deduplicate_failures(result.failures)))


def _parse_document(data: bytes) -> ParseResult:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ParseError(f"the report is not valid JSON: {error}") from error
    try:
        match document:
            case {"reportFormat": "CTRF"} | {"results": {"tool": _, "summary": _, "tests": _}}:
                return CtrfReport.model_validate(document).build_result()
            case {"numFailedTests": _, "testResults": _}:
                return JestReport.model_validate(document).build_result()
    except ValidationError as error:
        detail = error.errors()[0]
        raise ParseError(
            f"the JSON report is invalid at {'.'.join(map(str, detail['loc']))}: {detail['msg']}"
        ) from error
    keys = list(document)[:5] if isinstance(document, dict) else []
    description = f"an object with the keys {ascii(keys)[1:-1][:200]}" if keys else "an array or an empty object"
    raise ParseError(f"not a known JSON test report (CTRF or `jest --json`): its root is {description}")
