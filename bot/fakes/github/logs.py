"""Formats logs as the Actions runner stores them."""

import re
from codecs import BOM_UTF8
from datetime import datetime

BLOCK_BYTES = 2 * 1024 * 1024
MAX_ARCHIVED_NAME_UNITS = 90  # UTF-16 code units.
TIMESTAMP_PATTERN = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ")


def format_actions_log(output: bytes, timestamp: datetime) -> bytes:
    """Prefix each line with `timestamp`, unless it has one, and start each block with a byte-order mark."""
    text = output.removeprefix(BOM_UTF8)
    if not TIMESTAMP_PATTERN.match(text):
        prefix = timestamp.strftime("%Y-%m-%dT%H:%M:%S.0000000Z ").encode()
        text = prefix + text.removesuffix(b"\n").replace(b"\n", b"\n" + prefix) + b"\n"
    blocks, start = [], 0
    while start < len(text):
        end = text.find(b"\n", start + BLOCK_BYTES) + 1 or len(text)
        blocks += [BOM_UTF8, text[start:end]]
        start = end
    return b"".join(blocks)


def format_archived_job_name(name: str) -> str:
    """Return `name` as it appears in the file names of a log archive. Distinct names can collide."""
    encoded = re.sub("[/:]", "", name).encode("utf-16-le")
    return encoded[: 2 * MAX_ARCHIVED_NAME_UNITS].decode("utf-16-le", "replace").strip()
