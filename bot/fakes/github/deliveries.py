"""One attempt to deliver an event, as the App's delivery log records it."""

import hmac
import json
import uuid
from dataclasses import dataclass, field
from datetime import datetime

from bot.fakes.github.protocol import Json, format_optional_timestamp, generate_id, get_current_time


@dataclass(eq=False)
class Delivery:
    event: str
    payload: Json = field(repr=False)
    guid: str = field(default_factory=lambda: str(uuid.uuid4()))
    id: int = field(default_factory=generate_id)
    delivered_at: datetime = field(default_factory=get_current_time)
    redelivery: bool = False
    status_code: int | None = 0  # None while queued; 0 if it was dropped or got no response.

    @property
    def action(self) -> str | None:
        return self.payload.get("action")

    def build_signed_request(self, secret: str) -> tuple[bytes, dict[str, str]]:
        body = json.dumps(self.payload).encode()
        return body, {
            "Content-Type": "application/json",
            "X-GitHub-Event": self.event,
            "X-GitHub-Delivery": self.guid,
            "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest(),
        }

    def as_json(self) -> Json:
        status_code = self.status_code or 0
        error_message = f"Invalid HTTP Response: {status_code}" if status_code else "failed to connect to host"
        return {
            "id": self.id,
            "guid": self.guid,
            "delivered_at": format_optional_timestamp(self.delivered_at),
            "redelivery": self.redelivery,
            "status": "OK" if 200 <= status_code < 300 else error_message,
            "status_code": status_code,
            "event": self.event,
            "action": self.action,
            "installation_id": self.payload["installation"]["id"],
            "repository_id": self.payload.get("repository", {}).get("id"),
        }
