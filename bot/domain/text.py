"""Normalizes text from other systems, so that every library and database accepts it."""

import hashlib
import re

MAX_KEY_BYTES = 2000  # A PostgreSQL index entry holds 2,704 bytes, for all of its columns.
_KEY_PREFIX_BYTES, _KEY_SUFFIX_BYTES = 1700, 200
_SURROGATE = re.compile("[\ud800-\udfff]")
_SUSPECT_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_ESCAPE = re.compile(
    r"(?P<valid>\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|(?P<surrogate>\\u[dD][89a-fA-F]\w\w)|\\u0000"
)


def sanitize_text(text: str) -> str:
    """Remove NUL, which PostgreSQL rejects, and replace lone surrogates, which UTF-8 cannot encode."""
    text = text.replace("\0", "")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def replace_unprintable(text: str) -> str:
    """Replace each control character with a space, so that `text` stays on one line and cannot control a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def sanitize_json(document: str) -> str:
    """Apply `sanitize_text` to the strings of the JSON text `document`, in which both occur only as escapes."""
    if not _SUSPECT_ESCAPE.search(document):
        return document
    return _ESCAPE.sub(lambda escape: escape["valid"] or ("\ufffd" if escape["surrogate"] else ""), document)


def shorten_key(key: str) -> str:
    """Replace the middle of a `key` over `MAX_KEY_BYTES` with a digest, so that distinct keys stay distinct.

    The results are stored, so the format must not change.
    """
    data = key.encode()
    if len(data) <= MAX_KEY_BYTES:
        return key
    prefix, suffix = (part.decode(errors="ignore") for part in (data[:_KEY_PREFIX_BYTES], data[-_KEY_SUFFIX_BYTES:]))
    return f"{prefix}…{hashlib.sha256(data).hexdigest()[:32]}…{suffix}"
