"""The health check for load balancers and monitors."""

import threading
import time

from flask import Blueprint
from flask.typing import ResponseReturnValue

from bot.services.runtime import Runtime
from bot.tasks.queue import probe_storage

PROBE_INTERVAL_SECONDS = 1  # The endpoint is anonymous, so requests must not be able to monopolize the writer.


def create_health_blueprint(runtime: Runtime) -> Blueprint:
    blueprint = Blueprint("health", __name__)
    probe_lock, next_probe_time = threading.Lock(), 0.0

    @blueprint.get("/healthz")
    def check_health() -> ResponseReturnValue:
        """Answer 200 if a delivery can be stored. The app's error handler turns a database error into 503."""
        nonlocal next_probe_time
        with probe_lock:
            if time.monotonic() >= next_probe_time:
                with runtime.session_factory() as session:
                    probe_storage(session)
                next_probe_time = time.monotonic() + PROBE_INTERVAL_SECONDS
        if not runtime.settings.load_credentials():
            return {"error": "flakebot is not set up yet"}, 503
        return {"status": "ok"}

    return blueprint
