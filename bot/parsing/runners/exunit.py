"""ExUnit."""

import re

from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import on_line
from bot.parsing.runners.counting import CountingParser, sum_summary_counts
from bot.parsing.runners.indentation import consume_indented_lines
from bot.parsing.traces.elixir import parse_elixir_error

_LOCATION = compile_regex(r"\s*(\S+\.exs?):\d+$")
_END = compile_regex(r"\s*\d+\) |Finished in ")


class ExUnitParser(CountingParser):
    name = "exunit"

    @on_line(r"Running ExUnit with seed: \d", r"Running ExUnit with seed: (\d+)")
    def start_run(self, match: re.Match[str], cursor: LineCursor) -> None:
        self.finish_run()
        self.is_running, self.seed = True, match[1]

    @on_line(r"\d\) (test|doctest|property|feature) .*\([A-Z][\w.]*\)", r"\s*\d+\) (\w+ .*\([A-Z][\w.]*\))$")
    @on_line(r"\d\) \S+: failure on setup_all", r"\s*\d+\) ()\S+: failure")
    def parse_failure(self, match: re.Match[str], cursor: LineCursor) -> None:
        location = _LOCATION.match("".join(cursor.peek_lines_after(limit=1)))
        if location or not match[1]:
            body = consume_indented_lines(cursor, _END)
            file = location[1] if location else None
            self.add_failure(
                parse_elixir_error(body).build_failure(match[1] or None, [cursor.text, *body], cursor.line_number, file)
            )

    @on_line(r"--max-failures reached", r"--max")
    def record_early_stop(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.mark_incomplete()

    @on_line(r"(tests?|propert(y|ies)|features?), \d+ failures?", r"(?:\d+ \w+, )+\d+ failures?(?:$|, \d| \()")
    @on_line(r"Result: (\d+(/\d+)? passed|0 tests)", r"Result: (?:(\d{1,9})/(\d{1,9}) |\d+ )")  # since Elixir 1.20
    def parse_summary(self, match: re.Match[str], cursor: LineCursor) -> None:
        if not self.failures and not any(line.startswith("Finished in ") for line in cursor.peek_lines_before(limit=3)):
            return  # Bats prints a summary in the same format.
        if seed := re.search(r"Randomized with seed (\d+)", "\n".join(cursor.peek_lines_after(limit=3))):
            self.seed = seed[1]
        if sum_summary_counts("invalid", cursor.text):
            self.state.mark_incomplete()
        self.end_run_with_test_count(
            int(match[2]) - int(match[1]) if match.lastindex else sum_summary_counts("failure", cursor.text)
        )
