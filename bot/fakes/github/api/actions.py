"""Actions runs, jobs, logs, artifacts and re-runs."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.fakes.github.api.context import (
    build_paginated_response,
    get_caller,
    get_current_repository,
    matches_query_filter,
    parse_time,
    redirect_to_storage,
)
from bot.fakes.github.artifacts import RETENTION_PERIOD, Artifact
from bot.fakes.github.jobs import Attempt, Job
from bot.fakes.github.protocol import ApiError, get_current_time, require_found
from bot.fakes.github.runs import Run

actions_routes = Blueprint("actions", __name__, url_prefix="/actions")

RUN_FILTERS: dict[str, Callable[[Run], list[str | None]]] = {
    "actor": lambda run: [run.commit.author],
    "branch": lambda run: [run.commit.branch],
    "check_suite_id": lambda run: [str(run.suite_id)],
    "event": lambda run: [run.event],
    "head_sha": lambda run: [run.commit.sha],
    "status": lambda run: [run.latest_attempt.status, run.latest_attempt.conclusion],
}
MAX_FILTERED_RUNS = 1000


@actions_routes.before_request
def require_write_permission() -> None:
    if (
        request.method != "GET"
        and not get_caller().installation
        and not get_current_repository().can_write(get_caller().login)
    ):
        raise ApiError(403, "Must have admin rights to Repository.")


@actions_routes.get("/runs")
def list_runs() -> ResponseReturnValue:
    runs = _list_candidate_runs()[::-1]
    filters = [(name, value) for name, value in request.args.items() if name in (*RUN_FILTERS, "created")]
    for name, expected in filters:
        runs = [run for run in runs if _matches_run_filter(run, name, expected)]
    listed_runs = runs[:MAX_FILTERED_RUNS] if filters else runs
    return build_paginated_response(
        listed_runs, lambda run: run.latest_attempt.as_json(), "workflow_runs", total_count=len(runs)
    )


@actions_routes.get("/runs/<int:run_id>")
def get_run(run_id: int) -> ResponseReturnValue:
    return _get_run(run_id).latest_attempt.as_json()


@actions_routes.get("/runs/<int:run_id>/attempts/<int:number>")
def get_attempt(run_id: int, number: int) -> ResponseReturnValue:
    return _get_attempt(run_id, number).as_json()


@actions_routes.get("/runs/<int:run_id>/attempts/<int:number>/jobs")
def list_attempt_jobs(run_id: int, number: int) -> ResponseReturnValue:
    return build_paginated_response(list(_get_attempt(run_id, number).jobs.values()), Job.as_json, "jobs")


@actions_routes.get("/runs/<int:run_id>/attempts/<int:number>/logs")
def download_attempt_logs(run_id: int, number: int) -> ResponseReturnValue:
    attempt = _get_attempt(run_id, number)
    if not attempt.conclusion:
        raise ApiError(404, "Not Found")
    if get_current_time() > attempt.started_at + RETENTION_PERIOD:
        raise ApiError(410, "Gone")
    return redirect_to_storage(attempt.build_log_archive(), "application/zip")


@actions_routes.get("/runs/<int:run_id>/jobs")
def list_jobs(run_id: int) -> ResponseReturnValue:
    attempts = _get_run(run_id).attempts if request.args.get("filter") == "all" else [_get_run(run_id).latest_attempt]
    return build_paginated_response([job for attempt in attempts for job in attempt.jobs.values()], Job.as_json, "jobs")


@actions_routes.get("/runs/<int:run_id>/artifacts")
def list_artifacts(run_id: int) -> ResponseReturnValue:
    artifacts = [artifact for artifact in _get_run(run_id).artifacts if matches_query_filter("name", artifact.name)]
    return build_paginated_response(artifacts, Artifact.as_json, "artifacts")


@actions_routes.post("/runs/<int:run_id>/rerun")
def rerun_workflow(run_id: int) -> ResponseReturnValue:
    _get_run(run_id).rerun_all_jobs(get_caller().login)
    return {}, 201


@actions_routes.post("/runs/<int:run_id>/rerun-failed-jobs")
def rerun_failed_jobs(run_id: int) -> ResponseReturnValue:
    _get_run(run_id).rerun_failed_jobs(get_caller().login)
    return {}, 201


@actions_routes.get("/jobs/<int:job_id>")
def get_job(job_id: int) -> ResponseReturnValue:
    return require_found(get_current_repository().jobs.get(job_id)).as_json()


@actions_routes.get("/jobs/<int:job_id>/logs")
def download_log(job_id: int) -> ResponseReturnValue:
    job = require_found(get_current_repository().jobs.get(job_id))
    if job.is_log_expired:
        raise ApiError(410, "Gone")
    return redirect_to_storage(job.log, "text/plain")


@actions_routes.post("/jobs/<int:job_id>/rerun")
def rerun_job(job_id: int) -> ResponseReturnValue:
    job = require_found(get_current_repository().jobs.get(job_id))
    run = _get_run(job.run.id)
    if job.attempt is not run.latest_attempt:
        raise ApiError(403, "Only jobs from the current attempt can be re-run")
    run.rerun_job(next(name for name, other in run.jobs.items() if other is job), get_caller().login)
    return {}, 201


@actions_routes.get("/artifacts/<int:artifact_id>/zip")
def download_artifact(artifact_id: int) -> ResponseReturnValue:
    artifact = require_found(get_current_repository().artifacts.get(artifact_id))
    if artifact.is_expired:
        raise ApiError(410, "Artifact has expired")
    return redirect_to_storage(artifact.content, "application/octet-stream")


def _get_run(run_id: int) -> Run:
    return require_found(get_current_repository().runs.get(run_id))


def _get_attempt(run_id: int, number: int) -> Attempt:
    return require_found(next((attempt for attempt in _get_run(run_id).attempts if attempt.number == number), None))


def _list_candidate_runs() -> list[Run]:
    if "head_sha" not in request.args:
        return list(get_current_repository().runs.values())
    commit = get_current_repository().commits.get(request.args["head_sha"])
    return commit.runs if commit else []


def _matches_run_filter(run: Run, name: str, expected: str) -> bool:
    return _is_in_time_range(run.created_at, expected) if name == "created" else expected in RUN_FILTERS[name](run)


def _is_in_time_range(timestamp: datetime, time_range: str) -> bool:
    """Evaluate GitHub's range syntax: `A..B`, `>=A`, `<A` and so on, or `A`. A date covers its whole day."""
    if ".." in time_range:
        low, high = time_range.split("..")
        return (low == "*" or _is_in_time_range(timestamp, f">={low}")) and (
            high == "*" or _is_in_time_range(timestamp, f"<={high}")
        )
    text = re.sub("^[<>]=?", "", time_range)
    start = parse_time(text)
    end = start + (timedelta(seconds=1) if "T" in text else timedelta(days=1))
    result_by_operator = {
        ">=": timestamp >= start,
        ">": timestamp >= end,
        "<=": timestamp < end,
        "<": timestamp < start,
    }
    return result_by_operator.get(time_range.removesuffix(text), start <= timestamp < end)
