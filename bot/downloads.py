"""Streams HTTP response bodies under a total deadline. A socket timeout alone never ends a trickling download."""

import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import requests
import urllib3

CHUNK_BYTES = 1 << 20
BASE_TIMEOUT_SECONDS = 10
MIN_BYTES_PER_SECOND = 100_000  # Received data extends the deadline at this rate.
MAX_TIMEOUT_SECONDS = 600

# While the process is stopping, no download gets more than `BASE_TIMEOUT_SECONDS`.
shutdown_check: ContextVar[Callable[[], bool]] = ContextVar("shutdown_check", default=lambda: False)


class DownloadTimeoutError(requests.Timeout):
    """The body of a response did not arrive before its deadline."""


def stream_body(response: requests.Response) -> Iterator[bytes]:
    """Yield the decoded body of a streamed `response` in chunks of about `CHUNK_BYTES`.

    Only the time spent waiting for data counts, not the caller's. Raises `requests.RequestException`.
    """
    chunk, byte_count, waited_seconds = bytearray(), 0, 0.0
    while True:
        started_at = time.monotonic()
        if not (data := _read_available_data(response)):
            break
        waited_seconds += time.monotonic() - started_at
        byte_count += len(data)
        if waited_seconds > _compute_timeout_seconds(byte_count):
            raise DownloadTimeoutError(f"received only {byte_count} bytes in {waited_seconds:.0f} seconds")
        chunk += data
        if len(chunk) >= CHUNK_BYTES:
            yield chunk.take_bytes()
    if chunk:
        yield chunk.take_bytes()


def _read_available_data(response: requests.Response) -> bytes:
    """Return the next data as soon as any arrives. `iter_content` would block until a chunk is full."""
    try:
        return response.raw.read1(CHUNK_BYTES, decode_content=True)
    except urllib3.exceptions.HTTPError as error:
        raise requests.ConnectionError(error) from error


def _compute_timeout_seconds(byte_count: int) -> float:
    extension_seconds = 0 if shutdown_check.get()() else byte_count / MIN_BYTES_PER_SECOND
    return min(BASE_TIMEOUT_SECONDS + extension_seconds, MAX_TIMEOUT_SECONDS)
