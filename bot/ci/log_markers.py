"""The runner's messages in an Actions log that determine which further requests a job needs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

MAX_UPLOADS_PER_CHUNK = 100
_UPLOAD_MESSAGE = re.compile(rb"Artifact ([^\r\n]{1,300}?) has been successfully uploaded")
_EXIT_CODE_MESSAGE = b"##[error]Process completed with exit code"


@dataclass
class LogMarkers:
    uploaded_artifact_names: set[str] = field(default_factory=set)
    has_exit_code: bool = False  # A step ran to its end and failed.

    def scan_chunks(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Yield `chunks` unchanged, and record the messages in them."""
        for chunk in chunks:
            names = _UPLOAD_MESSAGE.findall(chunk)[:MAX_UPLOADS_PER_CHUNK]
            self.uploaded_artifact_names.update(name.decode(errors="replace") for name in names)
            self.has_exit_code = self.has_exit_code or _EXIT_CODE_MESSAGE in chunk
            yield chunk
