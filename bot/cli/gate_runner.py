"""The implementation of `flakebot gate`. After any error of its own, it exits as its command did."""

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import IO

from pydantic import BaseModel

from bot.classification.verdict import Verdict, VerdictLabel, VerdictRule
from bot.cli.ci_client import send_service_request
from bot.cli.ci_variables import get_tested_change
from bot.cli.passthrough import STDERR, OutputCapture, run_command, write_all
from bot.domain.failure import Failure, ParseResult
from bot.parsing.files import parse_file
from bot.parsing.formats import CHUNK_BYTES
from bot.parsing.logs import parse_log
from bot.parsing.merging import merge_reports_into_log
from bot.parsing.redaction import redact_failure
from bot.parsing.step_header import format_step_header
from bot.policy.reference_runs import MissingWork, Work, compare_with_references
from bot.policy.variants import KnownVariants
from bot.policy.waiver import QuarantineEntry, WaiverDecision, WaiverOutcome, decide_waiver
from bot.signatures.matching import is_same_failure

SHELL_AND_SIGNAL_EXIT_CODES = range(126, 160)  # The command did not start, or a signal ended it.
MAX_LISTED_NAMES = 10
OBJECTION_REASONS = {
    VerdictRule.TOUCHED: "the change edits the test or a file in its stack trace, or its diff is not known yet",
    VerdictRule.REPEATS: "it fails more often on this change than its rate explains",
    VerdictRule.ALWAYS_FAILS: "it always fails in this job",
    VerdictRule.MASS_FAILURE: "too many test cases fail",
    VerdictRule.NEW_VARIANT: "it fails at a line, or with a further error, that the flake has not shown",
}


class _Entry(BaseModel):
    failure: Failure
    objection: VerdictRule | None = None
    is_overridden: bool = False
    base_failure_count: int = 0
    known_variants: KnownVariants = KnownVariants()
    jobs: list[str] = []

    def build_policy_entry(self) -> QuarantineEntry:
        objection = Verdict(VerdictLabel.NEW, self.objection) if self.objection else None
        return QuarantineEntry(
            self.failure, objection, self.is_overridden, self.base_failure_count, self.known_variants
        )


class _QuarantineList(BaseModel):
    quarantined: list[_Entry]
    objected: list[_Entry] = []
    references: dict[str, list[Work]] = {}
    error: str = ""  # why no quarantine is listed


def run_tests_with_quarantine(command: list[str], reports: list[Path], repository: str) -> int:
    """Run `command`, and return 0 if its failures are waived, or else its exit status."""
    capture, started = OutputCapture(), math.inf
    with suppress(OSError):
        started = os.fstat(capture.get_file().fileno()).st_mtime  # The file system's clock lags the system's.
    capture.write_output(format_step_header(command, os.environ).encode(errors="replace"))
    result = run_command(command, capture)
    status = result.exit_status
    if status == 0 or status in SHELL_AND_SIGNAL_EXIT_CODES or result.was_signaled:
        return status
    try:
        return 0 if _request_waiver(_parse_output(capture.get_file(), reports, started), repository) else status
    except Exception as error:
        with suppress(OSError):
            _print_message(f"nothing is let through: {error}")
        return status


def _parse_output(output: IO[bytes], reports: list[Path], started: float) -> ParseResult:
    output.seek(0)
    log = parse_log(iter(partial(output.read, CHUNK_BYTES), b""), has_failed=True)
    # A report older than `started` is from an earlier run.
    files = (file for path in reports for file in _list_report_files(path))
    new_reports = [_parse_report(file) for file in files if file.stat().st_mtime >= started]
    result = merge_reports_into_log(log, new_reports, reports_belong_to_job=True)
    # CI has not masked this output yet. Only on a private failure does a quarantined `***` match the real value.
    failures = (replace(redact_failure(failure), private=True, logged=None) for failure in result.failures)
    return replace(result, failures=tuple(failures))


def _list_report_files(path: Path) -> list[Path]:
    return sorted([*path.rglob("*.xml"), *path.rglob("*.trx")]) if path.is_dir() else [path]


def _parse_report(file: Path) -> ParseResult:
    with file.open("rb") as stream:
        return parse_file(file.name, stream)


def _request_waiver(result: ParseResult, repository: str) -> bool:
    parameters = {"repository": repository, **asdict(get_tested_change())}
    quarantine_list = _QuarantineList.model_validate_json(
        send_service_request("GET", "/api/quarantine", params=parameters).content
    )
    if quarantine_list.error:
        _print_message(f"nothing is let through: {quarantine_list.error}")
        return False
    entries = [entry.build_policy_entry() for entry in (*quarantine_list.quarantined, *quarantine_list.objected)]
    missing_work = _find_missing_work(result, quarantine_list) if result.needs_reference else None
    decision = decide_waiver(result.failures, entries, is_complete=result.complete, missing_work=missing_work)
    _print_message(_describe_decision(decision))
    return decision.is_waived


def _find_missing_work(result: ParseResult, quarantine_list: _QuarantineList) -> MissingWork | None:
    """Compare `result` with the reference of each job that this one may be, and return the first difference."""
    job_keys = dict.fromkeys(
        job_key
        for entry in quarantine_list.quarantined
        if any(is_same_failure(entry.failure, failure) for failure in result.failures)
        for job_key in entry.jobs
    )
    differences = (
        compare_with_references(result.work, quarantine_list.references.get(job_key, ())) for job_key in job_keys
    )
    return next(filter(None, differences), None) if job_keys else MissingWork(has_reference=False)


def _describe_decision(decision: WaiverDecision) -> str:
    missing_work = decision.missing_work
    match decision.outcome:
        case WaiverOutcome.WAIVED:
            return f"let through {len(decision.quarantined)} quarantined: {_format_failures(decision.quarantined)}"
        case WaiverOutcome.NOT_QUARANTINED:
            return f"not quarantined: {_format_failures(decision.not_quarantined)}"
        case WaiverOutcome.OBJECTED:
            rules = dict.fromkeys(objection.rule for objection in decision.objections.values())
            reason = "; ".join(OBJECTION_REASONS.get(rule, rule) for rule in rules)
            reason = f"possible regression in {_format_failures(decision.objections)}: {reason}"
        case WaiverOutcome.HALTED:
            reason = "the build stops at its first failed task. Give it --continue"
        case _ if missing_work and missing_work.has_reference:
            reason = f"a passing run shows work that did not run here: {_format_names(missing_work.names)}"
        case _ if missing_work:
            reason = "the command may have stopped early, and no passing run of this job shows what it should run"
        case _:
            reason = "the output does not account for all that went wrong"
    return f"nothing is let through: {reason}"


def _format_failures(failures: Iterable[Failure]) -> str:
    return _format_names(failure.test or failure.headline[:80] for failure in failures)


def _format_names(names: Iterable[str]) -> str:
    return ", ".join(map(repr, list(names)[:MAX_LISTED_NAMES]))


def _print_message(text: str) -> None:
    write_all(STDERR, f"\nflakebot gate: {text}\n".encode(errors="replace"))
