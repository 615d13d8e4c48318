"""Logging: one JSON object per line, on standard error."""

import json
import logging
from datetime import UTC, datetime

from bot import tracing
from bot.parsing.redaction import REDACTION_PLACEHOLDER, redact_secrets
from config.environment.settings import Settings

EXTRA_FIELDS = ("delivery", "chore", "subject", "repository", "latency")


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLogFormatter(settings))
    # Libraries stay at warnings, since below that they log whole requests.
    logging.basicConfig(
        level=max(logging.WARNING, logging.getLevelNamesMapping()[settings.log_level]), handlers=[handler]
    )
    logging.captureWarnings(True)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    for package in ("bot", "workers"):
        logging.getLogger(package).setLevel(settings.log_level)


class JsonLogFormatter(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._redact_text(record.getMessage()),
            "delivery": tracing.current_context.get().delivery_id,
            **{name: getattr(record, name) for name in EXTRA_FIELDS if hasattr(record, name)},
        }
        if record.exc_info:
            fields["traceback"] = self._redact_text(self.formatException(record.exc_info))
        return json.dumps({name: value for name, value in fields.items() if value is not None})

    def _redact_text(self, text: str) -> str:
        for secret in self._settings.list_secrets():
            text = text.replace(secret, REDACTION_PLACEHOLDER)
        return redact_secrets(text.encode(errors="backslashreplace").decode())  # re2 refuses a lone surrogate.
