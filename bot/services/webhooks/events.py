"""Filters and stores webhook deliveries, and dispatches each to the handler of its event."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from bot import clock
from bot.ci.actions import ActionsProvider, build_job_info, build_run_info, has_stale_steps
from bot.db.engine import Session
from bot.domain.ci import ACTIONS_PROVIDER_NAME
from bot.domain.text import sanitize_json
from bot.github import payloads
from bot.github.checks import CHECK_RUN_NAME
from bot.github.contents import CODEOWNERS_PATHS
from bot.github.errors import GitHubNotFoundError
from bot.github.payloads import WebhookBody
from bot.services.commands.handlers import enqueue_comment_commands, handle_retry_button, list_comment_commands
from bot.services.context import RepositoryContext
from bot.services.flake_owners import invalidate_flake_owners
from bot.services.ingestion.builds.sync import (
    handle_external_check_event,
    handle_status_event,
    is_relevant_check,
    is_relevant_status,
)
from bot.services.ingestion.jobs import store_jobs
from bot.services.ingestion.runs import find_run, upsert_run
from bot.services.issues.sync import handle_issue_event, is_relevant_issue_event
from bot.services.pull_requests import sync_pull_request
from bot.services.repositories.installations import ensure_repository
from bot.services.runtime import Runtime
from bot.tasks.queue import enqueue_global_task, insert_task
from bot.tasks.types import Priority, TaskType
from config.repository.settings import SETTINGS_PATH

INSTALLATION_EVENTS = ("installation", "installation_repositories", "repository")


@dataclass(frozen=True)
class EventHandler:
    relevance: tuple[str, ...] | Callable[[WebhookBody], bool]  # The relevant actions, or a test of the payload.
    handle: Callable[[RepositoryContext, WebhookBody], None]
    priority: Priority = Priority.LIVE

    def is_relevant(self, body: WebhookBody) -> bool:
        return self.relevance(body) if callable(self.relevance) else body.get("action") in self.relevance


@dataclass(frozen=True)
class Delivery:
    event: str
    body: WebhookBody


def store_delivery(session: Session, delivery_id: str, event: str, text: str) -> bool:
    """Store a relevant delivery as a task, and return whether it is relevant. A duplicate has no effect."""
    body = json.loads(sanitize_json(text))
    if "installation" not in body:
        return False
    if event in INSTALLATION_EVENTS:
        enqueue_global_task(session, TaskType.INSTALLATION, body["installation"]["id"])
        return True
    if event not in EVENT_HANDLERS or not EVENT_HANDLERS[event].is_relevant(body):
        return False
    insert_task(
        session,
        is_unique=True,
        task_type=TaskType.DELIVERY,
        task_key=delivery_id,
        payload=f"{event}\n{text}",
        installation_id=body["installation"]["id"],
        repository_id=body["repository"]["id"],
        priority=EVENT_HANDLERS[event].priority,
        due_at=clock.now(),
    )
    return True


def is_delivery_needed(event: str, action: str, fetch_body: Callable[[], WebhookBody | None]) -> bool:
    """Return whether `store_delivery` may store a delivery. `fetch_body` is called only if `action` does not decide."""
    if not (handler := EVENT_HANDLERS.get(event)):
        return event in INSTALLATION_EVENTS
    body = fetch_body() if callable(handler.relevance) else {"action": action}
    try:
        return body is None or handler.is_relevant(body)
    except ValueError, KeyError, TypeError:  # The web process reports a malformed payload.
        return True


def parse_delivery(payload: str) -> Delivery:
    """Parse the task payload that `store_delivery` stores."""
    event, _, text = payload.partition("\n")
    return Delivery(event, json.loads(sanitize_json(text)))


def sync_delivery_repository(runtime: Runtime, session: Session, delivery: Delivery) -> None:
    repository = payloads.Repository.model_validate(delivery.body["repository"])
    ensure_repository(runtime, session, delivery.body["installation"]["id"], repository)


def handle_delivery(context: RepositoryContext, delivery: Delivery) -> None:
    EVENT_HANDLERS[delivery.event].handle(context, delivery.body)


def _handle_workflow_run(context: RepositoryContext, body: WebhookBody) -> None:
    upsert_run(context, build_run_info(payloads.WorkflowRun.model_validate(body["workflow_run"])))


def _handle_workflow_job(context: RepositoryContext, body: WebhookBody) -> None:
    job = payloads.WorkflowJob.model_validate(body["workflow_job"])
    if build_job_info(job) and has_stale_steps(job):
        with suppress(GitHubNotFoundError):
            job = context.github.actions.fetch_job(job.id)
    if job_info := build_job_info(job):
        run = find_run(context, ACTIONS_PROVIDER_NAME, str(job.run_id))
        run = run or upsert_run(context, ActionsProvider(context.github).fetch_run(str(job.run_id)))
        # The API can lag too. A failed job is stored in any case when its run ends, with the steps as they are then.
        if job_info.conclusion != "failure" or not has_stale_steps(job) or run.synced_attempt_count >= job_info.attempt:
            with context.final_transaction(lock=False):
                store_jobs(context, run, [job_info])


def _handle_pull_request(context: RepositoryContext, body: WebhookBody) -> None:
    sync_pull_request(context, payloads.PullRequest.model_validate(body["pull_request"]))


def _is_default_branch_push(body: WebhookBody) -> bool:
    return bool(body["ref"] == f"refs/heads/{body['repository']['default_branch']}")


def _handle_push(context: RepositoryContext, body: WebhookBody) -> None:
    push = payloads.Push.model_validate(body)
    if push.may_change_path(SETTINGS_PATH):
        context.enqueue_task(TaskType.SETTINGS)
    if any(map(push.may_change_path, CODEOWNERS_PATHS)):
        invalidate_flake_owners(context)


def _has_commands(body: WebhookBody) -> bool:
    return body["action"] == "created" and bool(list_comment_commands(payloads.Comment.model_validate(body["comment"])))


def _handle_issue_comment(context: RepositoryContext, body: WebhookBody) -> None:
    if _has_commands(body):
        enqueue_comment_commands(
            context, payloads.Issue.model_validate(body["issue"]), payloads.Comment.model_validate(body["comment"])
        )
    if is_relevant_issue_event(body):
        handle_issue_event(context, body)


def _is_retry_button_event(body: WebhookBody) -> bool:
    """Return whether a user clicked a button of the bot's check. GitHub sends this only to the check's App."""
    return body["action"] in ("requested_action", "rerequested") and body["check_run"]["name"] == CHECK_RUN_NAME


def _handle_check_run(context: RepositoryContext, body: WebhookBody) -> None:
    if _is_retry_button_event(body):
        handle_retry_button(context, body["check_run"]["head_sha"], body["sender"]["login"])
    else:
        handle_external_check_event(context, body)


EVENT_HANDLERS = {
    "workflow_run": EventHandler(("requested", "in_progress", "completed"), _handle_workflow_run),
    # A matrix sends hundreds of these. A run's `completed` event overtakes them, and stores all of its jobs.
    "workflow_job": EventHandler(("completed",), _handle_workflow_job, Priority.BULK),
    "check_run": EventHandler(lambda body: _is_retry_button_event(body) or is_relevant_check(body), _handle_check_run),
    "status": EventHandler(is_relevant_status, handle_status_event),
    "pull_request": EventHandler(("opened", "reopened", "synchronize", "edited", "closed"), _handle_pull_request),
    "push": EventHandler(_is_default_branch_push, _handle_push),
    "issues": EventHandler(is_relevant_issue_event, handle_issue_event),
    "issue_comment": EventHandler(
        lambda body: _has_commands(body) or is_relevant_issue_event(body), _handle_issue_comment, Priority.COMMAND
    ),
}
