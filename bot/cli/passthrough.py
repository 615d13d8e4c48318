"""Running a command as if it had been run directly, while capturing a copy of its output."""

import math
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

STDOUT, STDERR = 1, 2
DRAIN_TIMEOUT_SECONDS = 5  # after the command exits: a server that it left running may never close the pipes
MAX_PIPE_CAPACITY = 1 << 20  # on Linux, for an unprivileged process
MAX_LINE_LENGTH = 1 << 20
POLL_INTERVAL_SECONDS = 0.01 if sys.platform == "win32" else 0.1
FORWARDED_SIGNALS = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")


class OutputCapture:
    """A copy of the output in a temporary file. An I/O error discards the copy, and never affects the command."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._error: OSError | None = None
        try:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            self._error = error

    def write_output(self, data: bytes) -> None:
        try:
            with self._lock:
                if self._file:
                    write_all(self._file.fileno(), data)
        except OSError as error:
            self.discard_output(error)

    def discard_output(self, error: OSError) -> None:
        """Delete the copy, which returns its disk space to the command, and keep `error` for `get_file`."""
        with self._lock:
            if file := self._file:
                self._file, self._error = None, error
                with suppress(OSError):
                    file.close()

    def get_file(self) -> IO[bytes]:
        """Return the file, or raise OSError if it would lack part of the output."""
        if not self._file:
            raise OSError(f"the output could not be captured ({self._error})")
        return self._file


@dataclass(frozen=True)
class CommandResult:
    exit_status: int  # as a shell reports it
    was_signaled: bool = False  # a signal was forwarded, so the command may have stopped early with any exit status


def run_command(command: list[str], capture: OutputCapture) -> CommandResult:
    """Run `command`, forward signals to it, and return once all of its output is written."""
    with _forward_signals() as signals:
        try:
            # Inherited descriptors, such as make's jobserver, stay open as they would under a shell.
            child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, close_fds=False)
        except OSError as error:
            with suppress(OSError):
                write_all(STDERR, os.fsencode(f"flakebot gate: cannot run {command[0]}: {error.strerror}\n"))
            return CommandResult(127 if isinstance(error, FileNotFoundError) else 126)
        signals.attach_process(child)
        pipes = ((child.stdout, STDOUT), (child.stderr, STDERR))
        forwarders = [_OutputForwarder(source, descriptor, capture) for source, descriptor in pipes if source]
        for forwarder in forwarders:
            forwarder.start()
        return_code = child.wait()
    for forwarder in forwarders:
        forwarder.deadline = time.monotonic() + DRAIN_TIMEOUT_SECONDS
    for forwarder in forwarders:
        forwarder.join()
    return CommandResult(return_code if return_code >= 0 else 128 - return_code, bool(signals.received))


def write_all(descriptor: int, data: bytes) -> None:
    """Write all of `data`, also to a descriptor that another process has made non-blocking, as Node.js does."""
    remaining = memoryview(data)
    while remaining:
        try:
            remaining = remaining[os.write(descriptor, remaining) :]
        except BlockingIOError:
            _wait_until_ready(writable=[descriptor], readable=[])


def _wait_until_ready(*, readable: list[int], writable: list[int]) -> None:
    if sys.platform == "win32":  # There, select() accepts only sockets.
        time.sleep(POLL_INTERVAL_SECONDS)
    else:
        select.select(readable, writable, [], POLL_INTERVAL_SECONDS)


class _OutputForwarder(threading.Thread):
    """Copies one of the command's pipes to `descriptor` and to `capture`."""

    def __init__(self, source: IO[bytes], descriptor: int, capture: OutputCapture) -> None:
        super().__init__(daemon=True)
        self._source, self._descriptor, self._capture = source, descriptor, capture
        self.deadline = math.inf

    def run(self) -> None:
        """Forward each chunk at once, but capture whole lines, so that the two streams do not interleave in one."""
        partial_line = b""
        with self._source:
            for chunk in self._read_chunks():
                try:
                    write_all(self._descriptor, chunk)
                except OSError as error:
                    self._capture.discard_output(error)
                    if isinstance(error, BrokenPipeError):
                        return  # Closing the source gives the command the SIGPIPE that it would have had.
                lines, newline, partial_line = (partial_line + chunk).rpartition(b"\n")
                if len(partial_line) > MAX_LINE_LENGTH:
                    lines, newline, partial_line = lines + newline + partial_line, b"", b""
                self._capture.write_output(lines + newline)
        self._capture.write_output(partial_line + b"\n")

    def _read_chunks(self) -> Iterator[bytes]:
        """Yield chunks until EOF or `deadline`, and then what the pipe still holds because of a slow reader."""
        descriptor, late_byte_count = self._source.fileno(), 0
        os.set_blocking(descriptor, False)
        while late_byte_count < MAX_PIPE_CAPACITY:
            is_late = time.monotonic() > self.deadline
            try:
                chunk = os.read(descriptor, 1 << 16)
            except BlockingIOError:
                if is_late:
                    return
                _wait_until_ready(readable=[descriptor], writable=[])
                continue
            if not chunk:
                return
            late_byte_count += len(chunk) if is_late else 0
            yield chunk


class _SignalForwarder:
    def __init__(self) -> None:
        self.received: list[int] = []
        self._process: subprocess.Popen[bytes] | None = None

    def attach_process(self, process: subprocess.Popen[bytes]) -> None:
        """Forward to `process` from now on, starting with the signals that arrived while it was created."""
        self._process = process
        for number in self.received:
            process.send_signal(number)

    def handle_signal(self, number: int, _frame: object) -> None:
        self.received.append(number)
        if self._process:
            self._process.send_signal(number)


@contextmanager
def _forward_signals() -> Iterator[_SignalForwarder]:
    """Install the handlers. An ignored signal, as under `nohup`, stays ignored, and the command inherits that."""
    forwarder = _SignalForwarder()
    numbers = [number for number in signal.Signals if number.name in FORWARDED_SIGNALS]
    previous_handlers = {
        number: signal.signal(number, forwarder.handle_signal)
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield forwarder
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
