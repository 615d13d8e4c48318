"""Stores the setup page's token so that all web processes share it and it survives a restart."""

import secrets
from typing import Protocol

from redis import Redis, RedisError

from config.environment.private_files import write_private_file, write_private_file_if_absent
from config.environment.settings import Settings, SettingsError


class SetupTokenStore(Protocol):
    def get_or_set_token(self, default: str) -> str:
        """Return the stored token, after storing `default` if there is none."""

    def replace_token(self, token: str) -> None: ...


def generate_setup_token() -> str:
    return secrets.token_urlsafe(24)


def create_setup_token_store(settings: Settings) -> SetupTokenStore:
    return _RedisTokenStore(settings.redis_url) if settings.redis_url else _FileTokenStore(settings)


class _FileTokenStore:
    def __init__(self, settings: Settings) -> None:
        self._path = settings.home / "setup-token"

    def get_or_set_token(self, default: str) -> str:
        try:
            if not self._path.exists():
                write_private_file_if_absent(self._path, default)
            return self._path.read_text(encoding="utf-8").strip() or default
        except OSError as error:
            fix = "Set FLAKEBOT_HOME to a directory that this user can write."
            raise SettingsError(f"Cannot keep the setup token in {self._path}: {error.strerror}. {fix}") from None

    def replace_token(self, token: str) -> None:
        write_private_file(self._path, token)


class _RedisTokenStore:
    KEY = "flakebot:setup-token"

    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(url, decode_responses=True, socket_timeout=5, socket_connect_timeout=5)

    def get_or_set_token(self, default: str) -> str:
        try:
            self._redis.set(self.KEY, default, nx=True)
            return str(self._redis.get(self.KEY) or default)
        except RedisError as error:
            reason = type(error).__name__
            raise SettingsError(f"Cannot keep the setup token in Redis ({reason}). Check REDIS_URL.") from None

    def replace_token(self, token: str) -> None:
        self._redis.set(self.KEY, token)
