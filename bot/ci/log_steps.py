"""Removes the output of selected steps from the log of an Actions job."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

MAX_HEADER_BYTES = 4096

_STEP_HEADER = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?(?:[0-9T:.-]+Z )?##\[group\](Run [^\r\n]*)")


def omit_steps(log: Iterable[bytes], title_patterns: Sequence[str]) -> Iterator[bytes]:
    """Yield `log` without the steps whose lower-case title matches one of the `fnmatch` patterns `title_patterns`."""
    is_omitting = False
    for block in _align_to_lines(log):
        start = 0
        for header in _STEP_HEADER.finditer(block):
            if not is_omitting:
                yield block[start : header.start()]
            title = header[1].decode(errors="replace").strip().lower()
            start, is_omitting = header.start(), any(fnmatchcase(title, pattern) for pattern in title_patterns)
        if not is_omitting:
            yield block[start:]


def _align_to_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield `chunks` again, split only at line ends, or within a line that is too long to be a header."""
    remainder = b""
    for chunk in chunks:
        block = remainder + chunk
        end = block.rfind(b"\n") + 1
        end = end if len(block) - end <= MAX_HEADER_BYTES else len(block)
        remainder = block[end:]
        yield block[:end]
    yield remainder
