"""Extracting pasted output from Markdown: fenced, in HTML, or unfenced between prose."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from bot.parsing.issues.bare_errors import is_error_start
from bot.parsing.issues.pasted_output import normalize_pasted_output

_FENCE = re.compile(r"[ \t>]*(?:[-*] )?(```+|~~~+)([^`]*)$")
_SOURCE_LANGUAGES = ("suggestion", "mermaid")  # Any other language may have been chosen only for its colours.
_PATCH_START = re.compile(
    r"diff --git |@@ |index \w+\.\.|[-+](?:\s|-- \S|\+\+ )| +(?:def|func|class|if|return|assert|import|const) "
)
_TRAILING_FENCE = re.compile(r"(?<=[^\s`>*-])(?<!``)```[a-z]*$", re.MULTILINE)  # after other text
_PRE = re.compile(r"</?pre\b[^<>]{0,200}>", re.IGNORECASE)
_TAG = re.compile(r"</?(?:code|span|font|b|i|a|p|div|details|summary|samp|strong)(?: [^<>]{0,300})?>", re.IGNORECASE)
_QUOTE = re.compile(r"^ {0,3}> ?", re.MULTILINE)
_INLINE = re.compile(
    r"(?<!`)(`{1,3})((?:E +)?(?:assert |[\w.$]*(?:Error|Exception) ?: |panic: |[Ee]xpected:? |Failed asserting "
    r"|thread ').{5,1000}?)\1(?!`)"
)

_OUTPUT = re.compile(
    r"\s|E\b|[>|] |[-=_]{4}|at \S+[(:]|Traceback |File \"|\W*(?:FAIL|ERROR|Error:)"
    r"|[\w.$]*(?:Error|Exception)\b ?(?::|$)"
    r"|\[?\d\d[:\d-]{6}|\S+:\d+|Expected|thread '|.*(?:FAILED|\[FAIL\])|[-+] .*\*\*\*|[●✖×✗✘] |• [F\[]|\d+\) "
)
_PROSE = re.compile(
    r"#+ |\*\*|!?\[.*\](?:\(|$)|[-*•] |<\w|https?://|cc\b|/\w+|.*(?:^|\s)@\w"
    r"|.*\b(?:I|[Ww]e|[Yy]ou|[Mm]y|[Oo]ur|[Pp]lease|[Tt]hanks|[Pp]robably|[Mm]aybe|seems?|flak\w+|CI|PR|[Ss]een)\b"
    r"|(?:The|This|That|It|Any|Same|Also)\b|[A-Z][a-z']*,? (?:\S+ ){3,}\S*[.?!:]$"
)


class OutputBlock(NamedTuple):
    lines: list[str]  # as the program printed them
    introduction: str  # the prose since the previous block


def extract_output_blocks(text: str) -> Iterator[OutputBlock]:
    """Yield each block of output in `text`."""
    introduction = ""
    for is_prose, part in _split_prose_from_output("\n".join(text.splitlines())):
        if is_prose:
            introduction += f"{part}\n"
        elif part.strip():
            yield OutputBlock(normalize_pasted_output(part), introduction)
            introduction = ""


def extract_inline_errors(text: str) -> list[str]:
    """Return the errors that `text` quotes in code spans."""
    return [match[2] for match in _INLINE.finditer(text)]


def _split_prose_from_output(text: str) -> Iterator[tuple[bool, str]]:
    for is_fenced, section in _split_at_fences(text):
        if is_fenced:
            yield False, _strip_html(section) if "</span>" in section else section
            continue
        for index, part in enumerate(_PRE.split(section)):
            yield from [(False, _strip_html(part))] if index % 2 else _split_unfenced_text(part)


def _split_at_fences(text: str) -> Iterator[tuple[bool, str]]:
    """Yield whether each section is fenced, and its text. Fenced patches and suggestions are omitted."""
    opening: re.Match[str] | None = None
    lines: list[str] = []
    for line in [*_TRAILING_FENCE.sub(r"\n\g<0>", text).split("\n"), None]:
        fence = None if line is None else _FENCE.match(line)
        if line is not None and not (fence and (not opening or fence[1].startswith(opening[1]))):
            lines.append(_QUOTE.sub("", line) if opening and opening[0].lstrip().startswith(">") else line)
            continue
        section, language = "\n".join(lines), opening[2].strip() if opening else ""
        if language not in _SOURCE_LANGUAGES and not (language in ("diff", "patch") and _is_patch(section)):
            yield bool(opening), section
        opening = None if opening else fence
        lines = [opening[2]] if opening and " " in opening[2].strip() else []  # The log starts on the fence's line.


def _is_patch(text: str) -> bool:
    """Return whether `text` is a change to source code, rather than a failure that contains a diff."""
    first_line = text.lstrip("\n").partition("\n")[0]
    return bool(_PATCH_START.match(first_line)) and not re.search(r"FAIL|[●✖]|\d\) |(?:Error|Exception):", first_line)


def _strip_html(text: str) -> str:
    return html.unescape(_TAG.sub("", re.sub(r"<br ?/?>", "\n", text)))


def _split_unfenced_text(text: str) -> Iterator[tuple[bool, str]]:
    """Yield whether each run of paragraphs is prose, and its text."""
    text = _strip_html(text) if _TAG.search(text) else text
    paragraphs = [part for part in re.split(r"\n(?:[ \t]*\n)+", text.replace("```", "")) if part.strip()]
    for is_prose, run in groupby(_classify_paragraphs(map(_strip_quote_markers, paragraphs)), key=itemgetter(0)):
        yield is_prose, _strip_code_span("\n\n".join(paragraph for _, paragraph in run))


def _strip_code_span(text: str) -> str:
    """Remove single backticks that enclose all of `text`."""
    span = re.fullmatch(r"\s*`([^`].*)`\s*", text, re.DOTALL)
    return span[1] if span else text


def _strip_quote_markers(paragraph: str) -> str:
    """Remove the `>` of a block quote. pytest puts the same marker on a single line."""
    lines = paragraph.strip("\n").split("\n")
    quoted_count = sum(bool(_QUOTE.match(line)) for line in lines)
    return (
        _QUOTE.sub("", paragraph) if quoted_count >= max(2, len(lines) - 1) or quoted_count == len(lines) else paragraph
    )


def _classify_paragraphs(paragraphs: Iterable[str]) -> Iterator[tuple[bool, str]]:
    """Yield whether each part is prose, and its text. Prose may share a paragraph with the output after it."""
    expects_message = False
    for paragraph in paragraphs:
        lines = paragraph.strip("\n").split("\n")
        start = 0 if expects_message else next((i for i, line in enumerate(lines) if not _is_prose(line)), len(lines))
        if start:
            yield True, "\n".join(lines[:start])
        if lines[start:]:
            yield False, "\n".join(lines[start:])
        expects_message = start < len(lines) and lines[-1].rstrip().endswith(("Error:", "Exception:"))


def _is_prose(line: str) -> bool:
    is_output = _OUTPUT.match(line) or "#step:" in line or is_error_start(line)
    return not is_output and bool(_PROSE.match(line[:400]))
