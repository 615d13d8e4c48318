"""The failure limit and the completeness rule that apply to every report format."""

from dataclasses import replace

from bot.domain.failure import MAX_FAILURES, ParseResult
from bot.parsing.setup_failures import has_setup_failure


def finalize_report(result: ParseResult, *, is_well_formed: bool = True) -> ParseResult:
    """Keep the first `MAX_FAILURES` failures of `result`, persistent ones first, and decide whether it is complete."""
    failures = sorted(result.failures, key=lambda failure: failure.passed_on_retry)
    is_intact = is_well_formed and len(failures) <= MAX_FAILURES
    is_complete = result.complete and is_intact and not has_setup_failure(failures)
    return replace(result, failures=tuple(failures[:MAX_FAILURES]), complete=is_complete, doubted=not is_complete)
