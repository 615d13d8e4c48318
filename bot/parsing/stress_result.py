"""The machine-readable line with which `flakebot stress` ends its report in a job log."""

import json
from dataclasses import asdict, replace

lazy import pydantic

from bot.domain.stress import BaselineSummary, StressFailure, StressSummary
lazy from bot.parsing.redaction import redact_secrets

RESULT_LINE_PREFIX = "flakebot-stress-result: "
MAX_RESULT_LINE_LENGTH = 8000  # The log parser truncates longer lines.
MAX_LISTED_FAILURES = 10
MAX_LISTED_FILES = 50
MAX_MESSAGE_LENGTH = 200
MAX_RUN_COUNT = 10**9


def format_result_line(summary: StressSummary) -> str:
    """Serialize `summary` as one line, omitting the last files and failures if it would be too long.

    The text is plain JSON, because CI masks a secret only if it is not encoded.
    """
    failures = [
        replace(failure, message=failure.message.strip().partition("\n")[0][:MAX_MESSAGE_LENGTH], seeds=())
        for failure in summary.failures[:MAX_LISTED_FAILURES]
    ]
    test_files = list(summary.test_files[:MAX_LISTED_FILES])
    summary = replace(summary, output_directory=None, error=summary.error and summary.error[:MAX_MESSAGE_LENGTH])
    while True:
        fields = asdict(replace(summary, failures=tuple(failures), test_files=tuple(test_files)))
        # Actions executes `##[command]` anywhere in a line.
        line = RESULT_LINE_PREFIX + json.dumps(fields, separators=(",", ":")).replace("##[", r"#\u0023[")
        if len(line) <= MAX_RESULT_LINE_LENGTH or not (test_files or failures):
            return line
        (test_files or failures).pop()


def parse_result_line(line: str) -> StressSummary | None:
    """Return the summary in `line`, or None if it is not a valid result line.

    The tested code can print such a line, so the summary is as untrusted as the rest of the log.
    """
    indentation, prefix, text = line.partition(RESULT_LINE_PREFIX)
    if not prefix or indentation.strip():
        return None
    try:
        summary = pydantic.TypeAdapter(StressSummary).validate_json(text, strict=True)
    except pydantic.ValidationError:
        return None
    series: list[StressSummary | BaselineSummary] = [summary, summary.baseline] if summary.baseline else [summary]
    return summary if all(0 <= item.failed_run_count <= item.run_count <= MAX_RUN_COUNT for item in series) else None


def redact_stress_summary(summary: StressSummary) -> StressSummary:
    """Return the part of `summary` that the service stores, without credential-shaped text."""
    failures = tuple(
        StressFailure(
            failure.test and redact_secrets(failure.test),
            redact_secrets(failure.error_type),
            redact_secrets(failure.message),
            failure.signature if (failure.signature or "").isprintable() else None,  # PostgreSQL rejects NUL.
            failure.count,
        )
        for failure in summary.failures[:MAX_LISTED_FAILURES]
    )
    error = summary.error and redact_secrets(summary.error)
    return replace(summary, failures=failures, error=error, test_files=(), output_directory=None)
