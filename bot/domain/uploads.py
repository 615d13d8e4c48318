"""The request body of `/api/uploads`."""

import json
from bisect import bisect_right
from dataclasses import asdict, replace
from itertools import accumulate

from bot.domain.failure import ParseResult

MAX_UPLOAD_BYTES = 10 * 1024 * 1024
MAX_UPLOADED_FAILURES = 300


def encode_upload(job_fields: dict[str, object], result: ParseResult) -> bytes:
    return _encode_json(job_fields | {"reading": asdict(result)})


def truncate_upload(job_fields: dict[str, object], result: ParseResult) -> ParseResult:
    """Keep the first failures of `result` that fit into one upload. If any is dropped, the result is incomplete."""
    truncated = replace(result, failures=(), complete=False, doubted=True)
    free_bytes = MAX_UPLOAD_BYTES - len(encode_upload(job_fields, replace(truncated, doubted=False)))
    sizes = (len(_encode_json(asdict(failure))) + len(",") for failure in result.failures[:MAX_UPLOADED_FAILURES])
    kept_count = bisect_right(list(accumulate(sizes)), free_bytes)
    return result if kept_count == len(result.failures) else replace(truncated, failures=result.failures[:kept_count])


def _encode_json(value: object) -> bytes:
    """Encode `value` as UTF-8. With `\\u` escapes, text in other scripts would be two or three times as large."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
