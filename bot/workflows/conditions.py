"""Predicting which jobs a re-run executes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from bot.workflows.expressions import (
    UNKNOWN,
    PartialObject,
    compute_conjunction,
    compute_disjunction,
    evaluate_condition,
    evaluate_template,
)
from bot.workflows.model import Job, Step, Workflow


@dataclass(frozen=True, slots=True)
class Event:
    """The trigger of a run. None means unknown."""

    name: str
    repository: str  # OWNER/NAME
    ref: str | None = None  # `github.ref`: refs/heads/main, refs/tags/v1 or refs/pull/7/merge
    is_fork: bool | None = None  # whether the pull request's head is in another repository
    base_branch: str | None = None
    head_branch: str | None = None

    @property
    def is_pull_request(self) -> bool:
        return self.name.startswith("pull_request")


def evaluate_job_conditions(
    workflow: Workflow, event: Event, skipped_ids: Collection[str] = ()
) -> dict[str, bool | None]:
    """Return, by job id, whether each job can run for `event`, with its needs passing or failing. None is unknown.

    The jobs in `skipped_ids` are known not to run.
    """
    github = _build_github_context(event)
    truths: dict[str, bool | None] = {}

    def evaluate_job(job: Job) -> bool | None:
        if job.id in skipped_ids:
            return False
        context = PartialObject(github=github, inputs=_evaluate_inputs(job.caller, github))
        truth = compute_disjunction(
            evaluate_condition(job.condition, PartialObject(context | build_needs_context(job, truths, result)))
            for result in ("success", "failure")
        )
        return compute_conjunction([truth, evaluate_job(job.caller) if job.caller else True])

    for job in workflow.jobs.values():
        truths[job.id] = evaluate_job(job)
    return truths


def list_rerun_dependents(
    workflow: Workflow, event: Event, failed_ids: Collection[str], skipped_ids: Collection[str] = ()
) -> list[Job]:
    """Return the dependents of `failed_ids` that count for `retry.never`.

    A dependent does not count if its condition is false for `event`, or if it is in `skipped_ids` of a pull request's
    run and its condition is unknown. A skipped caller stands for all of its called jobs.
    """
    dependents = workflow.list_dependents(failed_ids)
    truths = evaluate_job_conditions(workflow, event, set(skipped_ids) - {job.id for job in dependents})

    def is_skipped(job: Job | None) -> bool:
        return job is not None and (job.id in skipped_ids or is_skipped(job.caller))

    return [
        job
        for job in dependents
        if truths[job.id] or (truths[job.id] is None and not (event.is_pull_request and is_skipped(job)))
    ]


def evaluate_step_condition(step: Step, event: Event, matrix: Mapping[str, Any]) -> bool | None:
    """Return whether `step` runs for `event` and the known `matrix` values if no step has failed. None is unknown."""
    status = {"success()": True, "failure()": False, "cancelled()": False}
    context = PartialObject(status, github=_build_github_context(event), matrix=PartialObject(matrix))
    return evaluate_condition(step.condition, context)


def build_needs_context(job: Job, truths: Mapping[str, bool | None], result: str) -> dict[str, Any]:
    """Return `needs` and the status functions of `job`, if each need that runs according to `truths` has `result`."""
    results = {True: result, False: "skipped", None: UNKNOWN}
    need_truths = [truths[need] for need in job.needs]
    return {
        "needs": {need.rpartition("/")[2]: PartialObject(result=results[truths[need]]) for need in job.needs},
        "success()": compute_conjunction(need_truths) if result == "success" else not job.needs,
        "failure()": result == "failure" and compute_disjunction(need_truths),
        "cancelled()": False,
    }


def _evaluate_inputs(caller: Job | None, github: PartialObject) -> PartialObject:
    if caller is None:
        return PartialObject()
    context = PartialObject(github=github, inputs=_evaluate_inputs(caller.caller, github))
    return PartialObject(evaluate_template(caller.inputs, context))


def _build_github_context(event: Event) -> PartialObject:
    payload = PartialObject(repository=PartialObject(full_name=event.repository))
    github = PartialObject(event_name=event.name, event=payload, repository=event.repository)
    github["repository_owner"] = event.repository.partition("/")[0]
    if event.ref:
        github["ref"], github["ref_name"] = event.ref, event.ref.split("/", 2)[-1]
        github["ref_type"] = "tag" if event.ref.startswith("refs/tags/") else "branch"
    if event.name == "push":
        payload["ref"] = event.ref or UNKNOWN
    if event.name in ("push", "merge_group", "schedule", "workflow_dispatch"):
        github["base_ref"] = github["head_ref"] = ""
        payload["pull_request"] = None
    elif event.name in ("pull_request", "pull_request_target"):
        github["base_ref"], github["head_ref"] = event.base_branch or UNKNOWN, event.head_branch or UNKNOWN
        head_repository = PartialObject()
        if event.is_fork is not None:  # Conditions compare the head's name with `github.repository`.
            head_repository["full_name"] = "(fork)" if event.is_fork else event.repository
            head_repository["fork"] = event.is_fork
        payload["ref"] = None
        payload["pull_request"] = PartialObject(
            base=PartialObject(ref=github["base_ref"], repo=payload["repository"]),
            head=PartialObject(ref=github["head_ref"], repo=head_repository),
        )
    return github
