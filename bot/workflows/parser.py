"""Parsing a workflow file and the reusable workflows that it calls."""

from collections import ChainMap
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from bot.workflows.document import WorkflowError, load_document
from bot.workflows.expressions import format_value
from bot.workflows.model import Job, Step, Workflow
from bot.workflows.names import build_name_patterns

MAX_CALL_DEPTH = 10  # GitHub's limit
MAX_JOB_COUNT = 2000
MAX_STEP_COUNT = 50_000
_INPUT_DEFAULTS = frozendict({"boolean": False, "number": 0.0, "string": ""})


def parse_workflow(source: str | bytes, called_sources: Mapping[str, str | bytes] = frozendict()) -> Workflow:
    """Parse `source`, or raise WorkflowError.

    `called_sources` has the text of reusable workflows, by `./PATH` or `OWNER/REPOSITORY/PATH@REF`.
    The result's `missing_workflows` lists the keys that it lacked.
    """
    parser = _WorkflowParser(called_sources)
    parser.add_jobs(_require_mapping(load_document(source), "the workflow"), None, ())
    try:
        jobs = {job_id: parser.jobs[job_id] for job_id in TopologicalSorter(parser.dependencies).static_order()}
    except CycleError as error:
        raise WorkflowError(f"`needs` has a cycle: {', '.join(error.args[1])}") from None
    dependencies = {job_id: frozenset(needs) for job_id, needs in parser.dependencies.items()}
    return Workflow(jobs, dependencies, build_name_patterns(parser.jobs.values()), frozenset(parser.missing_workflows))


class _WorkflowParser:
    def __init__(self, called_sources: Mapping[str, str | bytes]) -> None:
        self._called_sources = called_sources
        self._documents: dict[str, dict[str, Any]] = {}
        self._step_count = 0
        self.jobs: dict[str, Job] = {}
        self.dependencies: dict[str, set[str]] = {}
        self.missing_workflows: set[str] = set()

    def add_jobs(self, document: dict[str, Any], caller: Job | None, call_stack: tuple[str, ...]) -> None:
        if not (definitions := _require_mapping(document.get("jobs"), "`jobs`")):
            raise WorkflowError(f"{call_stack[-1] if call_stack else 'the workflow'} has no `jobs`")
        if len(call_stack) >= MAX_CALL_DEPTH:
            raise WorkflowError(f"reusable workflows are recursive or nested deeper than {MAX_CALL_DEPTH} levels")
        prefix = f"{caller.id}/" if caller else ""
        job_ids = {prefix + key.lower() for key in definitions}
        inherited_needs = set(self.dependencies[caller.id]) if caller else set()
        environment = _parse_strings(document.get("env"))
        for key, value in definitions.items():
            definition = _require_mapping(value, f"job `{key}`")
            uses = _resolve_call(_get_text(definition, "uses"), call_stack)
            called_document = self._load_called_workflow(uses) if uses else None
            needs = definition.get("needs") or []
            strategy = definition.get("strategy")
            job = Job(
                id=prefix + key.lower(),
                name=_get_text(definition, "name").strip() or key,
                needs=tuple(prefix + str(need).lower() for need in (needs if isinstance(needs, list) else [needs])),
                condition=_get_text(definition, "if"),
                matrix=strategy.get("matrix") if isinstance(strategy, dict) else strategy,
                steps=_parse_steps(key, definition, environment, _get_default_shell(document)),
                uses=uses,
                inputs=_get_input_defaults(called_document) | _require_mapping(definition.get("with"), "`with`"),
                caller=caller,
            )
            if undefined_ids := set(job.needs) - job_ids:
                raise WorkflowError(f"job `{key}` needs the undefined job `{min(undefined_ids)}`")
            if job.id in self.jobs:
                raise WorkflowError(f"job `{key}` is defined twice")
            self.jobs[job.id], self.dependencies[job.id] = job, {*job.needs, *inherited_needs}
            self._step_count += len(job.steps)
            if len(self.jobs) > MAX_JOB_COUNT or self._step_count > MAX_STEP_COUNT:
                raise WorkflowError(f"the workflow has over {MAX_JOB_COUNT} jobs or {MAX_STEP_COUNT} steps")
            if called_document is not None:
                self.add_jobs(called_document, job, (*call_stack, uses))
        if caller:
            self.dependencies[caller.id] |= job_ids

    def _load_called_workflow(self, key: str) -> dict[str, Any] | None:
        if key not in self._called_sources:
            self.missing_workflows.add(key)
        elif key not in self._documents:
            try:
                self._documents[key] = _require_mapping(load_document(self._called_sources[key]), "the workflow")
            except WorkflowError as error:
                raise WorkflowError(f"{key}: {error}") from None
        return self._documents.get(key)


def _resolve_call(uses: str, call_stack: tuple[str, ...]) -> str:
    """Return the key of `uses`. A local path in a remote workflow refers to that workflow's repository."""
    if not (uses.startswith("./") and call_stack) or call_stack[-1].startswith("./"):
        return uses
    path, _, ref = call_stack[-1].partition("@")
    return f"{'/'.join(path.split('/')[:2])}/{uses[2:]}@{ref}"


def _parse_steps(key: str, job: dict[str, Any], environment: dict[str, str], shell: str) -> tuple[Step, ...]:
    if not isinstance(steps := job.get("steps") or [], list):
        raise WorkflowError(f"`steps` of job `{key}` must be a list")
    job_environment = ChainMap(_parse_strings(job.get("env")), environment)
    shell = _get_default_shell(job) or shell
    return tuple(_parse_step(_require_mapping(step, f"a step of `{key}`"), job_environment, shell) for step in steps)


def _parse_step(step: dict[str, Any], environment: ChainMap[str, str], shell: str) -> Step:
    uses, script = _get_text(step, "uses"), _get_text(step, "run")
    return Step(
        id=_get_text(step, "id").lower(),
        name=_get_text(step, "name").strip() or "Run " + (uses or script).strip().partition("\n")[0].strip(),
        condition=_get_text(step, "if"),
        action=uses.partition("@")[0].lower(),
        inputs=_parse_strings(step.get("with")),
        script=script,
        shell=_get_text(step, "shell") or shell,
        environment=environment.new_child(_parse_strings(step.get("env"))),
        continues_on_error=bool(step.get("continue-on-error")),
    )


def _get_input_defaults(document: dict[str, Any] | None) -> dict[str, Any]:
    return {
        name: definition.get("default", _INPUT_DEFAULTS.get(_get_text(definition, "type")))
        for name, definition in _get_nested_mapping(document, "on", "workflow_call", "inputs").items()
        if isinstance(definition, dict)
    }


def _get_default_shell(definition: dict[str, Any]) -> str:
    return _get_text(_get_nested_mapping(definition, "defaults", "run"), "shell")


def _get_nested_mapping(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _parse_strings(value: Any) -> dict[str, str]:
    return {key: _get_text(value, key) for key in _get_nested_mapping(value)}


def _get_text(definition: dict[str, Any], key: str) -> str:
    if (text := format_value(definition.get(key))) is None:
        raise WorkflowError(f"`{key}` must be a string")
    return text


def _require_mapping(value: Any, description: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise WorkflowError(f"{description} must be a mapping")
    return value or {}
