"""The handler of each task type, and the decoding of a stored task into the handler's typed argument.

Each `bind_` function accepts only the task types whose key it can decode, and only a handler of the decoded type.
"""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.orm import Session

from bot.db.models.base import Base
from bot.db.models.failures import FailureGroup
from bot.db.models.issues import Issue
from bot.db.models.runs import Job, Run, StressSeries
from bot.db.models.tasks import Task
from bot.db.statements import select_by
from bot.domain.commands import CommandRequest, Reply
from bot.services.commands.handlers import execute_command
from bot.services.comments import send_reply
from bot.services.context import RepositoryContext
from bot.services.failure_groups import review_failure_group
from bot.services.flake_owners import resolve_flake_owners
from bot.services.ingestion.builds.sync import sync_commit_builds
from bot.services.ingestion.jobs import process_job_output
from bot.services.ingestion.runs import sync_run
from bot.services.issues.importing import import_issue_page
from bot.services.issues.publishing import publish_issue
from bot.services.issues.sync import sync_issue
from bot.services.maintenance import parse_maintenance_key, run_global_maintenance, run_repository_maintenance
from bot.services.notifications.delivery import send_pending_notifications
from bot.services.notifications.digest import notify_digest
from bot.services.notifications.events import notify_base_status
from bot.services.quarantines import reconcile_quarantine
from bot.services.redaction import redact_next_batch
from bot.services.reporting.check_run import publish_check_run
from bot.services.reporting.pull_request_comment import publish_pull_request_comment
from bot.services.repositories.installations import sync_installation
from bot.services.repositories.onboarding import advance_onboarding, import_recent_runs
from bot.services.repositories.settings import reload_settings
from bot.services.retries import process_retries
from bot.services.runtime import Runtime
from bot.services.stress_series import advance_stress_series
from bot.services.webhooks.events import handle_delivery, parse_delivery
from bot.tasks.types import CommitTaskType, KeylessTaskType, NumberTaskType, PayloadTaskType, RowTaskType, TaskType

type Handler[Argument] = Callable[[RepositoryContext, Argument], None]
type GlobalHandler[Argument] = Callable[[Runtime, Session, Argument], None]


@dataclass(frozen=True)
class Binding:
    task_type: TaskType
    run_task: Handler[Task]
    subject_model: type[Base] | None = None  # Set if the task's key is a primary key of this model.


def get_task_key(task: Task) -> str:
    """Return the key of a repository's task, which `task_key` stores after the repository id."""
    return task.task_key.partition("/")[2]


def bind_row[Subject: Base](task_type: RowTaskType, model: type[Subject], handler: Handler[Subject]) -> Binding:
    def run_task(context: RepositoryContext, task: Task) -> None:
        handler(context, select_by(context.session, model, id=int(get_task_key(task))).one())

    return Binding(task_type, run_task, model)


def bind_number(task_type: NumberTaskType, handler: Handler[int]) -> Binding:
    return Binding(task_type, lambda context, task: handler(context, int(get_task_key(task))))


def bind_commit(task_type: CommitTaskType, handler: Handler[str]) -> Binding:
    return Binding(task_type, lambda context, task: handler(context, get_task_key(task)))


def bind_keyless(task_type: KeylessTaskType, handler: Callable[[RepositoryContext], None]) -> Binding:
    return Binding(task_type, lambda context, _: handler(context))


def bind_payload[Payload](
    task_type: PayloadTaskType, parse_payload: Callable[[str], Payload], handler: Handler[Payload]
) -> Binding:
    return Binding(task_type, lambda context, task: handler(context, parse_payload(task.payload or "")))


def bind_global[Key](parse_key: Callable[[str], Key], handler: GlobalHandler[Key]) -> GlobalHandler[Task]:
    return lambda runtime, session, task: handler(runtime, session, parse_key(task.task_key))


REPOSITORY_HANDLERS: dict[str, Binding] = {
    binding.task_type: binding
    for binding in (
        bind_row(TaskType.RUN, Run, sync_run),
        bind_row(TaskType.RETRY, Run, process_retries),
        bind_row(TaskType.STRESS, StressSeries, advance_stress_series),
        bind_row(TaskType.BASE_STATUS, Run, notify_base_status),
        bind_row(TaskType.JOB, Job, process_job_output),
        bind_row(TaskType.FAILURE_GROUP, FailureGroup, review_failure_group),
        bind_row(TaskType.QUARANTINE, FailureGroup, reconcile_quarantine),
        bind_row(TaskType.ISSUE, Issue, publish_issue),
        bind_number(TaskType.PULL_REQUEST, publish_pull_request_comment),
        bind_number(TaskType.ISSUE_SYNC, sync_issue),
        bind_commit(TaskType.BUILD, sync_commit_builds),
        bind_commit(TaskType.CHECK, publish_check_run),
        bind_keyless(TaskType.SETTINGS, reload_settings),
        bind_keyless(TaskType.DIGEST, notify_digest),
        bind_keyless(TaskType.IMPORT, import_issue_page),
        bind_keyless(TaskType.BACKFILL, advance_onboarding),
        bind_keyless(TaskType.RECENT_RUNS, import_recent_runs),
        bind_keyless(TaskType.OWNERS, resolve_flake_owners),
        bind_keyless(TaskType.REDACTION, redact_next_batch),
        bind_keyless(TaskType.REPOSITORY_MAINTENANCE, run_repository_maintenance),
        bind_payload(TaskType.DELIVERY, parse_delivery, handle_delivery),
        bind_payload(TaskType.COMMAND, CommandRequest.model_validate_json, execute_command),
        bind_payload(TaskType.REPLY, Reply.model_validate_json, send_reply),
    )
}
GLOBAL_HANDLERS: dict[str, GlobalHandler[Task]] = {
    TaskType.INSTALLATION: bind_global(int, sync_installation),
    TaskType.NOTIFICATION: bind_global(str, send_pending_notifications),
    TaskType.GLOBAL_MAINTENANCE: bind_global(parse_maintenance_key, run_global_maintenance),
}
