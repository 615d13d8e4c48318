"""The App's credentials, and the file in which the setup page keeps them."""

import json
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from pydantic import TypeAdapter

from config.environment.private_files import write_private_file


@dataclass(frozen=True, slots=True)
class AppCredentials:
    app_id: int
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        # Anyone can sign a delivery with an empty secret.
        if not self.webhook_secret.strip():
            raise ValueError("the webhook secret is empty")

    def serialize_fields(self) -> dict[str, object]:
        """Return the values under their keys in the credentials file, which also name the environment variables."""
        return {
            "app_id": self.app_id,
            "private_key": self.private_key,
            "webhook_secret": self.webhook_secret,
            "client_id": self.client_id,
            "client_secret": self.client_secret,
        }

    def to_environment_variables(self) -> dict[str, str]:
        """Return the credentials as environment variables, each on one line."""
        values = self.serialize_fields().items()
        return {f"GITHUB_{name.upper()}": str(value).strip().replace("\n", r"\n") for name, value in values if value}


def save_credentials(path: Path, credentials: AppCredentials) -> None:
    write_private_file(path, json.dumps(credentials.serialize_fields(), indent=2))


def load_saved_credentials(path: Path) -> AppCredentials | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return _read_credentials(path, version=(status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=8)
def _read_credentials(path: Path, version: tuple[int, ...]) -> AppCredentials:
    """Parse `path`. `version` is the cache key, so that a webhook costs one `stat` and a changed file is reloaded."""
    return TypeAdapter(AppCredentials).validate_json(path.read_text(encoding="utf-8-sig"))
