"""What `flakebot stress` prints while it runs, and the frame of its report."""

import math
import re
import sys
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress

import typer

from bot.domain.stress import StressResult
lazy from bot.stress.repetition import SeriesLimits
lazy from bot.stress.series import RunSeries

PREFIX = "flakebot stress: "
TERMINAL_INTERVAL_SECONDS = 0.1
LOG_INTERVAL_SECONDS = 10
_CLEAR_LINE = "\r\x1b[K"


class ProgressDisplay(AbstractContextManager["ProgressDisplay"]):
    """Shows the counts on stderr: one line that a terminal overwrites, or a new line in a log from time to time."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._start_time = time.monotonic()
        self._next_update_time = self._start_time + (0 if self._is_terminal else 1)

    def show_progress(self, name: str, series: RunSeries, limits: SeriesLimits) -> None:
        if (now := time.monotonic()) < self._next_update_time:
            return
        self._next_update_time = now + (TERMINAL_INTERVAL_SECONDS if self._is_terminal else LOG_INTERVAL_SECONDS)
        total = f"/{limits.run_count}" if math.isfinite(limits.run_count) else ""
        unit = "baseline runs" if name == "baseline" else "runs"
        text = f"{series.run_count}{total} {unit}, failed: {series.failed_run_count}, {now - self._start_time:.0f} s"
        _write_stderr(f"{_CLEAR_LINE}{PREFIX}{text}" if self._is_terminal else f"{PREFIX}{text}\n")

    def __exit__(self, *_: object) -> None:
        if self._is_terminal:
            _write_stderr(_CLEAR_LINE)


def print_status(text: str) -> None:
    _write_stderr(f"{PREFIX}{_escape_line(text)}\n")


def print_report(result: StressResult, headline: str, details: Iterable[str], *, to_stderr: bool) -> None:
    """Print the header and the indented `details` in one write, so that CI logs them together."""
    is_success = result in (StressResult.STABLE, StressResult.FIXED)
    color = "red" if result.exit_status else "green" if is_success else "yellow"
    header = typer.style(f"{PREFIX}{result}: {_escape_line(headline)}", fg=color, bold=True)
    lines = [f"  {_escape_line(line)}".rstrip() for detail in details for line in detail.split("\n")]
    typer.echo("\n".join([header, *lines]), err=to_stderr)


def _escape_line(text: str) -> str:
    """Escape control characters and Actions' workflow commands, which a file or test name may contain."""
    text = "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in text)
    return re.sub(r"^(\s*):(?=:)", r"\1: ", text).replace("##[", "## [")


def _write_stderr(text: str) -> None:
    with suppress(OSError):  # A closed terminal must not end the runs.
        typer.echo(text, nl=False, err=True)
