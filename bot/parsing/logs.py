"""Parsing a CI log of any size, by dispatching each line to the parsers whose triggers match it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache

from bot.domain.failure import ParseResult
from bot.parsing.cursor import LineCursor
from bot.parsing.discovery import import_submodules
from bot.parsing.errors.infrastructure import InfrastructureErrorParser, build_custom_triggers
from bot.parsing.log_parser import LineTrigger, LogParser
from bot.parsing.prefilter import PrefilterSet
from bot.parsing.scanner import LogScanner
from bot.parsing.state import ParseLimitError, ParseState

MAX_LINES_PARSED = 3_000_000
MAX_PARSERS = 2000
_REREAD_ALLOWANCE = 400_000  # lines that parsers may decode repeatedly; real logs need a few thousand
_CURSOR_COST = 5  # of stopping at a line, in decoded lines

type _Subscription = tuple[type[LogParser], LineTrigger]


def parse_log(
    chunks: Iterable[bytes], custom_infrastructure_patterns: Sequence[tuple[str, str]] = (), *, has_failed: bool = False
) -> ParseResult:
    """Parse the log in `chunks`. No content raises an error: beyond a limit, the partial result is incomplete.

    `custom_infrastructure_patterns` extend the infrastructure catalogue, each with a name and an RE2 pattern for part
    of a line. `has_failed` states that the command failed, for output that has no exit status.
    """
    subscriptions, prefilters = _compile_subscriptions(tuple(custom_infrastructure_patterns))
    scanner, dispatcher = LogScanner(chunks, prefilters), _ParserDispatcher()
    try:
        for cursor, indexes in scanner:
            dispatcher.dispatch_line(cursor, [subscriptions[index] for index in indexes])
    except ParseLimitError:
        dispatcher.state.mark_incomplete()
    if not scanner.is_lossless:
        dispatcher.state.mark_incomplete()
    return dispatcher.build_result(scanner.get_last_line(), has_failed)


class _ParserDispatcher:
    """Creates the parsers of one log and calls their handlers."""

    def __init__(self) -> None:
        self.state = ParseState()
        self._parsers: dict[tuple[type[LogParser], str], LogParser] = {}
        self._consumed_line_numbers: dict[str, int] = {}  # by label, because programs' lines are interleaved
        self._cursor_count = self._lines_read_count = 0

    def dispatch_line(self, cursor: LineCursor, subscriptions: list[_Subscription]) -> None:
        if labelled_cursor := cursor.strip_label():
            subscriptions = self._dispatch_labelled_line(cursor, labelled_cursor, subscriptions)
        self._call_handlers(cursor, subscriptions)
        self._cursor_count += 1
        self._lines_read_count += cursor.lines_read_count
        allowed_count = min(
            _REREAD_ALLOWANCE + cursor.line_number, MAX_LINES_PARSED - _CURSOR_COST * self._cursor_count
        )
        if self._lines_read_count > allowed_count or len(self._parsers) > MAX_PARSERS:
            raise ParseLimitError

    def build_result(self, last_line: LineCursor, has_failed: bool) -> ParseResult:
        for parser in self._parsers.values():
            with suppress(ParseLimitError):
                parser.finish_run()
        return self.state.build_result(last_line, has_failed)

    def _dispatch_labelled_line(
        self, cursor: LineCursor, labelled_cursor: LineCursor, subscriptions: list[_Subscription]
    ) -> list[_Subscription]:
        """Dispatch the line without its label, and return the remaining `subscriptions`.

        A prefix counts as a label once a trigger matches only without it.
        """
        label, is_known_label = labelled_cursor.label, labelled_cursor.label in self._consumed_line_numbers
        if is_known_label and cursor.line_number <= self._consumed_line_numbers[label]:
            return []
        labelled_subscriptions = [
            (parser_class, trigger)
            for parser_class, trigger in subscriptions
            if trigger.line_pattern and trigger.line_regex.match(labelled_cursor.text)
            if is_known_label or not trigger.line_regex.match(cursor.text)
        ]
        if not labelled_subscriptions or not (is_known_label or cursor.has_neighbor_with_label(label)):
            return subscriptions
        self._call_handlers(labelled_cursor, labelled_subscriptions)
        self._consumed_line_numbers[label] = labelled_cursor.last_line_number
        self._lines_read_count += labelled_cursor.lines_read_count
        return [subscription for subscription in subscriptions if subscription not in labelled_subscriptions]

    def _call_handlers(self, cursor: LineCursor, subscriptions: list[_Subscription]) -> None:
        """Call each handler whose line pattern matches, with the cursor reset to the end of the line."""
        line_end = consumed_end = cursor.end
        self.state.line_number = cursor.line_number
        for parser_class, trigger in subscriptions:
            if match := trigger.line_regex.match(cursor.text):
                cursor.end = line_end
                trigger.handler(parser := self._get_parser(parser_class, cursor.label), match, cursor)
                if parser.is_running and parser.start_line_number is None:
                    parser.start_line_number = cursor.line_number
                consumed_end = max(consumed_end, cursor.end)
        cursor.end = consumed_end

    def _get_parser(self, parser_class: type[LogParser], label: str) -> LogParser:
        if (parser_class, label) not in self._parsers:
            self._parsers[parser_class, label] = parser_class(self.state)
            self._parsers[parser_class, label].label = label
        return self._parsers[parser_class, label]


@cache
def _discover_subscriptions() -> list[_Subscription]:
    modules = import_submodules("bot.parsing.runners") + import_submodules("bot.parsing.errors")
    classes = dict.fromkeys(value for module in modules for value in vars(module).values() if isinstance(value, type))
    parser_classes = [parser_class for parser_class in classes if issubclass(parser_class, LogParser)]
    return [(parser_class, trigger) for parser_class in parser_classes for trigger in parser_class.list_triggers()]


@lru_cache(maxsize=8)
def _compile_subscriptions(custom_patterns: tuple[tuple[str, str], ...]) -> tuple[list[_Subscription], PrefilterSet]:
    subscriptions = _discover_subscriptions() + [
        (InfrastructureErrorParser, trigger) for trigger in build_custom_triggers(custom_patterns)
    ]
    return subscriptions, PrefilterSet([trigger.prefilter_pattern for _, trigger in subscriptions])
