"""Files that a run uploaded."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bot.fakes.github.protocol import Json, format_optional_timestamp, generate_id, get_current_time
from bot.fakes.github.run_base import RunBase

RETENTION_PERIOD = timedelta(days=90)


def build_zip(files: Mapping[str, str | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return buffer.getvalue()


@dataclass(eq=False)
class Artifact:
    run: RunBase
    name: str
    content: bytes = field(repr=False)
    created_at: datetime
    id: int = field(default_factory=generate_id)

    @property
    def is_expired(self) -> bool:
        return get_current_time() > self.created_at + RETENTION_PERIOD

    def as_json(self) -> Json:
        url = f"{self.run.repo.url}/actions/artifacts/{self.id}"
        return {
            "id": self.id,
            "name": self.name,
            "size_in_bytes": len(self.content),
            "url": url,
            "archive_download_url": f"{url}/zip",
            "expired": self.is_expired,
            "created_at": format_optional_timestamp(self.created_at),
            "expires_at": format_optional_timestamp(self.created_at + RETENTION_PERIOD),
            "workflow_run": {"id": self.run.id, "head_sha": self.run.commit.sha, "head_branch": self.run.commit.branch},
        }
