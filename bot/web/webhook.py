"""Receives GitHub's deliveries: verifies and stores each, and notifies the workers."""

import hashlib
import hmac
import threading
from collections.abc import Callable
from contextlib import nullcontext

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.services.runtime import Runtime
from bot.services.webhooks.events import store_delivery

MAX_PAYLOAD_BYTES = 25 * 1024 * 1024  # GitHub sends none larger.


def create_webhook_blueprint(runtime: Runtime, notify_workers: Callable[[], None]) -> Blueprint:
    blueprint = Blueprint("webhook", __name__)
    # SQLite's busy handler polls with sleeps, which raises tail latency. A lock wakes the next writer at once.
    write_lock = threading.Lock() if runtime.engine.dialect.name == "sqlite" else nullcontext()

    @blueprint.post("/webhook")
    def receive_delivery() -> ResponseReturnValue:
        credentials = runtime.settings.load_credentials()
        if not credentials:
            return {"error": "flakebot is not set up yet"}, 503
        request.max_content_length = MAX_PAYLOAD_BYTES
        body = request.get_data()
        if not _has_valid_signature(body, credentials.webhook_secret, request.headers.get("X-Hub-Signature-256", "")):
            return {"error": "the signature is missing or wrong"}, 401
        try:
            delivery_id, event = request.headers["X-GitHub-Delivery"], request.headers["X-GitHub-Event"]
            with write_lock, runtime.session_factory.begin() as session:
                is_stored = store_delivery(session, delivery_id, event, body.decode())
        except ValueError, KeyError, TypeError:
            return {"error": "this is not a GitHub delivery in JSON"}, 400
        if is_stored:
            notify_workers()
        return {"stored": is_stored}, 202

    return blueprint


def _has_valid_signature(body: bytes, secret: str, signature: str) -> bool:
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return hmac.compare_digest(expected.encode(), signature.encode())
