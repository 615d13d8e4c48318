"""Running one command in its own process group, and the conditions that end it early."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from bot.domain.stress import StressError

POLL_INTERVAL_SECONDS = 0.05
TERMINATION_TIMEOUT_SECONDS = 2  # between SIGTERM, on which a runner closes its browsers and servers, and SIGKILL
STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_BUSY_LOOP = "import os, sys\nwhile os.getppid() == int(sys.argv[1]) or os.name == 'nt': sum(range(100_000))"


@dataclass(slots=True)
class Cancellation:
    """Tells running commands to stop. It has no lock, so a signal handler can set it."""

    signal_number: int | None = None
    is_requested: bool = False


class ExitReason(Enum):
    EXITED = auto()
    TIMEOUT = auto()  # of this run
    TIME_LIMIT = auto()  # of all runs
    CANCELLED = auto()


@dataclass(frozen=True, slots=True)
class ProcessResult:
    reason: ExitReason
    exit_status: int
    duration_seconds: float
    output_path: Path


@contextmanager
def cancel_on_signals() -> Iterator[Cancellation]:
    """Turn STOP_SIGNALS into a cancellation. They raise no exception, so they cannot interrupt a cleanup."""
    cancellation = Cancellation()

    def handle_signal(number: int, _frame: object) -> None:
        cancellation.signal_number, cancellation.is_requested = number, True

    with ExitStack() as stack:
        for number in signal.Signals:
            if number.name in STOP_SIGNALS and signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, handle_signal))
        yield cancellation


def run_process(
    command: Sequence[str],
    environment: Mapping[str, str],
    output_path: Path,
    *,
    timeout_seconds: float,
    deadline: float,
    cancellation: Cancellation,
) -> ProcessResult:
    """Run `command` with its output in `output_path`, and then kill whatever remains of its process group."""
    start_time, reason = time.monotonic(), None
    process = _start_process(command, environment, output_path)
    try:
        while reason is None:
            if _wait_for_exit(process, POLL_INTERVAL_SECONDS):
                reason = ExitReason.EXITED
            elif time.monotonic() - start_time > timeout_seconds:
                reason = ExitReason.TIMEOUT
            elif cancellation.is_requested:
                reason = ExitReason.CANCELLED
            elif time.monotonic() > deadline:
                reason = ExitReason.TIME_LIMIT
        duration_seconds = time.monotonic() - start_time
    finally:
        _kill_process_group(process)
    if cancellation.is_requested and process.returncode and reason is ExitReason.EXITED:
        reason = ExitReason.CANCELLED  # A CI system may have sent its signal to the command too.
    return ProcessResult(reason, process.returncode, duration_seconds, output_path)


@contextmanager
def generate_cpu_load(process_count: int) -> Iterator[None]:
    """Keep `process_count` busy loops running. Each has its own session, since Linux shares CPU time by session."""
    library_path = os.pathsep.join(filter(None, [f"{sys.base_prefix}/lib", os.environ.get("LD_LIBRARY_PATH")]))
    environment = os.environ | {"LD_LIBRARY_PATH": library_path}  # A relocated interpreter needs it.
    with ExitStack() as stack:
        for _ in range(process_count):
            command = [sys.executable, "-I", "-S", "-c", _BUSY_LOOP, str(os.getpid())]
            stack.callback(_kill_process_group, _start_process(command, environment, Path(os.devnull)))
        yield


def _start_process(
    command: Sequence[str], environment: Mapping[str, str], output_path: Path
) -> subprocess.Popen[bytes]:
    program = shutil.which(command[0]) if sys.platform == "win32" else None  # which finds `npx.cmd` for `npx`
    with output_path.open("wb") as output:
        try:
            return subprocess.Popen(
                [program or command[0], *command[1:]],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            raise StressError(f"cannot run {command[0]}: {error.strerror}") from None


def _wait_for_exit(process: subprocess.Popen[bytes], timeout_seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(timeout_seconds)
    return process.returncode is not None


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        if process.returncode is None:
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS raises the second for a group of zombies.
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGTERM)
                _wait_for_exit(process, TERMINATION_TIMEOUT_SECONDS)
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
