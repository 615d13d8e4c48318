"""Decoding a file, and distinguishing a log from a test report."""

import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, iterdecode
from collections.abc import Buffer, Iterator
from functools import partial
from io import BufferedReader, RawIOBase
from itertools import chain
from typing import IO
lazy import gzip

from bot.domain.failure import ParseError, ParseResult
from bot.parsing.json_detection import is_json_document
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.logs import parse_log
lazy from bot.parsing.reports.json_formats import MAX_JSON_REPORT_BYTES, parse_json_report
lazy from bot.parsing.reports.parser import MAX_REPORT_BYTES, parse_report

CHUNK_BYTES = 1024 * 1024
MAX_UNPACKED_BYTES = 2 * 1024 * 1024 * 1024
ZIP_MAGIC_NUMBERS = (b"PK\x03\x04", b"PK\x05\x06")

_GZIP_MAGIC_NUMBER = b"\x1f\x8b"
_XML = compile_regex(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|!--|!DOCTYPE test|test|Test|assembl)|\xff\xfe<\x00|\xfe\xff\x00<")


def is_xml_report(name: str, head: bytes) -> bool:
    return name.lower().endswith((".xml", ".trx")) or bool(_XML.match(head))


def is_report(name: str, head: bytes) -> bool:
    """Return whether the file `name`, which starts with `head`, is parsed as a report and not as a log."""
    return is_xml_report(name, head) or is_json_document(name, head)


def decode_file(name: str, stream: IO[bytes]) -> tuple[str, bytes, IO[bytes]]:
    """Decompress a gzip file and convert UTF-16 text to UTF-8. Return its name, first CHUNK_BYTES and remainder."""
    head = stream.read(CHUNK_BYTES)
    if head.startswith(_GZIP_MAGIC_NUMBER):
        name, stream = name.removesuffix(".gz"), _open_chunks(_decompress_chunks(_iterate_chunks(head, stream)))
        head = stream.read(CHUNK_BYTES)
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) and not is_xml_report(name, head):
        stream = _open_chunks(map(str.encode, iterdecode(_iterate_chunks(head, stream), "utf-16", errors="replace")))
        head = stream.read(CHUNK_BYTES)
    return name, head, stream


def parse_log_or_report(name: str, head: bytes, rest: IO[bytes]) -> ParseResult:
    """Parse a file whose first CHUNK_BYTES are `head`."""
    if is_xml_report(name, head):
        return parse_report(head + rest.read(MAX_REPORT_BYTES))
    if is_json_document(name, head):
        return parse_json_report(head + rest.read(MAX_JSON_REPORT_BYTES))
    if head.startswith((_GZIP_MAGIC_NUMBER, b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
        raise ParseError("the file is compressed with xz, with zstd or twice; unpack it first")
    return parse_log(_iterate_chunks(head, rest))


def _iterate_chunks(head: bytes, rest: IO[bytes]) -> Iterator[bytes]:
    return chain([head], iter(partial(rest.read, CHUNK_BYTES), b""))


def _decompress_chunks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the content of a gzip file. Raises ParseError if it is damaged or exceeds MAX_UNPACKED_BYTES."""
    try:
        with gzip.open(_open_chunks(chunks)) as file:
            while chunk := file.read(CHUNK_BYTES):
                if file.tell() > MAX_UNPACKED_BYTES:
                    raise ParseError(f"the gzip file unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB")
                yield chunk
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ParseError(f"the gzip file is damaged: {error}") from error


def _open_chunks(chunks: Iterator[bytes]) -> IO[bytes]:
    return BufferedReader(_ChunkStream(chunks))


class _ChunkStream(RawIOBase):
    """An iterator of bytes as a readable stream."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._pending = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        self._pending = self._pending or memoryview(next(self._chunks, b""))
        length = min(len(view := memoryview(buffer)), len(self._pending))
        view[:length], self._pending = self._pending[:length], self._pending[length:]
        return length
