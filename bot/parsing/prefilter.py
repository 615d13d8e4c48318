"""Searching for hundreds of RE2 patterns at once.

Every `.*` in a pattern doubles the states of the combined automaton, which then exceeds its cache and runs twenty times
slower. So the search uses each pattern's required subpattern, its longest part without a wildcard, and only the
matching lines are tested against the full patterns.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

import re2

from bot.parsing.lazy_regex import compile_regex

# RE2 caches states on demand, in a third of this limit. Varied logs fill about 20 MB, and a full cache is rebuilt.
_MAX_AUTOMATON_BYTES = 96 * 1024 * 1024
_TOKEN = compile_regex(
    r"\((?:\?:)?|\\.|\[\^?\]?(?:\\.|[^\]])*\]|(?:[*+?]|\{[\d,]+\})\??|[^\\\[()|*+?{.^$]+(?![*+?{])|."
)
_WILDCARD = compile_regex(r"(?:(?<!\\)\.|\[\^[^\]]*\])[*+{]")
_CLASS = compile_regex(r"\[|\\[a-zA-Z]")
_UNSUPPORTED_SYNTAX = compile_regex(r"\(\?(?!:)|\\[QpPx\d]|\[:\^?\w+:\]")  # Such a pattern is searched for whole.

_Part = tuple[str, float]  # with the length of its shortest match, in which a class such as \d counts for little


class PrefilterSet:
    def __init__(self, patterns: Sequence[str]) -> None:
        options = re2.Options()
        options.encoding, options.never_capture, options.never_nl = re2.Options.Encoding.LATIN1, True, True
        options.max_mem = _MAX_AUTOMATON_BYTES
        self._patterns, self._subpatterns = patterns, list(map(extract_required_subpattern, patterns))
        # RE2 factors out the common prefixes of adjacent alternatives, which halves the cost of building its states.
        alternatives = sorted({text for subpattern in self._subpatterns for text in _split_alternatives(subpattern)})
        self.required_subpatterns = re2.compile(f"(?m){'|'.join(alternatives)}".encode(), options)
        self._subpattern_set = re2.Set.SearchSet(options)
        for subpattern in self._subpatterns:
            self._subpattern_set.Add(f"(?m:{subpattern})".encode())
        self._subpattern_set.Compile()
        self._compile_pattern = cache(lambda index: re2.compile(f"(?m:{patterns[index]})".encode(), options))

    def list_matching_indexes(self, line: bytes) -> list[int]:
        """Return the indexes of the patterns that occur in `line`."""
        return [
            index
            for index in sorted(self._subpattern_set.Match(line) or ())
            if self._subpatterns[index] == self._patterns[index] or self._compile_pattern(index).search(line)
        ]


def extract_required_subpattern(pattern: str) -> str:
    """Return a pattern without wildcards that matches wherever `pattern` does, or else `pattern`."""
    if _UNSUPPORTED_SYNTAX.search(pattern) or not _WILDCARD.search(pattern):
        return pattern
    return "|".join(map(_select_longest_run, _parse_alternatives(iter(_TOKEN.findall(pattern)))))


def _split_alternatives(pattern: str) -> list[str]:
    if "|" not in pattern or "(" in pattern or "[" in pattern or "\\|" in pattern:
        return [f"(?:{pattern})"]
    return pattern.split("|")


def _select_longest_run(parts: list[_Part]) -> str:
    runs = [
        list(run)
        for is_wildcard, run in groupby(parts, key=lambda part: bool(_WILDCARD.search(part[0])))
        if not is_wildcard
    ]
    longest = max(reversed(runs), key=_sum_lengths, default=[])
    return "".join(text for text, _ in (longest if _sum_lengths(longest) >= 2 else parts))


def _parse_alternatives(tokens: Iterator[str]) -> list[list[_Part]]:
    """Parse `tokens` up to the end of the current group."""
    alternatives: list[list[_Part]] = [[]]
    for token in tokens:
        parts = alternatives[-1]
        if token == ")":
            break
        if token == "|":
            alternatives.append([])
        elif token.startswith("("):
            inner = _parse_alternatives(tokens)
            parts.append(
                (
                    f"({'|'.join(''.join(text for text, _ in alternative) for alternative in inner)})",
                    min(map(_sum_lengths, inner)),
                )
            )
        elif parts and token[0] in "*+?{":
            parts[-1] = parts[-1][0] + token, 0 if token[0] in "*?" else parts[-1][1]
        else:
            parts.append((token, 0.25 if _CLASS.match(token) else len(token.lstrip("\\"))))
    return alternatives


def _sum_lengths(parts: list[_Part]) -> float:
    return sum(length for _, length in parts)
