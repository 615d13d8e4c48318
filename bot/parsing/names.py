"""Normalization of test names: `a/b.py::C::test[1]`, `a.b.C.test`, `test (a.b.C)` and `C#test` name one test."""

import re
from functools import lru_cache

from bot.parsing.lazy_regex import compile_regex

_EXTENSION = compile_regex(r"\.(?:py|rs|rb|exs|php|[cm]?[jt]sx?)(?::\d+)*(?=$|::| [›>] )")
_PARAMETERS = compile_regex(r"(?<=\S)\[.*\]|(?<=\w)\(.*\)$| with data set .*| \{.*\}$")
_ANNOTATIONS = compile_regex(r"\[It\] | \[[\w:, /-]+\]$| \(line \d+\)|\b\d{5,}\b")  # Labels, a line, a seed.
_GTEST_INSTANCE = compile_regex(r"(?:[A-Z]\w*/)?([A-Z]\w*)(?:/\d+)?(\.\w+)(?:/\w+)?")  # Prefix/Suite.Test/Parameter
_METHOD_FIRST = compile_regex(r"(\w+)(?:\[.*\])? ?\(((?:[\w$]+\.)*[A-Z][\w$]*(?:\.\w+)?)\)")
_IDENTIFIER = compile_regex(r"_|[a-z][A-Z]|^test|^[A-Z][a-z]")


@lru_cache(maxsize=1024)  # A lookup tokenizes one name for every candidate.
def tokenize_test_name(test: str) -> tuple[str, ...]:
    """Return the tokens of `test`, from the outermost package to the title, without parameters."""
    if match := _METHOD_FIRST.fullmatch(test):
        test = f"{match[2].removesuffix('.' + match[1])}.{match[1]}"
    elif match := _GTEST_INSTANCE.fullmatch(test):
        test = match[1] + match[2]
    tokens = re.findall(r"\w+", _ANNOTATIONS.sub("", _PARAMETERS.sub("", _EXTENSION.sub("", test))))
    return tuple(token for token in tokens if token != "__main__") or (test,)


def compute_test_key(tokens: tuple[str, ...]) -> str:
    """Return the suffix of `tokens` that every variant of a name has: a function name, or a title's last words."""
    return tokens[-1] if _IDENTIFIER.search(tokens[-1]) else " ".join(tokens[-2:])


def is_same_test(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Return whether two tokenized names denote one test. Either may omit the outer parts of the other."""
    shared_count = min(len(first), len(second))
    return first[-shared_count:] == second[-shared_count:] if shared_count else first == second
