"""`go test -json`, where each line of output is an event that names its package and test."""

import json
import re
from collections import defaultdict

from bot.domain.failure import FailureKind
from bot.parsing.cursor import LineCursor
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.log_parser import LogParser, on_line
from bot.parsing.runners.go_packages import GoPackage, GoTestOutput
from bot.parsing.state import ParseState
from bot.parsing.traces.error_summary import extract_error_summary
from bot.parsing.traces.goroutines import parse_go_crash

_STRING = r'"(?:[^"\\]|\\.)*"'
_EVENT = rf'\{{(?:"Time":"[^"]*",)?"Action":"%s","Package":"([^"]+)"(?:,"Test":({_STRING}))?'
_OUTPUT = compile_regex(rf'"Output":({_STRING})')


class GoJsonParser(LogParser):
    name = "go"

    def __init__(self, state: ParseState) -> None:
        super().__init__(state)
        self._outputs: defaultdict[str, list[GoTestOutput]] = defaultdict(list)

    @on_line(r'"Action":"fail"', _EVENT % "fail")
    def parse_failure(self, event: re.Match[str], cursor: LineCursor) -> None:
        self.state.reserve_failure_slot()
        package, test = event.groups()
        if not test:
            self._end_failed_package(package, cursor)
            return
        source = f'"Package":"{package}","Test":{test},'
        run_event = re.compile(f'.*"Action":"run",{re.escape(source[:-1])}')
        lines = _extract_output_lines(
            [line for line in cursor.peek_lines_before(run_event, limit=2000) if source in line]
        )
        self._outputs[package].append(GoTestOutput(_decode_json_string(test), lines, cursor.line_number))

    @on_line(r'"Action":"pass","Package":"[^"]+","Elapsed"', _EVENT % "pass")
    def end_passed_package(self, _: re.Match[str], cursor: LineCursor) -> None:
        self.state.add_test_run([], count_matches=True)

    def finish_run(self) -> None:
        for name, outputs in self._outputs.items():
            self.failures += GoPackage(name, outputs).parse_failures()
        super().finish_run()

    def _end_failed_package(self, name: str, cursor: LineCursor) -> None:
        events = cursor.peek_lines_before(limit=2000)
        lines = _extract_output_lines(
            [line for line in events if f'"Package":"{name}"' in line or f'"ImportPath":"{name}' in line]
        )
        outputs, has_ended = self._outputs.pop(name, []), "FAIL" in lines[-5:]
        if any(line.endswith(("[build failed]", "[setup failed]")) for line in lines[-1:]):
            self.failures.append(
                extract_error_summary(lines[:-1]).build_failure(None, lines, cursor.line_number, kind=FailureKind.BUILD)
            )
        elif not outputs or not (has_ended or any(parse_go_crash(output.lines) for output in outputs)):
            outputs.append(GoTestOutput(None, lines if parse_go_crash(lines) else lines[-10:], cursor.line_number))
        self.failures += GoPackage(name, outputs).parse_failures()
        self.end_run(len(self.failures) if has_ended and self.failures else None)


def _extract_output_lines(events: list[str]) -> list[str]:
    text = "".join(_decode_json_string(output[1]) for output in map(_OUTPUT.search, events) if output)
    return [line.rstrip() for line in text.splitlines()]


def _decode_json_string(string: str) -> str:
    try:
        return str(json.loads(string)).encode(errors="replace").decode()
    except ValueError:
        return ""
