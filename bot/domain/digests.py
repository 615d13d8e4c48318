"""Short content hashes, for detecting that a text has changed."""

import hashlib


def compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
