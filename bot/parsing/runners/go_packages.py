"""Converting the output of a Go package's failed tests to failures, for all output formats."""

from dataclasses import dataclass, field, replace

from bot.domain.failure import Failure, FailureKind
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.error_summary import extract_error_summary
from bot.parsing.traces.go import parse_go_trace, parse_testify_assertions
from bot.parsing.traces.goroutines import (
    DATA_RACE_HEADING,
    find_go_test_function,
    parse_data_race,
    parse_go_crash,
    parse_running_tests,
)
from bot.parsing.traces.trace import Trace

GINKGO_FAILURE_PATTERN = compile_regex(r"FAIL! -")
_HARNESS_LINE = compile_regex(r"\s*(?:=== [A-Z]+|--- [A-Z]+: |(?:FAIL|PASS)\b|exit status \d+$|coverage: )")


@dataclass(slots=True)
class GoTestOutput:
    test: str | None  # None for the output of a crashed package
    lines: list[str]
    line_number: int

    def parse_failures(self) -> list[Failure]:
        lines = self.lines
        races = [index for index, line in enumerate(lines) if line == DATA_RACE_HEADING][:10]
        traces = [(parse_data_race(lines[start : start + 500]), lines[start:]) for start in races]
        crash = parse_go_crash(lines)
        traces.append((crash or (parse_testify_assertions(lines) if races else parse_go_trace(lines)), lines))
        parsed_traces = [(trace, excerpt_lines) for trace, excerpt_lines in traces if trace] or [
            (_summarize_output(lines), lines)
        ]
        kind = FailureKind.TIMEOUT if crash and crash.error_type == "timeout" else FailureKind.CRASH
        return [
            trace.build_failure(
                test, excerpt_lines, self.line_number, _find_test_file(trace), kind if trace is crash else None
            )
            for trace, excerpt_lines in parsed_traces
            for test in _list_failed_tests(self, trace)
        ]


@dataclass(slots=True)
class GoPackage:
    name: str = ""
    outputs: list[GoTestOutput] = field(default_factory=list)
    has_ended: bool = False  # Go prints no count, but a bare FAIL shows that the test binary reached its end.
    seed: str | None = None

    def parse_failures(self) -> list[Failure]:
        parents = {parent for output in self.outputs for parent in _list_parent_tests(output.test or "")}
        self._move_panic_to_subtest(parents)
        own_outputs = [output for output in self.outputs if output.test not in parents or _has_own_error(output)]
        failures = [
            failure for output in own_outputs if not _is_ginkgo_suite(output) for failure in output.parse_failures()
        ]
        return [replace(f, test=f.test and self.qualify_test_name(f.test), seed=f.seed or self.seed) for f in failures]

    def qualify_test_name(self, test: str) -> str:
        return test if self.name in ("", ".", "command-line-arguments") else f"{self.name}.{test}"

    def _move_panic_to_subtest(self, parents: set[str]) -> None:
        """Move a panic to the subtest that raised it. Go prints it after the parents' results."""
        for parent in (output for output in self.outputs if output.test in parents and parse_go_crash(output.lines)):
            subtests = [
                o for o in self.outputs if o.test not in parents and parent.test in _list_parent_tests(o.test or "")
            ]
            if subtests:
                subtests[-1].lines, parent.lines = subtests[-1].lines + parent.lines, []


def _list_parent_tests(test: str) -> list[str]:
    return [test[:index] for index, character in enumerate(test[:1000]) if character == "/"]


def _has_own_error(parent: GoTestOutput) -> bool:
    """Return whether `parent` has an error besides its subtests'. Its log lines alone do not count as one."""
    return bool(parse_testify_assertions(parent.lines) or parse_go_crash(parent.lines))


def _is_ginkgo_suite(output: GoTestOutput) -> bool:
    """Return whether `output` is that of a Ginkgo suite, whose specs are reported individually."""
    return any(map(GINKGO_FAILURE_PATTERN.match, output.lines)) and not parse_data_race(output.lines)


def _summarize_output(lines: list[str]) -> Trace:
    return extract_error_summary(["" if _HARNESS_LINE.match(line) else line for line in lines])


def _list_failed_tests(output: GoTestOutput, trace: Trace) -> list[str | None]:
    if output.test:
        return [output.test]
    running = parse_running_tests(output.lines)
    parents = {parent for test in running for parent in _list_parent_tests(test)}
    entry = find_go_test_function(trace.frames)
    return [test for test in running if test not in parents] or [entry[0] if entry else None]


def _find_test_file(trace: Trace) -> str | None:
    return next((frame.path for frame in trace.frames if frame.path.endswith("_test.go")), None)
