"""Mapping the job and step names of GitHub's API to their definitions.

The naming rules are those of MatrixBuilder and JobNameBuilder in actions/runner.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from bot.workflows.document import WorkflowError
from bot.workflows.expressions import (
    PartialObject,
    Unknown,
    evaluate_expression,
    evaluate_template,
    format_value,
    list_references,
    split_template,
)
from bot.workflows.matrix import Combination, MatrixExpander
from bot.workflows.model import Job, NameField, NamePart, NamePattern, Step, Workflow

MAX_PATTERN_COUNT = 20_000
UNKNOWN_NAME_PART = "${{ }}"
_MAX_NAME_LENGTH = 100  # GitHub cuts a longer name to 97 characters and an ellipsis.
_ELLIPSIS = "..."

type _Parts = tuple[NamePart, ...]


@dataclass(frozen=True, slots=True)
class JobMatch:
    job: Job
    matrix: Mapping[str, Any]  # the values that the name determines, including those of its callers' matrices
    fields: tuple[NameField, ...]


@lru_cache(maxsize=4096)
def list_job_matches(workflow: Workflow, job_name: str) -> list[JobMatch]:
    """Return the jobs that `job_name` fits best: one, unless several definitions produce that name."""
    best_score, matches = -1, dict[str, JobMatch]()
    for pattern in workflow.name_patterns:
        if (spans := _match_parts(pattern.parts, job_name)) is None:
            continue
        pairs = list(zip(pattern.parts, spans, strict=False))
        score = sum(end - start for part, (start, end) in pairs if part.text is not None)
        if score > best_score:
            best_score, matches = score, {}
        if score == best_score:
            values = {part.key: job_name[start:end] for part, (start, end) in pairs if part.key and part.text is None}
            values |= {key: value for key, value in pattern.matrix.items() if not isinstance(value, Unknown)}
            if previous := matches.get(pattern.job.id):
                values = {key: value for key, value in values.items() if previous.matrix.get(key) == value}
            fields = tuple(NameField(part.key, *span, part.is_counter) for part, span in pairs if part.key)
            matches[pattern.job.id] = JobMatch(pattern.job, values, fields)
    return list(matches.values())


def find_job(workflow: Workflow, job_name: str, step_name: str | None = None) -> JobMatch | None:
    """Return the only match for `job_name` that has a step `step_name`, if given; otherwise None."""
    matches = list_job_matches(workflow, job_name)
    matches = [match for match in matches if step_name is None or list_step_matches(match.job, step_name)]
    return matches[0] if len(matches) == 1 else None


def list_job_names(workflow: Workflow, unexpanded_name: str | None = None) -> list[str]:
    """Return the name of each job that `workflow` can run, or of those that the skipped `unexpanded_name` stands for.

    A part of a name that is only known at run time is `UNKNOWN_NAME_PART`.
    """
    unexpanded_jobs = {
        pattern.job
        for pattern in workflow.name_patterns
        if unexpanded_name and pattern.is_unexpanded and _match_parts(pattern.parts, unexpanded_name) is not None
    }

    def is_expansion(job: Job | None) -> bool:
        return job is not None and (job in unexpanded_jobs or is_expansion(job.caller))

    return [
        "".join(UNKNOWN_NAME_PART if part.text is None else part.text for part in pattern.parts).strip()
        for pattern in workflow.name_patterns
        if not pattern.is_unexpanded and (unexpanded_name is None or is_expansion(pattern.job))
    ]


def list_step_matches(job: Job, step_name: str) -> list[Step]:
    """Return every step of `job` that the API could report as `step_name`."""
    step_name = step_name.strip()
    return [step for step in job.steps if _match_parts(_render_name(step.name, PartialObject()), step_name) is not None]


def is_truncated(name: str) -> bool:
    return len(name) >= _MAX_NAME_LENGTH and name.endswith(_ELLIPSIS)


def build_name_patterns(jobs: Iterable[Job]) -> tuple[NamePattern, ...]:
    expander = MatrixExpander()
    jobs_by_caller: dict[Job | None, list[Job]] = {}
    for job in jobs:
        jobs_by_caller.setdefault(job.caller, []).append(job)

    def expand_jobs(caller: Job | None, prefix: _Parts, inputs: Any, values: dict[str, Any]) -> Iterator[NamePattern]:
        for job in jobs_by_caller[caller]:
            for skipped_name in _list_skipped_names(job):
                yield NamePattern(job, (*prefix, NamePart(skipped_name)), values, is_unexpanded=True)
            combinations = expander.expand_matrix(job.matrix, PartialObject(inputs=inputs))
            counter_keys = _find_counter_keys(combinations)
            for combination in combinations:
                context = PartialObject(inputs=inputs, matrix=combination.values)
                job_values = values | combination.values
                for name in _list_names(job, combination, context, counter_keys):
                    yield NamePattern(job, prefix + name, job_values, is_unexpanded=bool(job.uses))
                    called_prefix = (*prefix, *name, NamePart(" / "))
                    if job in jobs_by_caller:
                        yield from expand_jobs(job, called_prefix, evaluate_template(job.inputs, context), job_values)
                    elif job.uses:
                        yield NamePattern(job, (*called_prefix, NamePart(None)), job_values)

    patterns = []
    for pattern in expand_jobs(None, (), PartialObject(), {}):
        patterns.append(pattern)
        if len(patterns) > MAX_PATTERN_COUNT:
            raise WorkflowError(f"the matrices expand to over {MAX_PATTERN_COUNT} job names")
    return tuple(patterns)


def _list_skipped_names(job: Job) -> list[str]:
    """Return the names of `job` when it is skipped: GitHub then expands neither its matrix nor its name."""
    parts = split_template(job.name)
    if len(parts) == 3 and not parts[0] + parts[2]:
        return [job.name, parts[1].strip()]
    return [job.name] if job.matrix is not None or len(parts) > 1 else []


def _find_counter_keys(combinations: Sequence[Combination]) -> set[str]:
    texts_by_key: dict[str, set[str | None]] = {}
    for combination in combinations:
        for key, value in combination.values.items():
            texts_by_key.setdefault(key.lower(), set()).add(format_value(value))
    return {
        key
        for key, texts in texts_by_key.items()
        if len(texts) > 1 and any(texts == set(map(str, range(start, start + len(texts)))) for start in (0, 1))
    }


def _list_names(job: Job, combination: Combination, context: PartialObject, counter_keys: set[str]) -> list[_Parts]:
    name = _render_name(job.name, context, counter_keys)
    references = [path for expression in split_template(job.name)[1::2] for path in list_references(expression)]
    if any(path.startswith("matrix") for path in references):
        return [name]
    segments = [NamePart(None)]
    if combination.name_values is not None:
        segments = [
            NamePart(text, key, key.lower() in counter_keys)
            for key, text in _flatten_values("", combination.name_values)
            if text != ""
        ]
    if not segments:
        return [name]
    separated = [part for segment in segments for part in (NamePart(", "), segment)][1:]
    suffixed_name = _truncate_name((*name, NamePart(" ("), *separated, NamePart(")")))
    return [suffixed_name, name] if references else [suffixed_name]


def _flatten_values(key: str, value: Any) -> Iterator[tuple[str, str | None]]:
    if isinstance(value, dict | list):
        for item_key, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _flatten_values(item_key, item)
    else:
        yield key, format_value(value)


def _render_name(template: str, context: PartialObject, counter_keys: Iterable[str] = ()) -> _Parts:
    parts = []
    for index, text in enumerate(split_template(template)):
        if index % 2:
            paths = [path for path in list_references(text) if path.startswith(("matrix.", "inputs.", "strategy."))]
            key = paths[0].rpartition(".")[2] if len(set(paths)) == 1 else ""
            parts.append(NamePart(format_value(evaluate_expression(text, context)), key, key in counter_keys))
        elif text:
            parts.append(NamePart(text))
    return tuple(parts)


def _truncate_name(parts: _Parts) -> _Parts:
    text = "".join(part.text or "" for part in parts)
    if len(text) <= _MAX_NAME_LENGTH or any(part.text is None for part in parts):
        return parts
    truncated_parts, remaining_length = [], _MAX_NAME_LENGTH - len(_ELLIPSIS)
    for part in parts:
        if part_text := (part.text or "")[:remaining_length]:
            truncated_parts.append(NamePart(part_text, part.key, part.is_counter))
            remaining_length -= len(part_text)
    return (*truncated_parts, NamePart(_ELLIPSIS))


def _match_parts(parts: _Parts, name: str) -> list[tuple[int, int]] | None:
    """Return the span of each part in `name`, or None on a mismatch. A truncated `name` may have fewer spans."""
    if (spans := _match_text(parts, name, is_prefix=False)) is not None:
        return spans
    if is_truncated(name):
        return _match_text(parts, name.removesuffix(_ELLIPSIS), is_prefix=True)
    text = "".join(part.text or "" for part in parts)  # An empty value at either end leaves white space.
    is_padded = text != name and text.strip() == name and all(part.text is not None for part in parts)
    return [] if is_padded else None


def _match_text(parts: _Parts, name: str, *, is_prefix: bool) -> list[tuple[int, int]] | None:
    """Match as a glob does, without backtracking: an unknown part ends where the following literal text starts."""
    spans, start = list[tuple[int, int]](), 0
    for index, part in enumerate(parts):
        if part.text is None:
            next_index = next((i for i in range(index + 1, len(parts)) if parts[i].text is None), len(parts))
            literal = "".join(following.text or "" for following in parts[index + 1 : next_index])
            is_last = next_index == len(parts) and not is_prefix
            end = len(name) - len(literal) if is_last else name.find(literal, start)
            if is_prefix and (end < 0 or not literal):
                return [*spans, (start, len(name))]
            if end < start:
                return None
        elif is_prefix and part.text.startswith(name[start:]):
            return [*spans, (start, len(name))]
        elif name.startswith(part.text, start):
            end = start + len(part.text)
        else:
            return None
        spans.append((start, end))
        start = end
    return spans if start == len(name) else None
