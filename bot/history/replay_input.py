"""Parses the input of `flakebot replay`: one finished job per line, oldest first."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, BinaryIO, Literal

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, ValidationError

MAX_LINE_BYTES = 256 * 1024 * 1024
MAX_ORDER_DEVIATION = timedelta(days=1)  # Exports are often in the order in which jobs started.

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), Field(coerce_numbers_to_str=True)]
Number = Annotated[int, Field(ge=1, lt=2**63)]


class InvalidHistoryError(Exception):
    """The message names the line and the cause."""


def _convert_to_utc(timestamp: datetime) -> datetime:
    if not 1971 <= timestamp.year < 9999:
        raise ValueError("the year is out of range")
    return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


class ReplayPullRequest(BaseModel):
    number: Number
    author: Name
    fork: bool
    base_commit: Name | None = None
    changed_files: list[str] | None = None


class ReplayJob(BaseModel):
    id: Name
    finished_at: Annotated[datetime, AfterValidator(_convert_to_utc)]
    job: Name
    attempt: Number = 1
    conclusion: Literal["success", "failure", "cancelled", "timed_out"]
    commit: Name
    branch: Name
    pull: ReplayPullRequest | None
    log: str | None = None
    tested_commit: Name | None = None
    workflow: str | None = None
    event: str | None = None


def parse_history(stream: BinaryIO) -> Iterator[ReplayJob]:
    """Yield the jobs of `stream`, or raise InvalidHistoryError at the first invalid line."""
    line_numbers_by_id: dict[str, int] = {}
    latest = None
    for line_number, line in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES), b""), 1):
        if not (text := line.removeprefix(BOM_UTF8)).strip():
            continue
        job = _parse_line(text, line_number)
        if line_numbers_by_id.setdefault(job.id, line_number) != line_number:
            raise InvalidHistoryError(
                f"line {line_number}: the id {job.id!r} is on line {line_numbers_by_id[job.id]} too"
            )
        if latest and job.finished_at < latest - MAX_ORDER_DEVIATION:
            raise InvalidHistoryError(
                f"line {line_number}: it finished long before a job above it; sort the lines by finished_at"
            )
        latest = max(latest or job.finished_at, job.finished_at)
        yield job
    if not line_numbers_by_id:
        raise InvalidHistoryError("the file holds no jobs")


def _parse_line(line: bytes, line_number: int) -> ReplayJob:
    if line.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise InvalidHistoryError("the file is in UTF-16; save it as UTF-8")
    if len(line) == MAX_LINE_BYTES:
        raise InvalidHistoryError(f"line {line_number}: longer than {MAX_LINE_BYTES >> 20} MB")
    try:
        return ReplayJob.model_validate_json(line.strip())
    except ValidationError as error:
        first_error = error.errors()[0]
        field = ".".join(map(str, first_error["loc"])) or "each line must be one JSON object"
        raise InvalidHistoryError(
            f"line {line_number}: {field}: {first_error['msg'].replace('at line 1 ', 'at ')}"
        ) from None
