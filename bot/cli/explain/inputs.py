"""Parsing the files that `explain` is given."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bot.domain.failure import Failure, ParseError, ParseResult
from bot.parsing.files import parse_file
lazy from bot.signatures.matching import is_same_failure
lazy from bot.signatures.signature import compute_signature


@dataclass(frozen=True)
class ParsedInput:
    path: str
    result: ParseResult
    error: str = ""


class KnownFailureIndex:
    def __init__(self, inputs: list[ParsedInput]) -> None:
        self._by_key: dict[str, list[tuple[str, Failure]]] = {}
        for source in inputs:
            for failure in source.result.failures:
                if signature := compute_signature(failure):
                    self._by_key.setdefault(signature.key, []).append((source.path, failure))

    def list_matching_paths(self, failure: Failure) -> list[str]:
        signature = compute_signature(failure) if self._by_key else None
        candidates = self._by_key.get(signature.key, []) if signature else []
        return list(dict.fromkeys(path for path, known in candidates if is_same_failure(known, failure)))


def parse_input_paths(paths: list[Path]) -> Iterator[ParsedInput]:
    for path in paths:
        files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
        if not files:
            yield ParsedInput(str(path), ParseResult(), "the directory holds no files")
        yield from map(_parse_input, files)


def _parse_input(path: Path) -> ParsedInput:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as stream:
            return ParsedInput(str(path), parse_file(path.name, stream))
    except ParseError as error:
        return ParsedInput(str(path), ParseResult(), str(error))
    except OSError as error:
        return ParsedInput(str(path), ParseResult(), error.strerror or str(error))
