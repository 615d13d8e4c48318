"""Turning the output of one finished process into a passed or failed run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from bot.domain.failure import Failure, FailureKind
from bot.domain.stress import StressError
from bot.parsing.cleaning import clean_lines
from bot.parsing.execution_counts import ExecutionCounts, count_executed_tests
from bot.parsing.logs import parse_log
from bot.parsing.redaction import redact_failure, redact_secrets
from bot.parsing.seeds import find_seed
from bot.stress.processes import ExitReason, ProcessResult

BLOCK_BYTES = 1 << 20
EDGE_BYTES = 16 * 1024  # of the output's start and end, where a seed or a runner's error is printed
TAIL_LINE_COUNT = 10
COMMAND_NOT_STARTED_STATUSES = (126, 127)  # of a shell


@dataclass(frozen=True, slots=True)
class Run:
    failures: tuple[Failure, ...]  # empty if the run passed
    counts: ExecutionCounts
    process: ProcessResult


def parse_run(process: ProcessResult) -> Run:
    """Return the run that `process` stands for, or raise StressError if it executed no test.

    A test that failed counts even if the exit status is 0, as it is after a retry inside the runner or in a pipeline.
    """
    path, has_exited = process.output_path, process.reason is ExitReason.EXITED
    has_failed = has_exited and process.exit_status != 0
    counts = count_executed_tests(_read_blocks(path))
    parsed = parse_log(_read_blocks(path), has_failed=has_failed).failures
    failures = [failure for failure in parsed if has_failed or failure.test]
    if not has_exited:
        message = "the run did not finish in time and was killed"
        failures.append(Failure(None, FailureKind.TIMEOUT, "", "Timeout", message, excerpt=_read_tail(path)))
    elif not any(failure.test or failure.kind in (FailureKind.BUILD, FailureKind.CRASH) for failure in failures):
        _validate_execution(process, counts)
    if has_failed and not any(failure.test or failure.headline for failure in failures):
        failures = [Failure(kind=FailureKind.OTHER, message=f"exit status {process.exit_status}")]
    if counts.rerun_count and not failures:
        failures.append(Failure(error_type="Rerun", message="a test passed on a retry; pytest -rR prints its name"))
    seed = find_seed(_read_head(path) + "\n" + _read_tail(path, line_count=EDGE_BYTES)) if failures else None
    return Run(tuple(redact_failure(replace(f, seed=f.seed or seed)) for f in failures), counts, process)


def _validate_execution(process: ProcessResult, counts: ExecutionCounts) -> None:
    if counts.no_cache_option:
        message = f"the runner printed a cached result instead of running the tests. Give it {counts.no_cache_option}"
    elif counts.executed_count is not None and counts.executed_count <= 0:
        message = "no test ran" + (f" ({counts.skipped_count} skipped or deselected)" if counts.skipped_count else "")
    elif process.exit_status in COMMAND_NOT_STARTED_STATUSES:
        message = f"no test ran: exit status {process.exit_status} means that a command could not be started"
    else:
        return
    raise StressError(message, redact_secrets(_read_tail(process.output_path)))


def _read_blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            yield block + file.readline(BLOCK_BYTES)


def _read_head(path: Path) -> str:
    with path.open("rb") as file:
        return "\n".join(clean_lines(file.read(EDGE_BYTES).decode(errors="replace")))


def _read_tail(path: Path, line_count: int = TAIL_LINE_COUNT) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - EDGE_BYTES))
        lines = clean_lines(file.read(EDGE_BYTES).decode(errors="replace"))
    return "\n".join([line for line in lines if line][-line_count:])
