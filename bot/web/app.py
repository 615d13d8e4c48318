"""The Flask app."""

from collections.abc import Callable, Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, request
from flask.typing import ResponseReturnValue

from bot import tracing
from bot.db.engine import DBAPIError
from bot.services.runtime import Runtime
from bot.web.dashboard.routes import register_dashboard
from bot.web.health import create_health_blueprint
from bot.web.issue_tests import create_issue_tests_blueprint
from bot.web.metrics import create_metrics_blueprint
from bot.web.quarantine_list import create_quarantine_blueprint
from bot.web.setup import create_setup_blueprint
from bot.web.uploads import create_uploads_blueprint
from bot.web.webhook import create_webhook_blueprint


class _MountedApp(Flask):
    """Sets `SCRIPT_NAME` to the path of PUBLIC_URL, which a proxy strips from requests and which links need."""

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return super().wsgi_app(environ | {"SCRIPT_NAME": self.config["APPLICATION_ROOT"]}, start_response)


def create_app(runtime: Runtime, notify_workers: Callable[[], None], setup_token: str) -> Flask:
    """Create the app. It calls `notify_workers` after it has stored a task."""
    app = _MountedApp("bot.web")
    app.config["APPLICATION_ROOT"] = urlsplit(runtime.settings.public_url).path
    app.config["MAX_CONTENT_LENGTH"] = 1024 * 1024
    app.register_blueprint(create_webhook_blueprint(runtime, notify_workers))
    app.register_blueprint(create_quarantine_blueprint(runtime))
    app.register_blueprint(create_issue_tests_blueprint(runtime))
    app.register_blueprint(create_uploads_blueprint(runtime, notify_workers))
    app.register_blueprint(create_setup_blueprint(runtime.settings, setup_token))
    app.register_blueprint(create_metrics_blueprint(runtime))
    app.register_blueprint(create_health_blueprint(runtime))
    register_dashboard(app, runtime, notify_workers)

    @app.before_request
    def set_trace_context() -> None:
        tracing.current_context.set(tracing.TraceContext(request.headers.get("X-GitHub-Delivery", "")[:36] or None))

    @app.errorhandler(DBAPIError)
    def handle_database_error(error: DBAPIError) -> ResponseReturnValue:
        app.logger.error("the database is not answering: %s", error.orig)
        return {"error": "the database is not answering"}, 503

    return app
