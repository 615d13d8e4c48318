"""Deciding whether the scripts around a failed test leave other commands unaccounted for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import re2

from bot.domain.failure import Failure
from bot.parsing.discovery import import_submodules
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.shell.parser import OnFailure, ScriptLimitError, ShellCommand, parse_script
from bot.parsing.shell.programs import Role
from bot.parsing.step_header import OPTION_VARIABLE
from bot.parsing.timeline import EchoedCommand, PackageScript, PipelineStep, RunSummary, Step, TaskFailure, ToolResult

# The output of these runners shows when they stopped early, whatever configured them to.
_SELF_REPORTING_RUNNERS = frozenset({"pytest", "jest", "vitest", "playwright", "cargo", "nextest", "bazel", "gradle"})
# These print a summary for each package, so their summaries do not count their invocations.
_MULTI_SUMMARY_RUNNERS = frozenset({"go", "ginkgo", "cargo", "maven", "dotnet"})
_FAIL_FAST_OPTION = compile_regex(
    r"(?i)(?<![\w-])(?:--?(?:test\.)?fail[-_]?fast|--bail|--stop-on-(?:failure|error|defect|first-error))(?![\w-])"
    r"(?![= ](?:false|0)\b)"
)
_PYTEST_FAIL_FAST = compile_regex(r"PYTEST_ADDOPTS=(?:[^\n]* )?['\"]?(?:-[a-z]*x[a-z]*|--exitfirst)\b")


_MAX_ECHOED_SCRIPTS = 100  # that are parsed for one failure


@dataclass(frozen=True, slots=True)
class ScriptAudit:
    is_complete: bool = True
    needs_reference: bool = True


def audit_scripts(step: Step, failure: Failure, label: str, *, has_step_failed: bool) -> ScriptAudit:
    """Audit the recipe and package scripts that led to the test `failure`, and the step's own if `has_step_failed`."""
    line = failure.line or 0
    make_targets = [event.task for event in step.get_events(TaskFailure, after=line) if event.tool == "make"]
    runs, tasks = [], make_targets
    try:
        for script, commands in _get_enclosing_scripts(step, failure, label):
            runs.append(_ScriptRun(step, script.line, commands, failure, tasks))
            tasks = [script.task, *make_targets]
        for recipe in reversed(step.get_events(EchoedCommand, before=line)[-_MAX_ECHOED_SCRIPTS:]):
            commands = parse_script(recipe.script, step.start.environment)
            if recipe.label in (label, "") and any(_can_run_tests(command, failure.runner) for command in commands):
                runs.append(_ScriptRun(step, recipe.line, commands, failure, tasks))
                break
        commands = parse_script(step.start.script, step.start.environment, errexit=step.start.errexit)
        step_run = _ScriptRun(step, step.start.line, commands, failure, tasks)
        runs += [step_run] if has_step_failed else []
        is_complete = all(run.is_complete() for run in runs) and not _has_unverified_trace(step, line)
    except ScriptLimitError:
        return ScriptAudit(is_complete=False)
    return ScriptAudit(is_complete, needs_reference=not step_run.is_direct())


def _get_enclosing_scripts(step: Step, failure: Failure, label: str) -> list[tuple[PackageScript, list[ShellCommand]]]:
    """Return the package script that was running at `failure`, then the script that called it, and so on."""
    events = step.get_events(PackageScript, before=failure.line or 0)
    scripts = [event for event in events if event.label in (label, "")]
    stack: list[tuple[PackageScript, list[ShellCommand]]] = []
    for script in reversed(scripts[-_MAX_ECHOED_SCRIPTS:]):
        commands = parse_script(script.script, step.start.environment)
        if not stack or any(_can_call_script(command, stack[-1][0]) for command in commands):
            stack.append((script, commands))
    # The end of a script is not logged. The last to start has ended if it runs no tests and a caller does.
    for index, (_, commands) in enumerate(stack):
        if any(command.invocation.runner == failure.runner for command in commands):
            return stack[index:]
        if any(command.invocation.role is Role.TEST_WRAPPER for command in commands):
            break
    return stack


def _can_call_script(command: ShellCommand, script: PackageScript) -> bool:
    """Yarn does not echo a script's name, so any call of a test script may be the call of an unnamed `script`."""
    is_test_task = bool(command.invocation.task) and command.invocation.role is Role.TEST_WRAPPER
    return _is_task_call(command, script.task) if script.task else is_test_task


def _can_run_tests(command: ShellCommand, runner: str) -> bool:
    role = command.invocation.role
    return role is Role.TEST_WRAPPER or (role is Role.RUNNER and command.invocation.runner == runner)


def _is_task_call(command: ShellCommand, task: str) -> bool:
    return bool(task) and task == command.invocation.task


def _has_unverified_trace(step: Step, line: int) -> bool:
    """Return whether `sh -x` shows a check that ran after the failed run, with no sign that it passed."""
    end = next((event.line for event in step.get_events(PipelineStep, after=line)), step.end_line)
    summaries = step.get_events(RunSummary, after=line, before=end)
    if not summaries:
        return False
    traces = [event for event in step.get_events(EchoedCommand, summaries[0].line, end) if event.is_traced]
    if len(traces) > _MAX_ECHOED_SCRIPTS:
        raise ScriptLimitError
    commands = [command for event in traces for command in parse_script(event.script, {})]
    checks = [command for command in commands if command.invocation.name not in ("test", "grep")]
    return not _have_results(checks, summaries[1:], step.get_events(ToolResult, after=line, before=end))


def _have_results(commands: Sequence[ShellCommand], runs: Sequence[RunSummary], results: Sequence[ToolResult]) -> bool:
    """Return whether each of `commands` has a closing line of its own among `runs` and `results`."""
    available = Counter(run.runner for run in runs if run.runner not in _MULTI_SUMMARY_RUNNERS)
    available.update(result.name for result in results)
    required = Counter(c.invocation.runner if c.invocation.role is Role.RUNNER else c.invocation.name for c in commands)
    return required <= available


class _ScriptRun:
    """One execution of a script, in which a test failed."""

    def __init__(
        self, step: Step, start_line: int, commands: list[ShellCommand], failure: Failure, tasks: list[str]
    ) -> None:
        """`tasks` are the names of the make targets or the package script in which `failure` occurred."""
        self._step, self._commands, self._runner = step, commands, failure.runner
        runs = step.get_events(RunSummary, after=start_line)
        own_runs = [run for run in runs if run.runner == failure.runner]
        # Playwright's count precedes its failures, as does Mocha's.
        earlier_count = sum(run.line < (failure.line or 0) for run in own_runs)
        self._passed_run_count = max(0, earlier_count - (failure.runner in ("playwright", "mocha")))
        self._run_count = 1 if failure.runner in _MULTI_SUMMARY_RUNNERS else len(own_runs)
        failed_runs = own_runs[self._passed_run_count :][:1]
        self._other_runs = [run for run in runs if run not in failed_runs]
        self._line = max([failure.line or 0, *(run.line for run in failed_runs)])  # where the failed run ends
        self._start_line = start_line
        self._index = self._find_failed_command(tasks)

    def is_direct(self) -> bool:
        """Return whether the script itself started a runner whose output shows all that it skipped."""
        if self._index is None or self._runner not in _SELF_REPORTING_RUNNERS:
            return False
        roles = [command.invocation.role for command in self._commands[: self._index + 1]]
        return roles[-1] is Role.RUNNER and all(role in (Role.RUNNER, Role.CHECK) for role in roles)

    def is_complete(self) -> bool:
        """Return whether every other check of the script is known to have run and to have shown its result."""
        if self._index is None:
            return True
        failed = self._commands[self._index]
        if self._is_fail_fast(failed) or self._has_skipped_iterations(failed):
            return False
        earlier, later = (
            [command for command in commands if not command.context.is_alternative_to(failed.context)]
            for commands in (self._commands[: self._index], self._commands[self._index + 1 :])
        )
        recorded = [command for command in earlier if command.context.on_failure is OnFailure.RECORD]
        required = [command for command in later if command.context.on_failure is not OnFailure.IGNORE]
        if failed.context.on_failure is not OnFailure.EXIT and any(_can_run_tests(c, self._runner) for c in required):
            # A retry, as in `pytest || pytest --last-failed`, prints a summary that no later command may claim.
            following = self._commands[self._index + 1 :]
            required += [c for c in following if c not in later and _can_run_tests(c, self._runner)]
        earlier_runs = [run for run in self._other_runs if run.line < self._line]
        later_runs = self._other_runs[len(earlier_runs) :]
        return _have_results(
            recorded, earlier_runs, self._step.get_events(ToolResult, self._start_line, self._line)
        ) and _have_results(required, later_runs, self._step.get_events(ToolResult, after=self._line))

    def _find_failed_command(self, tasks: list[str]) -> int | None:
        """Return the index of the first command that can have run the failed test and is not known to have passed."""
        invocations = [command.invocation for command in self._commands]
        for task in reversed(tasks):  # The outermost make reports last.
            if indexes := [index for index, command in enumerate(self._commands) if _is_task_call(command, task)]:
                return indexes[0]
        candidates = [index for index, command in enumerate(self._commands) if _can_run_tests(command, self._runner)]
        passed_count = 0 if self._runner in _MULTI_SUMMARY_RUNNERS else self._passed_run_count
        while len(candidates) > 1 and invocations[candidates[0]].role is Role.RUNNER:
            iteration_count = self._commands[candidates[0]].context.iteration_count
            if iteration_count is None or passed_count < iteration_count:
                break
            passed_count -= iteration_count
            del candidates[0]
        candidates = candidates or [i for i, invocation in enumerate(invocations) if invocation.role is not Role.CHECK]
        return next(iter(candidates or range(len(invocations))), None)

    def _has_skipped_iterations(self, failed: ShellCommand) -> bool:
        count = failed.context.iteration_count
        if count == 1 or failed.context.on_failure is not OnFailure.EXIT:
            return False
        return count is None or failed.invocation.role is not Role.RUNNER or self._run_count < count

    def _is_fail_fast(self, failed: ShellCommand) -> bool:
        environment = self._step.start.environment
        options = [f"{name}={value}" for name, value in environment.items() if OPTION_VARIABLE.fullmatch(name)]
        text = "\n".join([*options, failed.text])
        if _get_runner_fail_fast_pattern().search(text) or (
            self._runner == "pytest" and _PYTEST_FAIL_FAST.search(text)
        ):
            return True
        is_reported = self._runner in _SELF_REPORTING_RUNNERS and failed.invocation.name not in ("tox", "nox")
        return bool(not is_reported and _FAIL_FAST_OPTION.search(text)) or bool(re.search(r"\bnox .*-x\b", failed.text))


@cache
def _get_runner_fail_fast_pattern() -> re.Pattern[str]:
    """Return the union of the runners' `fail_fast` patterns, which the log scan applies only to single lines."""
    members = [member for module in import_submodules("bot.parsing.runners") for member in vars(module).values()]
    patterns = {getattr(member, "fail_fast_pattern", "") for member in members if isinstance(member, type)} - {""}
    pattern: re.Pattern[str] = re2.compile("|".join(sorted(patterns)))
    return pattern
