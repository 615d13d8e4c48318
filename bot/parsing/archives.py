"""Parsing a zip of logs and reports, such as an Actions artifact, into one result."""

import re
import zlib
from io import BytesIO
from pathlib import PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from bot.domain.failure import ParseError, ParseResult
from bot.parsing.formats import (
    MAX_UNPACKED_BYTES,
    ZIP_MAGIC_NUMBERS,
    decode_file,
    is_report,
    is_xml_report,
    parse_log_or_report,
)
from bot.parsing.json_detection import has_json_report_keys, is_json_document
from bot.parsing.merging import merge_job_results

MAX_PIPED_BYTES = 200 * 1024 * 1024
MAX_MEMBER_COUNT = 20_000
MAX_COMPRESSION_RATIO = 200  # Typical logs have a ratio of 20, and zip bombs of 1000.
_MIN_LIMITED_BYTES = 20 * 1024 * 1024  # MAX_COMPRESSION_RATIO applies only above this size.

_SUFFIXES = (".xml", ".trx", ".json", ".log", ".txt", ".out", ".tap", "")
_TEST_REPORT = re.compile(rb"<\x00?(?:t\x00?e\x00?s\x00?t|T\x00?e\x00?s\x00?t|a\x00?s\x00?s\x00?e\x00?m)")


def parse_zip(head: bytes, rest: IO[bytes]) -> ParseResult:
    """Parse and merge the logs and reports in the zip that starts with `head`."""
    try:
        with ZipFile(rest if rest.seekable() else _buffer_stream(head, rest)) as archive:
            logs, reports = _read_members(archive)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise ParseError(f"the zip is damaged: {error}") from error
    if not logs and not reports:
        raise ParseError("the zip holds no logs or test reports")
    return merge_job_results(logs, reports)


def is_log_or_report(name: str, names: set[str]) -> bool:
    """Return whether the file `name` may be a log or a report. `names` are the base names of all files."""
    path = PurePosixPath(name)
    beside_report = f"TEST-{path.stem.removesuffix('-output')}.xml" in names  # Surefire duplicates its reports as text.
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".") and not beside_report


def is_non_report_document(name: str, head: bytes) -> bool:
    """Return whether the file is XML or JSON but no test report, such as coverage data or a linter's findings."""
    if name.lower().endswith(".json") or is_json_document(name, head):
        return not has_json_report_keys(head)
    return is_xml_report(name, head) and b"<" in head and not _TEST_REPORT.search(head)


def _buffer_stream(head: bytes, rest: IO[bytes]) -> BytesIO:
    if len(data := head + rest.read(MAX_PIPED_BYTES)) > MAX_PIPED_BYTES:
        raise ParseError(f"a piped zip may be at most {MAX_PIPED_BYTES >> 20} MB; give its path instead")
    return BytesIO(data)


def _read_members(archive: ZipFile) -> tuple[list[ParseResult], list[ParseResult]]:
    logs: list[ParseResult] = []
    reports: list[ParseResult] = []
    for member in _select_members(archive.infolist()):
        with archive.open(member) as member_stream:
            name, head, stream = decode_file(member.filename, member_stream)
            if head.startswith(ZIP_MAGIC_NUMBERS):
                raise _build_nesting_error(member)
            if is_non_report_document(name, head):
                continue
            try:
                result = parse_log_or_report(name, head, stream)
            except ParseError:
                result = ParseResult(doubted=True)
        (reports if is_report(name, head) else logs).append(result)
    return logs, reports


def _select_members(members: list[ZipInfo]) -> list[ZipInfo]:
    if len(members) > MAX_MEMBER_COUNT:
        raise ParseError(f"the zip holds more than {MAX_MEMBER_COUNT:,} files")
    names = {PurePosixPath(member.filename).name for member in members}
    selected = [member for member in members if not member.is_dir() and is_log_or_report(member.filename, names)]
    if not selected and (inner_zip := next((m for m in members if m.filename.lower().endswith(".zip")), None)):
        raise _build_nesting_error(inner_zip)
    _check_limits(selected)
    return selected


def _check_limits(members: list[ZipInfo]) -> None:
    """Raise ParseError for unsupported or oversized `members`. `zipfile` enforces their declared sizes."""
    if any(member.flag_bits & 1 for member in members):
        raise ParseError("the zip is encrypted")
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        raise ParseError("the zip uses a compression other than deflate")
    compressed_size, uncompressed_size = sum(m.compress_size for m in members), sum(m.file_size for m in members)
    if uncompressed_size > min(MAX_UNPACKED_BYTES, max(_MIN_LIMITED_BYTES, compressed_size * MAX_COMPRESSION_RATIO)):
        limit = f"the limit is {MAX_UNPACKED_BYTES >> 30} GB, and {MAX_COMPRESSION_RATIO} times its own size"
        raise ParseError(f"the zip would unpack to {uncompressed_size >> 20:,} MB; {limit}")


def _build_nesting_error(member: ZipInfo) -> ParseError:
    return ParseError(f"the zip holds another zip, {member.filename[:100]!r}; unpack it first")
