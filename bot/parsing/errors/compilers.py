"""Compile and lint errors. They are only candidates, because a step may tolerate them."""

import re
from functools import partial

from bot.domain.failure import FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.step_errors import MAX_BUILD_ERRORS
from bot.parsing.traces.trace import Trace

_FILE = r"(?:[A-Z]:)?[^\s:]+\.\w{1,6}"
_LOG_LEVEL = r"(?:Error: |\[(?:ERROR|error)\] )?"
_CONFIGURE_PROBE = compile_regex(r"configtest|conftest\.c|CMakeTmp|CMakeScratch")  # These are expected to fail.
_MAX_ERRORS_WITH_CONTEXT = 5  # Only the first reported error's excerpt is shown.
_POINTER = compile_regex(r"\s*--> (\S+:\d+)")


class CompilerErrorParser(LogParser):
    @on_line(
        r"\.\w+:\d+(:\d+)?: (fatal |internal compiler )?error",
        rf"{_LOG_LEVEL}\s*{_FILE}[:\d]+: [a-z ]*error(?!: -\[|: \w+\.\w+ : )",
    )
    @on_line(r"\d\) ?: (fatal )?error [A-Za-z]+\d|\d - error TS\d| : (fatal )?error [A-Za-z]+\d{3}")  # MSVC, .NET, tsc
    @on_line(r"\.go:\d+:\d+: ", rf"{_LOG_LEVEL}(?:vet: )?{_FILE}:\d+:\d+: ")
    @on_line(r"\.go:\d+: (undefined: |\w+ redeclared|cannot use |syntax error|imported and not)", rf"{_FILE}:\d+: ")
    @on_line(r"\[(ERROR|error)\] \S+\.(java|scala|kt|groovy):\[?\d", r"(?:\[ant:\w+\] )?\[\w+\] \S+\.\w+:\[?\d+[,:\]]")
    @on_line(r"e: \S+\.kts?:", r"e: ")
    @on_line(r"\.pyi?:\d+:\d+: [A-Z]+\d{3}|\.rb:\d+:\d+: [CWEF]: ", rf"{_LOG_LEVEL}{_FILE}:\d+:\d+: ")
    @on_line(r": undefined reference to |ld(\.lld)?: (error: )?(undefined symbol|symbol\(s\) not found)")
    @on_line(r"\*\* \((Compile|Syntax)Error\) |PHP Parse error: |CMake Error at ", r"\*\* |PHP |CMake ")
    @on_line(
        r"would reformat |Would reformat: |Diff in \S+\.rs|Imports are incorrectly sorted", r"[Ww]ould |Diff |ERROR: "
    )
    @on_line(r"  \S+\.[cm]?[jt]sx?:\d+:\d+: [A-Z']", rf"  {_FILE}:\d+:\d+: ")  # standard
    @on_line(r"\d:\d+ +✖  |\.md: ?\d+(:\d+)?:? MD\d\d\d")  # stylelint, markdownlint
    @on_line(r"\d files? would be reformatted", r"\d+ files? would be")  # All that `ruff format --diff` prints
    @on_line(r"Code style issues found in", r"\[warn\] ")
    def parse_error(self, _: re.Match[str], cursor: LineCursor) -> None:
        self._add_candidate(cursor.text, cursor)

    @on_line(r"--> \S+:\d+:\d+", _POINTER.pattern)
    def parse_error_location(self, match: re.Match[str], cursor: LineCursor) -> None:
        """Add an error of rustc, Clippy or Ruff, which print the location on the line after the message."""
        if re.match(r"error\b|[A-Z]+\d{3,4} |invalid-syntax", message := "".join(cursor.peek_lines_before(limit=1))):
            self._add_candidate(f"{match[1]}: {message}", cursor)

    @on_line(r"\d:\d+ +error  ", r"\s+\d+:\d+ +error  ")
    def parse_eslint_error(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Add an error of ESLint, which prints the file above its list of errors."""
        file = next((line for line in reversed(cursor.peek_lines_before(limit=30)) if not line.startswith(" ")), "")
        self._add_candidate(f"{file}:{cursor.text.strip()}", cursor)

    @on_line(r"- files were modified by this hook", r"- files were")
    def parse_modifying_hook(self, _: re.Match[str], cursor: LineCursor) -> None:
        """Add a pre-commit hook that reformatted files."""
        hook = next((line for line in cursor.peek_lines_before(limit=3) if line.startswith("- hook id: ")), "")
        self._add_candidate(f"files were modified by the hook {hook.removeprefix('- hook id: ')}", cursor)

    def _add_candidate(self, message: str, cursor: LineCursor) -> None:
        is_below_limit = partial(self.state.can_add_candidate_error, FailureKind.BUILD)
        if is_below_limit(4 * MAX_BUILD_ERRORS) and not _CONFIGURE_PROBE.search(
            message
        ):  # Some tools print each error twice.
            lines = (
                [*cursor.peek_lines_before(limit=3), cursor.text, *cursor.peek_lines_after(limit=20)]
                if is_below_limit(_MAX_ERRORS_WITH_CONTEXT)
                else [cursor.text]
            )
            trace = Trace(message=" ".join(message.split())[:300])
            self.state.add_candidate_error(trace.build_failure(None, lines, cursor.line_number, kind=FailureKind.BUILD))
