"""The webhook delivery that caused the current work. Logs name it, and latency is measured from its arrival."""

from contextvars import ContextVar
from datetime import datetime
from typing import NamedTuple


class TraceContext(NamedTuple):
    delivery_id: str | None = None
    received_at: datetime | None = None


EMPTY_CONTEXT = TraceContext()
current_context = ContextVar("trace_context", default=EMPTY_CONTEXT)
