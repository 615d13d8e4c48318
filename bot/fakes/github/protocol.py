"""GitHub's formats for ids, timestamps and errors."""

import itertools
from collections.abc import Sized
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

type Json = dict[str, Any]

WEB_URL = "https://github.example"

# GitHub's ids exceed 32 bits, so a column that is too narrow fails against the fake too.
generate_id = itertools.count(5_000_000_001).__next__


@dataclass(frozen=True)
class RecordedRequest:
    method: str
    path: str
    status: int
    query: dict[str, str]
    body: Any = field(repr=False)


def get_current_time() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def format_optional_timestamp(timestamp: datetime | None) -> str | None:
    return timestamp.strftime("%Y-%m-%dT%H:%M:%SZ") if timestamp else None


def to_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


class ApiError(Exception):
    """An API error response. The model's methods raise it too, where GitHub would reject a user's action."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None, **details: Any) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}
        self.body = {"message": message, "status": str(status), **details}


def build_validation_error(resource: str, field_name: str, message: str, code: str = "invalid") -> ApiError:
    error = {"resource": resource, "field": field_name, "code": code, "message": message}
    return ApiError(422, "Validation Failed", errors=[error])


def validate_length(resource: str, field_name: str, value: Sized | None, limit: int) -> None:
    if value and len(value) > limit:
        raise build_validation_error(resource, field_name, f"{field_name} is too long (maximum is {limit} characters)")


def require_found[T](value: T | None) -> T:
    if value is None:
        raise ApiError(404, "Not Found")
    return value
