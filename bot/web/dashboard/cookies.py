"""Encrypted cookies. Every process derives the same key, so there is no session store."""

import hmac
import json
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from flask import Response, request

from config.environment.settings import Settings


@dataclass(frozen=True)
class EncryptedCookie:
    settings: Settings
    purpose: str
    lifetime: timedelta

    def read_value(self) -> dict[str, str] | None:
        ciphertext = request.cookies.get(self._name, "").encode()
        try:
            return dict(json.loads(self._cipher.decrypt(ciphertext, int(self.lifetime.total_seconds()))))
        except InvalidToken:
            return None

    def write_value(self, response: Response, **fields: str) -> None:
        ciphertext = self._cipher.encrypt(json.dumps(fields).encode()).decode()
        response.set_cookie(self._name, ciphertext, max_age=self.lifetime, **self._flags)

    def delete_value(self, response: Response) -> None:
        response.delete_cookie(self._name, **self._flags)

    @property
    def _is_secure(self) -> bool:
        return self.settings.public_url.startswith("https:")

    @property
    def _name(self) -> str:
        """The `__Host-` prefix prevents a sibling subdomain from setting the cookie."""
        return f"{'__Host-' if self._is_secure else ''}flakebot-{self.purpose}"

    @property
    def _flags(self) -> dict[str, Any]:
        return {"secure": self._is_secure, "httponly": True, "samesite": "Lax"}

    @property
    def _cipher(self) -> Fernet:
        credentials = self.settings.load_credentials()
        if not credentials or not credentials.client_secret:
            raise InvalidToken
        key = hmac.digest(credentials.client_secret.encode(), f"flakebot {self.purpose} cookie".encode(), "sha256")
        return Fernet(urlsafe_b64encode(key))
