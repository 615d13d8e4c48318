"""Removing what terminals and CI systems add to a program's output."""

import re

from bot.parsing.lazy_regex import compile_regex

MAX_LINE_LENGTH = 8192
ISO_TIMESTAMP_PATTERN = r"\[?\d{4}-\d\d-\d\dT[\d:.]+Z\]?"
# Compose and Buildkite (`web-1 | `), concurrently (`[web] `), Turborepo, pnpm and Lerna (`web:test: `).
# A log level is not a label, because one program's lines have several.
LABEL_PATTERN = compile_regex(
    r"(?!\[?(?i:info|warn|warning|error|debug|pipeline)[\]:])"
    r"(?:[\w.-]* *\| |\[[\w@/.: -]+\] |[\w@/.-]+(?:[: ][a-z][\w:-]*)?: )"
)

_ESCAPE = compile_regex(rb"\x1b(?:\[[0-9;:?]{0,64}+[A-Za-z]|\(B|[\]_][^\x07\x1b\n]{0,512}(?:\x07|\x1b\\))")
_CONTROL = compile_regex("[\x00-\x08\x0b-\x1f\x7f\ufeff]")
_DECORATION = compile_regex(
    r"""(?:[^\t]++\t[^\t]++\t(?=\d{4}-))?                        # gh run view --log: job and step
    (?:\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d)(?:[ ]|$)      # Actions, Azure, docker logs
      |\[\d{4}-\d\d-\d\d[T ][\d:.]+Z?\](?:[ ]|$)                 # Jenkins pipelines, Buildkite
      |\[\d\d:\d\d:\d\d\](?:[ ]|$)|\d\d:\d\d:\d\d(?:[ ]|$)       # AppVeyor, Jenkins
    ){0,2}
    (?:\#\d+[ ]\d+\.\d+(?:[ ]|$))?                               # docker build
    (?:\#\#\[\w+\]|travis_(?:time|fold):\S+)?""",
    re.VERBOSE,
)
_PLAIN_BYTES = bytes(range(32, 127)) + b"\t\n"
_MAY_BE_DECORATED = compile_regex(rb"\n(?:[\d\[#]|travis_|[^\t\n]++\t)")


def strip_ansi_escapes(data: bytes) -> bytes:
    """Remove ANSI escape sequences from `data`, and replace non-breaking spaces."""
    if b"^" in data:
        data = data.replace(b"^[[", b"\x1b[")  # as `gh run view --log` spells the escape character
    if b"\xa0" in data:
        data = data.replace(b"\xc2\xa0", b" ")  # from a copy made in a browser
    return b"".join(_ESCAPE.split(data)) if b"\x1b" in data else data  # Twice as fast as `sub`.


def count_newlines(data: bytes) -> int:
    return len(data) - len(data.replace(b"\n", b""))  # `replace` uses memchr, and is five times as fast as `count`.


def clean_line(raw: bytes) -> str:
    """Decode `raw`, which has no ANSI escapes, and remove control characters and the CI system's prefix."""
    visible = raw.rstrip().rpartition(b"\r")[2]  # A lone CR overwrites the line.
    line = visible[:MAX_LINE_LENGTH].decode(errors="replace")
    if not line.isprintable():
        line = _CONTROL.sub("", line)
    decoration = (line[:1] in "0123456789[#t" or "\t" in line) and _DECORATION.match(line)
    return line[decoration.end() :] if decoration else line


def clean_lines(text: str) -> list[str]:
    """Return the cleaned lines of `text`, such as the body of a report's failure."""
    data = strip_ansi_escapes(text.encode(errors="replace"))
    if not data.translate(None, _PLAIN_BYTES) and not _MAY_BE_DECORATED.search(b"\n" + data):  # a fast path
        lines = list(map(str.rstrip, data.decode().split("\n")))
        return lines if len(data) <= MAX_LINE_LENGTH else [line[:MAX_LINE_LENGTH] for line in lines]
    return [clean_line(line) for line in data.split(b"\n")]
