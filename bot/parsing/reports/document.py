"""Parsing of a report's XML, and of the text and counts in it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from lxml import etree
from lxml.etree import _Element as Element

from bot.domain.failure import MAX_FAILURES, ParseError
from bot.parsing.cleaning import clean_lines
from bot.parsing.reports.junit_pruning import JUnitCasePruner

MAX_TEXT_LENGTH = 200_000
MAX_UNPRUNED_BYTES = 6 * 1024 * 1024  # Pruning saves memory, but doubles the time.
_MAX_LINES = 3000
_CHUNK_BYTES = 256 * 1024
_PARSER_OPTIONS: frozendict[str, Any] = frozendict(
    recover=True,
    resolve_entities=False,
    no_network=True,
    huge_tree=True,
    collect_ids=False,
    remove_comments=True,
    remove_blank_text=True,
)

# Color codes and other control characters, which XML forbids. The parser would stop at a NUL.
_FORBIDDEN_CHARACTERS = re.compile(rb"(?:\x1b|&#27;|&#x1[bB];)\[[\d;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f]")
_UTF16_DECLARATION = re.compile(rb"<\?xml [^>]{0,50}(?i:utf-16)[^>]{0,50}>")  # .NET writes it in UTF-8 files.


def parse_xml(data: bytes) -> tuple[Element, bool]:
    """Return the root of `data` without namespaces, and whether the XML is well formed."""
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    if declaration := _UTF16_DECLARATION.match(data):
        data = data[declaration.end() :]
    root, is_well_formed = _parse_tree(data)
    if not is_well_formed and data.startswith(b"<"):
        ends_in_cdata = data.rfind(b"<![CDATA[") > data.rfind(b"]]>")  # The parser would drop that text.
        root, _ = _parse_tree(_FORBIDDEN_CHARACTERS.sub(b"", data) + b"]]>" * ends_in_cdata)
    doctype = root.getroottree().docinfo.internalDTD
    if doctype is not None and doctype.entities():
        raise ParseError("the report declares XML entities, which are never expanded")
    if str(root.tag).startswith("{"):
        _remove_namespaces(root)
    return root, is_well_formed


def split_report_text(text: str | None) -> list[str]:
    """Return the first lines of `text`, without control characters."""
    if not text or text.isspace():
        return []
    return clean_lines(text[:MAX_TEXT_LENGTH].strip("\r\n").rstrip())[:_MAX_LINES]


def get_name_attribute(element: Element, attribute: str) -> str:
    name = element.get(attribute, "")
    return (name if name.isprintable() else " ".join(split_report_text(name))).strip()


def sum_count_attributes(elements: Iterable[Element], *attributes: str) -> int:
    """Return the sum of the counts that `elements` declare in `attributes`."""
    counts = (element.get(attribute, "") for element in elements for attribute in attributes)
    return sum(int(count) for count in counts if count.isdecimal() and len(count) < 10)


def limit_failure_elements(elements: Iterable[Element]) -> Iterator[Element]:
    """Return the first `MAX_FAILURES + 1` of `elements`. The last one shows that the limit was exceeded."""
    return islice(elements, MAX_FAILURES + 1)


def _parse_tree(data: bytes) -> tuple[Element, bool]:
    """Return the root that can be recovered from `data`, and whether `data` is well formed."""
    try:
        root, error_log = _parse_in_chunks(data) if len(data) > MAX_UNPRUNED_BYTES else _parse_at_once(data)
    except etree.XMLSyntaxError as error:
        raise ParseError(f"not XML: {error.msg}") from error
    if root is None:
        cause = next((entry.message for entry in error_log), "it has no root element")
        raise ParseError(f"not XML that can be read: {cause}")
    return root, not error_log.filter_from_errors()


def _parse_at_once(data: bytes) -> tuple[Element | None, etree._ListErrorLog]:
    parser = etree.XMLParser(**_PARSER_OPTIONS)
    return etree.fromstring(data, parser), parser.error_log


def _parse_in_chunks(data: bytes) -> tuple[Element | None, etree._ListErrorLog]:
    """Parse `data`, and discard the redundant JUnit cases of each chunk: a tree takes 20 times the XML's memory."""
    parser, pruner = etree.XMLPullParser(tag="{*}testcase", **_PARSER_OPTIONS), JUnitCasePruner()
    for offset in range(0, len(data), _CHUNK_BYTES):
        parser.feed(data[offset : offset + _CHUNK_BYTES])
        for _, case in parser.read_events():
            pruner.add_case(case)
    return parser.close(), parser.feed_error_log


def _remove_namespaces(root: Element) -> None:
    for element in root.iter(etree.Element):
        name = str(element.tag).rpartition("}")[2]
        if name.replace("-", "").isalpha() and name.isascii():  # Recovery accepts names that lxml rejects.
            element.tag = name
