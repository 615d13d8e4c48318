"""A single pass over a byte stream that stops only at the lines that match a prefilter pattern."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextvars import copy_context
from itertools import count, islice
lazy from concurrent.futures import ThreadPoolExecutor

from bot.parsing.cleaning import clean_line, count_newlines, strip_ansi_escapes
from bot.parsing.cursor import LOOKAHEAD_BYTES, LOOKBEHIND_BYTES, LineCursor
from bot.parsing.prefilter import PrefilterSet
from bot.parsing.prefixes import LinePrefix, infer_prefix_at

BLOCK_BYTES = 1024 * 1024
_SERIAL_BLOCK_COUNT = 4
_MAX_PREFIXES = 8
_EXAMINED_MATCHES = frozenset(4**exponent for exponent in range(12))


class LogScanner:
    """Yields cursors whose lookahead and lookbehind do not depend on the sizes of `chunks`."""

    def __init__(self, chunks: Iterable[bytes], prefilters: PrefilterSet) -> None:
        self.is_lossless = True
        self._chunks, self._prefilters = chunks, prefilters
        self._window = b"\n"  # Every line has a line end on both sides.
        self._position = self._counted_offset = self._current_line_number = 1
        self._prefixes: list[LinePrefix] = []
        self._match_counts: defaultdict[int, int] = defaultdict(int)  # by prefilter pattern

    def __iter__(self) -> Iterator[tuple[LineCursor, list[int]]]:
        """Yield a cursor for each matching line, with the indexes of the prefilter patterns that it matches."""
        for block in _prefetch_blocks(map(strip_ansi_escapes, self._iterate_blocks())):
            yield from self._scan_window(LOOKAHEAD_BYTES)
            self._advance_window(block)
        yield from self._scan_window(0)

    def get_last_line(self) -> LineCursor:
        return self._create_cursor(*self._find_line_bounds(max(1, len(self._window) - 1)))

    def _scan_window(self, lookahead: int) -> Iterator[tuple[LineCursor, list[int]]]:
        """Scan the window up to its last `lookahead` bytes."""
        stop = self._find_stop(lookahead)
        while self._position < stop and (
            match := self._prefilters.required_subpatterns.search(self._window, self._position, stop)
        ):
            start, end = self._find_line_bounds(match.start())
            if indexes := self._prefilters.list_matching_indexes(self._window[start:end]):
                if self._strip_new_prefix(start, indexes):
                    stop = self._find_stop(lookahead)
                    continue
                yield (cursor := self._create_cursor(start, end)), indexes
                end = cursor.end
            self._position = end + 1
        self._position = max(self._position, stop)

    def _strip_new_prefix(self, start: int, indexes: list[int]) -> bool:
        """Infer a prefix around the line at `start` and remove it from the window. Return whether there was one.

        Only a pattern's 1st, 4th, 16th... match is examined, which bounds the cost for a log without a prefix.
        """
        is_due = False
        for index in indexes:
            self._match_counts[index] += 1
            is_due |= self._match_counts[index] in _EXAMINED_MATCHES
        if not is_due or len(self._prefixes) >= _MAX_PREFIXES or not (prefix := infer_prefix_at(self._window, start)):
            return False
        self._count_lines_to(self._position)
        remaining_line_count = count_newlines(self._window[self._position :])
        self._window = prefix.strip_from(self._window)
        self._position = self._counted_offset = len(self._window.rsplit(b"\n", remaining_line_count + 1)[0]) + 1
        self._prefixes.append(prefix)
        self._match_counts.clear()
        return True

    def _find_stop(self, lookahead: int) -> int:
        return self._window.rfind(b"\n", 0, max(0, len(self._window) - lookahead)) + 1

    def _find_line_bounds(self, offset: int) -> tuple[int, int]:
        return self._window.rfind(b"\n", 0, offset) + 1, self._window.find(b"\n", offset)

    def _create_cursor(self, start: int, end: int) -> LineCursor:
        return LineCursor(self._window, start, end, self._count_lines_to(start), clean_line(self._window[start:end]))

    def _count_lines_to(self, offset: int) -> int:
        self._current_line_number += count_newlines(self._window[self._counted_offset : offset])
        self._counted_offset = offset
        return self._current_line_number

    def _advance_window(self, block: bytes) -> None:
        for prefix in self._prefixes:
            block = prefix.strip_from(block)
        self._count_lines_to(self._position)
        dropped_length = max(0, self._position - LOOKBEHIND_BYTES)
        self._window = b"".join((memoryview(self._window)[dropped_length:], block))
        self._position = self._counted_offset = self._position - dropped_length

    def _iterate_blocks(self) -> Iterator[bytes]:
        """Yield blocks of whole lines. A line longer than BLOCK_BYTES loses its start."""
        partial_line = b""
        for piece in _resize_chunks(self._chunks):
            if b"\n" not in piece:  # Only carriage returns, if anything, end these lines.
                piece = piece.replace(b"\r", b"\n")
            cut_offset = piece.rfind(b"\n") + 1
            if cut_offset:
                yield b"".join((partial_line, memoryview(piece)[:cut_offset]))
                partial_line = b""
            elif len(piece) == BLOCK_BYTES:
                self.is_lossless, partial_line = False, b""
            partial_line += piece[cut_offset:]
        if partial_line:
            yield partial_line + b"\n"


def _prefetch_blocks(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield `blocks`. Those of a large log are read and cleaned on a second thread, while RE2 runs without the GIL."""
    yield from islice(blocks, _SERIAL_BLOCK_COUNT)
    block, context = next(blocks, None), copy_context()
    if block is not None:
        bytes(16 * BLOCK_BYTES)  # Freeing this raises glibc's threshold for returning memory, which each block reuses.
        with ThreadPoolExecutor(1) as executor:
            later_blocks = executor.map(lambda _: context.run(next, blocks, None), count(), buffersize=2)
            while block is not None:
                yield block
                block = next(later_blocks)


def _resize_chunks(chunks: Iterable[bytes]) -> Iterator[bytes | bytearray]:
    """Yield the bytes of `chunks` in pieces of BLOCK_BYTES, followed by the remainder."""
    piece = bytearray()
    for chunk in chunks:
        if len(chunk) == BLOCK_BYTES and not piece:
            yield chunk
            continue
        view = memoryview(chunk)
        while len(view) >= (free_length := BLOCK_BYTES - len(piece)):
            piece += view[:free_length]
            yield piece
            piece, view = bytearray(), view[free_length:]
        piece += view
    yield piece
