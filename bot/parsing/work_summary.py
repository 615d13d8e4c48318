"""Building the work summary of a log from its timeline."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from bot.domain.work import MAX_WORK_ITEMS, MAX_WORK_STEPS, StepWork, WorkItem, WorkKind
from bot.parsing.redaction import redact_secrets
from bot.parsing.shell.parser import OnFailure, ScriptLimitError, parse_script
from bot.parsing.timeline import (
    EchoedCommand,
    Event,
    PackageScript,
    PipelineStep,
    RunSummary,
    Step,
    TaskStart,
    Timeline,
    ToolResult,
)

_MAX_NAME_LENGTH = 100
_MAX_PARSED_STEPS = 200
_MAX_PARSED_COMMANDS = 2000  # per step


def summarize_work(timeline: Timeline, failure_lines: Sequence[int]) -> tuple[StepWork, ...]:
    """Return the work of each step that has any. A step that contains one of `failure_lines` counts as failed."""
    summaries, sorted_lines = [], sorted(failure_lines)
    for index, step in enumerate(timeline.split_steps()):
        has_failed = bisect_left(sorted_lines, step.start.line) < bisect_left(sorted_lines, step.end_line)
        script = step.start.script if index <= _MAX_PARSED_STEPS else ""
        work = StepWork(_get_command_names(script, step.start.environment), _summarize_events(step.events), has_failed)
        if work != StepWork():
            summaries.append(work)
        if not step.start.line:
            summaries += _summarize_gated_commands(step)
    if len(summaries) > MAX_WORK_STEPS:
        summaries.sort(key=lambda step: (not step.failed, all(i.kind is not WorkKind.TEST_RUN for i in step.items)))
    return tuple(summaries[:MAX_WORK_STEPS])


def _summarize_gated_commands(step: Step) -> Iterator[StepWork]:
    """Yield the work of each `flakebot gate` in a Jenkins log, which the gate compares with its own output."""
    gates = [event for event in step.get_events(EchoedCommand) if event.is_traced and "flakebot gate" in event.script]
    for gate in gates[:MAX_WORK_STEPS]:
        end = next((event.line for event in step.get_events(PipelineStep, after=gate.line)), step.end_line)
        yield StepWork(_get_command_names(gate.script, {}), _summarize_events(step.get_events(Event, gate.line, end)))


def _summarize_events(events: Sequence[Event]) -> tuple[WorkItem, ...]:
    """Return one item for each kind and name. Those beyond MAX_WORK_ITEMS share one item, so their number counts."""
    items: dict[tuple[WorkKind, str], WorkItem] = {}
    for item in _get_items(events):
        if (item.kind, item.name) not in items and item.kind is not WorkKind.TEST_RUN and len(items) >= MAX_WORK_ITEMS:
            item = WorkItem(WorkKind.TASK, "other tasks")
        if previous := items.get((item.kind, item.name)):
            test_count = (previous.test_count or 0) + (item.test_count or 0) or None
            item = replace(item, run_count=previous.run_count + 1, test_count=test_count)
        items[item.kind, item.name] = item
    return tuple(replace(item, name=redact_secrets(item.name)[:_MAX_NAME_LENGTH]) for item in items.values())


def _get_items(events: Sequence[Event]) -> Iterator[WorkItem]:
    scripts = dict.fromkeys(event.script for event in events if isinstance(event, PackageScript | EchoedCommand))
    names_by_script = {script: _get_echoed_command_names(script) for script in islice(scripts, _MAX_PARSED_COMMANDS)}
    for event in events:
        match event:
            case RunSummary():
                yield WorkItem(WorkKind.TEST_RUN, event.runner, test_count=event.test_count)
            case ToolResult():
                yield WorkItem(WorkKind.COMMAND, f"result of {event.name}")
            case TaskStart():
                yield WorkItem(WorkKind.TASK, event.name)
            case PackageScript() | EchoedCommand() if event.script not in names_by_script:
                yield WorkItem(WorkKind.TASK, "other tasks")
            case PackageScript() if event.task:
                if names_by_script[event.script]:
                    yield WorkItem(WorkKind.TASK, f"{event.package} {event.task}".strip())
            case PackageScript() | EchoedCommand():
                yield from (WorkItem(WorkKind.COMMAND, name) for name in names_by_script[event.script])


@lru_cache(maxsize=512)  # Every run of a job echoes the same commands.
def _get_echoed_command_names(script: str) -> tuple[str, ...]:
    return _get_command_names(script, {})


def _get_command_names(script: str, environment: Mapping[str, str]) -> tuple[str, ...]:
    """Return the distinct names of the checking commands in `script`."""
    try:
        commands = parse_script(script, environment) if script else []
    except ScriptLimitError:
        return ("script",)
    names = (command.invocation.name for command in commands if command.context.on_failure is not OnFailure.IGNORE)
    return tuple(map(redact_secrets, dict.fromkeys(names)))[:MAX_WORK_ITEMS]
