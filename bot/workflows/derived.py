"""Recognizing steps that only repeat or upload another result.

Each predicate takes step names as GitHub's API reports them, and is true only if it holds for every step that can
have that name. A wrong True could pass a real failure, so anything unrecognized is False.
"""

import glob
import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from bot.parsing.shell.parser import OnFailure, ScriptLimitError, ShellCommand, parse_script
from bot.workflows.conditions import build_needs_context
from bot.workflows.expressions import PartialObject, evaluate_condition, list_references, split_template
from bot.workflows.model import Job, Step
from bot.workflows.names import list_step_matches
from bot.workflows.scripts import PureScript, find_pure_script, is_shell_step, list_commands, mask_expressions

_REPORT_ACTIONS = re.compile(
    r"(?:dorny/test-reporter|phoenix-actions/test-reporting|mikepenz/action-junit-report|test-summary/action"
    r"|enricomi/publish-unit-test-result-action|scacap/action-surefire-report|pmeier/pytest-results-action"
    r"|ctrf-io/github-test-reporter)(?:/.*)?"
)
_UPLOAD_ACTIONS = re.compile(
    r"codecov/(?:codecov|test-results)-action|coverallsapp/github-action|codacy/codacy-coverage-reporter-action"
    r"|shogo82148/actions-goveralls|qltysh/qlty-action/coverage|datadog/junit-upload-github-action"
)
_RESULT_ARTIFACT = re.compile(r"(?i)cov(?:erage|\b)|junit|result|report|\blogs?\b|screenshot|trace")
_UPLOAD_COMMAND = re.compile(r"\b(?:codecov(?:cli)?|coveralls|goveralls|cc-test-reporter)\b")
_NON_UPLOAD_PROGRAMS = frozenset({"exit", "false", "return", "git", "gh", "jq", "awk", "source", "."})
_MESSAGE_REFERENCE = re.compile(r"github\.(?:server_url|repository|run_id|workflow)")
_NEEDS_RESULT = re.compile(r"needs(?:\.[\w*-]+(?:\.result)?)?")
_STEP_STATUS = frozendict({"success()": True, "failure()": False, "cancelled()": False})


def is_aggregate_step(job: Job, step_name: str) -> bool:
    """Return whether a failure of the step `step_name` only repeats the results of the jobs that `job` needs."""
    return bool(job.needs) and _holds_for_steps(job, step_name, lambda step: _repeats_needs(job, step))


def is_republishing_step(job: Job, step_name: str, test_step_name: str) -> bool:
    """Return whether a failure of the step `step_name` only repeats that of the earlier step `test_step_name`."""
    return _holds_for_steps(
        job,
        step_name,
        lambda step: _holds_for_steps(job, test_step_name, lambda test_step: _repeats_step(job, step, test_step)),
    )


def is_upload_step(step: Step) -> bool:
    """Return whether `step` only uploads coverage or results, so that skipping it skips no check."""
    if step.action == "actions/upload-artifact":
        return bool(_RESULT_ARTIFACT.search(f"{step.inputs.get('name', '')} {step.inputs.get('path', '')}"))
    if step.action:
        return bool(_UPLOAD_ACTIONS.fullmatch(step.action) or _REPORT_ACTIONS.fullmatch(step.action))
    if _parse_checks(step) != []:
        return False
    commands = [words for words in list_commands(step.script) if words[0] not in ("echo", "printf")]
    has_upload = any(_UPLOAD_COMMAND.search(" ".join(words)) for words in commands if "install" not in words)
    return has_upload and not any(words[0] in _NON_UPLOAD_PROGRAMS for words in commands)


def is_optional_step(job: Job, step_name: str) -> bool:
    """Return whether skipping the step `step_name` skips no check of its own."""
    return _holds_for_steps(job, step_name, lambda step: _is_optional(job, step))


def has_own_work(job: Job) -> bool:
    """Return whether `job` may do more than report the results of the jobs that it needs."""
    return not job.steps or not all(_is_optional(job, step) for step in job.steps)


def list_title_patterns(job: Job, step_name: str) -> list[str]:
    """Return an `fnmatch` pattern for the lower-case log header of each step `step_name` that no other step matches."""
    steps = list_step_matches(job, step_name)
    other_patterns = [_build_title_pattern(step) for step in job.steps if step not in steps]
    return [
        pattern
        for pattern in map(_build_title_pattern, steps)
        if not any(
            fnmatchcase(other, pattern) or fnmatchcase(pattern, other) or other == pattern for other in other_patterns
        )
    ]


def _build_title_pattern(step: Step) -> str:
    if step.action:
        return f"run {glob.escape(step.action)}@*"
    first_line = step.script.strip().partition("\n")[0].strip().lower()
    return "run " + "*".join(map(glob.escape, split_template(first_line)[::2]))


def _is_optional(job: Job, step: Step) -> bool:
    if is_upload_step(step) or step.action == "actions/cache/save" or (job.needs and _repeats_needs(job, step)):
        return True
    script = find_pure_script(step) if is_shell_step(step) else None
    if script is None or script.has_condition:
        return False
    return all(words[0] in ("echo", "printf") or words == ["exit", "0"] for words in list_commands(step.script))


def _holds_for_steps(job: Job, step_name: str, predicate: Callable[[Step], bool]) -> bool:
    steps = list_step_matches(job, step_name)
    return bool(steps) and all(map(predicate, steps))


def _repeats_needs(job: Job, step: Step) -> bool:
    if step.action == "re-actors/alls-green":
        return _list_template_references(step.inputs.get("jobs", "")) == ["needs"]
    if (script := find_pure_script(step)) is None:
        return False
    context = build_needs_context(job, dict.fromkeys(job.needs, True), "success")
    return (
        evaluate_condition(job.condition, PartialObject(context)) is False
        or evaluate_condition(step.condition, PartialObject(context | dict(_STEP_STATUS))) is False
        or _depends_only_on(script, step, _NEEDS_RESULT)
    )


def _repeats_step(job: Job, step: Step, test_step: Step) -> bool:
    earlier_steps = job.steps[: job.steps.index(step)]
    if test_step not in earlier_steps:
        return False
    if _REPORT_ACTIONS.fullmatch(step.action):  # It could also report a failure that another step suppressed.
        return not any(_can_suppress_failure(other) for other in earlier_steps if other is not test_step)
    steps = PartialObject({test_step.id: PartialObject(outcome="success", conclusion="success")})
    runs_only_on_failure = evaluate_condition(step.condition, PartialObject(_STEP_STATUS, steps=steps)) is False
    if (script := find_pure_script(step)) is None:
        return runs_only_on_failure and _is_test_rerun_step(step)
    outcome = re.compile(rf"steps\.{re.escape(test_step.id)}\.(?:outcome|conclusion)")
    return runs_only_on_failure or _depends_only_on(script, step, outcome)


def _depends_only_on(script: PureScript, step: Step, result_reference: re.Pattern[str]) -> bool:
    """Return whether `script` branches on references that match `result_reference`, and has no other input."""
    # An earlier step can set a variable, or replace a constant one, through GITHUB_ENV.
    if not script.has_condition or not all("${{" in step.environment.get(name, "") for name in script.variables):
        return False
    texts = [script.text, *(step.environment[name] for name in script.variables)]
    references = [path for text in texts for path in _list_template_references(text)]
    references = [path for path in references if not _MESSAGE_REFERENCE.fullmatch(path)]
    # `toJSON(needs)` also holds the outputs of the jobs, which can report a problem in a job that passed.
    reads_results = all(path.count(".") == 2 for path in references) or re.search(
        r"result|success|failure", script.text
    )
    if not reads_results or re.search(r"(?i)outputs|hashFiles", " ".join(texts)):
        return False
    return bool(references) and all(map(result_reference.fullmatch, references))


def _list_template_references(template: str) -> list[str]:
    return [path for expression in split_template(template)[1::2] for path in list_references(expression)]


def _parse_checks(step: Step) -> list[ShellCommand] | None:
    """Return the commands of `step` that check something, or None if it is not a shell script within the limits."""
    try:
        return parse_script(mask_expressions(step.script), {}) if is_shell_step(step) else None
    except ScriptLimitError:
        return None


def _can_suppress_failure(step: Step) -> bool:
    if step.continues_on_error:
        return not is_upload_step(step)
    return any(command.context.on_failure is not OnFailure.EXIT for command in _parse_checks(step) or ())


def _is_test_rerun_step(step: Step) -> bool:
    commands = _parse_checks(step) or []
    return bool(commands) and all(
        command.invocation.runner == "pytest" and {"--lf", "--last-failed"} & set(command.text.split())
        for command in commands
    )
