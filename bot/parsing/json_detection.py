"""Recognition of JSON documents, which must not be confused with logs in JSON Lines such as that of `go test -json`."""

lazy import json

from bot.parsing.lazy_regex import compile_regex

_JSON_START = compile_regex(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[{"\]])')
_REPORT_KEY = compile_regex(rb'"(?:numFailedTests|reportFormat)"\s*:|"results"\s*:\s*\{\s*"(?:tool|summary|tests)"')


def is_json_document(name: str, head: bytes) -> bool:
    """Return whether the file `name`, which starts with `head`, is a single JSON object or array."""
    has_json_suffix = name.lower().endswith(".json")
    if not _JSON_START.match(head):
        return has_json_suffix and not head
    text = head.decode("utf-8-sig", errors="replace").strip()
    try:
        return json.JSONDecoder().raw_decode(text)[1] == len(text)
    except ValueError, RecursionError:  # The document is malformed, or longer than `head`.
        return has_json_suffix or has_json_report_keys(head)


def has_json_report_keys(head: bytes) -> bool:
    """Return whether `head` contains a key that identifies a CTRF or `jest --json` report."""
    return bool(_REPORT_KEY.search(head))
