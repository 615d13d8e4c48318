"""The storage host, a separate origin to which downloads of logs and artifacts are redirected."""

import secrets
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from flask import Flask, Response, request

from bot.fakes.github.protocol import get_current_time
from bot.fakes.loopback import LoopbackServer

URL_LIFETIME = timedelta(minutes=1)
CHUNK_SECONDS = 0.05  # A throttled download sends one chunk per interval.


@dataclass(frozen=True)
class Download:
    content: bytes | None
    media_type: str
    expires_at: datetime
    bytes_per_second: float | None
    latency_seconds: float


class BlobStorage:
    def __init__(self) -> None:
        self.sent_byte_count = 0
        self._downloads: dict[str, Download] = {}
        self._stopped = threading.Event()
        app = Flask(__name__, static_folder=None)
        app.get("/blobs/<key>")(self._serve_download)
        self.server = LoopbackServer(app)

    def create_download_url(
        self, content: bytes | None, media_type: str, bytes_per_second: float | None, latency_seconds: float
    ) -> str:
        """Return a temporary URL for `content`. If that is None, the URL returns 404."""
        key, expires_at = secrets.token_hex(16), get_current_time() + URL_LIFETIME
        self._downloads[key] = Download(content, media_type, expires_at, bytes_per_second, latency_seconds)
        return f"{self.server.url}/blobs/{key}"

    def stop_server(self) -> None:
        self._stopped.set()
        self.server.stop_server()

    def _serve_download(self, key: str) -> Response:
        if "Authorization" in request.headers:
            return _build_error_response(401, "InvalidAuthenticationInfo")
        download = self._downloads.get(key)
        if not download or download.expires_at < get_current_time():
            return _build_error_response(403, "AuthenticationFailed")
        self._stopped.wait(download.latency_seconds)
        if download.content is None:
            return _build_error_response(404, "BlobNotFound")
        chunks = self._generate_chunks(download.content, download.bytes_per_second)
        headers = {"Content-Length": str(len(download.content))}
        return Response(chunks, content_type=download.media_type, headers=headers)

    def _generate_chunks(self, content: bytes, bytes_per_second: float | None) -> Iterator[bytes]:
        chunk_size = max(int(bytes_per_second * CHUNK_SECONDS) if bytes_per_second else len(content), 1)
        for offset in range(0, len(content), chunk_size):
            chunk = content[offset : offset + chunk_size]
            if bytes_per_second and self._stopped.wait(len(chunk) / bytes_per_second):
                return
            self.sent_byte_count += len(chunk)
            yield chunk


def _build_error_response(status: int, code: str) -> Response:
    document = f'<?xml version="1.0" encoding="utf-8"?><Error><Code>{code}</Code></Error>'
    return Response(document, status, content_type="application/xml")
