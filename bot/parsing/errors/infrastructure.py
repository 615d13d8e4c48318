"""Infrastructure errors, from the built-in catalogue and from a repository's custom patterns."""

import re
from collections.abc import Sequence
from functools import partial

import re2

from bot.domain.failure import FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.infrastructure_catalog import InfrastructurePattern, load_infrastructure_catalog
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LineTrigger, LogParser
from bot.parsing.traces.trace import Trace

_MAX_ERRORS_PER_STEP = 500
_NAME = r"((?:[a-z\d-]{1,63}\.){1,8}[a-z]{2,20}|localhost|\d+(?:\.\d+){3})(?![\w-])"
_HOST = compile_regex(
    rf"(?:[Hh]ost(?: address)?[=:]? ?|lookup |resolving |ENOTFOUND |EAI_AGAIN |Exception: |connect to )['‘]?{_NAME}"
)
_URL = compile_regex(rf"https?://(?:[^/@\s]+@)?{_NAME}")
_ANCHOR = compile_regex(r"(\\[^A]|\[\^?\]?(?:\\.|[^\]])*\])|\^|\\A")
_WILL_RETRY = compile_regex(r"\bwarn(?:ing)?\b|\bretrying\b|will retry|trying again|\bignor(?:ed|ing)\b", re.IGNORECASE)
_LAST_ATTEMPT = "Retry(total=0"  # pip names the cause only in its warnings.
_FAILING_PROGRESS = compile_regex(
    r"(?:\S+ )?[.sxS*]*[FE][.sxS*FE]*(?: +\[ *\d+%\]| +\d+ / \d+.*)?$|\s+\d+\) \S|\s*[✗✘✕×✖] "
)


class InfrastructureErrorParser(LogParser):
    last_line_number = 0

    @classmethod
    def list_triggers(cls) -> list[LineTrigger]:
        return [
            LineTrigger("|".join(entry.patterns), "", partial(_handle_catalog_match, entry=entry))
            for entry in load_infrastructure_catalog().values()
        ]

    def should_record_error(self, entry: InfrastructurePattern) -> bool:
        return entry.ends_job or self.state.can_add_candidate_error(FailureKind.INFRASTRUCTURE, _MAX_ERRORS_PER_STEP)

    def record_error(self, entry: InfrastructurePattern, message: str, cursor: LineCursor) -> None:
        if cursor.line_number == self.last_line_number:  # An earlier catalogue entry matched this line.
            return
        self.last_line_number = cursor.line_number
        previous_lines = cursor.peek_lines_before(limit=8)
        lines = [*previous_lines, cursor.text, *cursor.peek_lines_after(limit=12)]
        failure = Trace(entry.name, message).build_failure(
            None, lines, cursor.line_number, kind=FailureKind.INFRASTRUCTURE
        )
        if not entry.ends_job:
            self.state.add_candidate_error(failure)
            return
        self.state.add_failure(failure)
        # A progress line may show a failure that the runner has not yet reported by name.
        if any(_FAILING_PROGRESS.match(line[:300]) for line in cursor.peek_lines_before(limit=500)):
            self.state.mark_incomplete()


def build_custom_triggers(patterns: Sequence[tuple[str, str]]) -> list[LineTrigger]:
    """Return triggers for `patterns`. Their prefilters lose the anchors, because raw lines have timestamps."""
    return [
        LineTrigger(
            re.sub(r"(?<!\\)\$(?=$|[|)])", r"\\s*$", _ANCHOR.sub(lambda part: part[1] or "", pattern)),
            "",
            partial(
                _handle_custom_match,
                name=f"{name} (own)" if name in load_infrastructure_catalog() else name,
                pattern=re2.compile(pattern),
            ),
        )
        for name, pattern in patterns
    ]


def _handle_catalog_match(
    parser: InfrastructureErrorParser, _: re.Match[str], cursor: LineCursor, entry: InfrastructurePattern
) -> None:
    if parser.should_record_error(entry) and (_LAST_ATTEMPT in cursor.text or not _WILL_RETRY.search(cursor.text)):
        host = _find_host(cursor) if entry.remote else None
        parser.record_error(entry, f"{entry.summary}: {host}" if host else entry.summary, cursor)


def _handle_custom_match(
    parser: InfrastructureErrorParser, _: re.Match[str], cursor: LineCursor, name: str, pattern: re.Pattern[str]
) -> None:
    if parser.should_record_error(entry := InfrastructurePattern(name, ())) and (match := pattern.search(cursor.text)):
        parser.record_error(entry, match[0] or cursor.text, cursor)


def _find_host(cursor: LineCursor) -> str | None:
    """Return the host on the cursor's line, or else that of the nearest URL."""
    own_host = _HOST.search(cursor.text) or _URL.search(cursor.text)
    nearby_urls = (
        _URL.search(line) for line in (*cursor.peek_lines_after(limit=3), *reversed(cursor.peek_lines_before(limit=6)))
    )
    match = own_host or next(filter(None, nearby_urls), None)
    return match[1] if match else None
