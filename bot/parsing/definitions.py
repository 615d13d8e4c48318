"""Comparison of a test's definition in two versions of its file, to detect that it was skipped, renamed or deleted.

It relies on indentation and on each framework's markers, so it needs no parser for the language. Only a difference
counts: a test that was always skipped on one platform, or whose name is generated, is not reported.
"""

import re
from dataclasses import dataclass
from enum import StrEnum

from bot.parsing.names import tokenize_test_name

MAX_SOURCE_LINE_LENGTH = 500
MAX_DEFINITIONS = 50

_FUNCTION = re.compile(r"\b(?:def|func|fn|fun|function|void|Task|TEST\w*\(\w+,) *(?:\([^)]*\) *)?(\w+)")
_TITLE = re.compile(r"""(?:^|[\w)][ (]|fun )\s*(["'`])(.+?)\1""")
_GO_PARENT_TEST = re.compile(r"\b(Test\w+)/")
_COMMENT = re.compile(r"#(?!\[)|//(?!go:build)|/\*|\*")
_ANNOTATION_PREFIXES = ("@", "#[", "[")
_SKIP_MARKER = re.compile(
    r"\bmark\.(?:skip|skipif|xfail)\b|\b(?:pytest|unittest|self|this)\.(?:skip\w*|importorskip|xfail)\b"
    r"|^@(?:skip\w*|\w*\.?expectedFailure|Disabled\w*|Enabled(?:If|On)\w*|Ignore|(?:module)?tag :?skip)\b|\bSkipTest\b"
    r"|\b(?:it|test|describe|suite|context|t)(?:\.\w+)?\.(?:skip|skipIf|todo|fixme|fails?|failing)\b"
    r"|^(?:x(?:it|test|describe|context|specify)|[XP](?:It|Describe|Context))\b|^(?:skip|pending)(?:$|\(| [\"'])"
    r"|\bskip: *(?:true|[\"'])|(?:\.|^)Skip(?:f|Now)?\(|^#\[(?:cfg_attr\(.*)?ignore|^\[(?:Ignore|Explicit)"
    r"|\bSkip *= *\"|\bGTEST_SKIP\b|\bmarkTest(?:Skipped|Incomplete)\b|\bassume(?:True|False)\("
    r"|^//go:build|^__test__ *= *False"
)
_FILE_LEVEL_STATEMENT = re.compile(r"pytestmark\b|pytest\.|raise |//go:build|__test__")


class DefinitionStatus(StrEnum):
    PRESENT = "present"  # without a new skip marker
    SKIPPED = "skipped"
    MISSING = "missing"  # renamed or deleted
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class _Line:
    indentation: int
    text: str


@dataclass(frozen=True, slots=True)
class _Definition:
    name: tuple[str, ...]
    scope_tokens: frozenset[str]  # the tokens of the test's name that the enclosing classes or suites have
    skip_markers: frozenset[str]


def compare_test_definitions(test: str, old_source: bytes | None, new_source: bytes | None) -> DefinitionStatus:
    """Return what became of `test` between two versions of its file. A source is None if the file does not exist."""
    if old_source is None:
        return DefinitionStatus.UNKNOWN
    if new_source is None:
        return DefinitionStatus.MISSING
    if old_source == new_source:
        return DefinitionStatus.PRESENT
    old_definitions = _list_definitions(test, old_source)
    if not old_definitions:
        return DefinitionStatus.UNKNOWN
    expected = max(old_definitions, key=lambda definition: (len(definition.name), len(definition.scope_tokens)))
    old_matches = _filter_matches(old_definitions, expected)
    new_matches = _filter_matches(_list_definitions(test, new_source), expected)
    if len(new_matches) < len(old_matches):
        return DefinitionStatus.MISSING
    old_markers = {marker for definition in old_matches for marker in definition.skip_markers}
    has_new_marker = any(definition.skip_markers - old_markers for definition in new_matches)
    return DefinitionStatus.SKIPPED if has_new_marker else DefinitionStatus.PRESENT


def _filter_matches(definitions: list[_Definition], expected: _Definition) -> list[_Definition]:
    return [item for item in definitions if item.name == expected.name and item.scope_tokens >= expected.scope_tokens]


def _list_definitions(test: str, source: bytes) -> list[_Definition]:
    """Return the functions and titled blocks in `source` whose name ends the name `test`."""
    parent = _GO_PARENT_TEST.search(test)  # Go's subtests are usually rows of a table.
    tokens, lines = (parent[1],) if parent else tokenize_test_name(test), _split_code_lines(source)
    names = ((index, _parse_defined_name(line.text)) for index, line in enumerate(lines))
    matches = [(index, name) for index, name in names if name and tokens[-len(name) :] == name]
    file_level = [line.text for line in lines if not line.indentation and _FILE_LEVEL_STATEMENT.match(line.text)]
    definitions = []
    for index, name in matches[:MAX_DEFINITIONS]:
        headers = _list_header_lines(lines, index)
        scope_tokens = frozenset(re.findall(r"\w+", " ".join(headers))).intersection(tokens)
        code = (*file_level, *headers, *_list_body_lines(lines, index))
        definitions.append(_Definition(name, scope_tokens, frozenset(filter(_SKIP_MARKER.search, code))))
    return definitions


def _split_code_lines(source: bytes) -> list[_Line]:
    lines = (line[:MAX_SOURCE_LINE_LENGTH] for line in source.decode("utf-8-sig", errors="replace").splitlines())
    code_lines = (_Line(len(line) - len(line.lstrip()), line.strip()) for line in lines)
    return [line for line in code_lines if line.text and not _COMMENT.match(line.text)]


def _parse_defined_name(text: str) -> tuple[str, ...]:
    if function := _FUNCTION.search(text):
        return (function[1],)
    title = _TITLE.search(text)
    return tokenize_test_name(title[2]) if title else ()


def _list_header_lines(lines: list[_Line], index: int) -> list[str]:
    """Return the line at `index`, the lines that open its enclosing blocks, and the annotations of each."""
    headers, indentation = [lines[index].text], lines[index].indentation
    is_adjacent = True  # Only annotations lie between the last header and the current line.
    for line in reversed(lines[:index]):
        if line.text.startswith((")", "{")) or line.indentation > indentation:
            continue
        is_adjacent = line.indentation < indentation or (is_adjacent and line.text.startswith(_ANNOTATION_PREFIXES))
        if is_adjacent:
            headers.append(line.text)
            indentation = line.indentation
    return headers


def _list_body_lines(lines: list[_Line], index: int) -> list[str]:
    body = []
    for line in lines[index + 1 :]:
        if line.indentation <= lines[index].indentation and not line.text.startswith((")", "{")):
            break
        body.append(line.text)
    return body
