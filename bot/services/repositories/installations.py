"""Updates the stored repositories from GitHub's list for each installation. Events only trigger the update."""

from bot import clock
from bot.db.engine import Session
from bot.db.models.base import ColumnValues
from bot.db.models.repositories import SUSPENDED_UNTIL, Repository
from bot.db.queries.installations import (
    list_active_installation_ids,
    list_installed_repository_ids,
    list_suspended_installation_ids,
    mark_repositories_removed,
    upsert_repository_row,
)
from bot.db.transactions import transaction
from bot.github import payloads
from bot.services.context import RepositoryContext
from bot.services.runtime import Runtime
from bot.tasks.queue import enqueue_global_task, pause_installation, resume_installation
from bot.tasks.types import TaskType


def enqueue_installation_syncs(runtime: Runtime, session: Session) -> None:
    """Enqueue the synchronization of every installation, in case events were lost."""
    current_ids = runtime.app.fetch_installation_ids()
    stored_ids = [*list_active_installation_ids(session), *list_suspended_installation_ids(session)]
    for installation_id in sorted({*current_ids, *stored_ids}):
        enqueue_global_task(session, TaskType.INSTALLATION, installation_id)


def sync_installation(runtime: Runtime, session: Session, installation_id: int) -> None:
    """Update the suspension state and the repositories of an installation."""
    installation = runtime.app.fetch_installation(installation_id)
    if installation and installation.suspended_at:
        with transaction(session):
            pause_installation(session, installation_id, SUSPENDED_UNTIL)
        return
    was_suspended = installation_id in list_suspended_installation_ids(session)
    # Read before the request, so that a repository added meanwhile is not taken for a removed one.
    stored_ids = set(list_installed_repository_ids(session, installation_id))
    repositories = runtime.app.fetch_repositories(installation_id) if installation else []
    for payload in repositories:
        with transaction(session):
            upsert_repository(session, installation_id, payload)
            context = RepositoryContext(runtime, session, session.get_one(Repository, payload.id))
            context.enqueue_task(TaskType.REPOSITORY_MAINTENANCE, "")
            if context.repository.settings is not None and (was_suspended or payload.id not in stored_ids):
                context.enqueue_task(TaskType.SETTINGS, "")  # GitHub sent no push events in the meantime.
            context.flush_pending_tasks()
    with transaction(session):
        removed_ids = stored_ids - {payload.id for payload in repositories}
        mark_repositories_removed(session, installation_id, removed_ids, clock.now())
        resume_installation(session, installation_id, paused_until=SUSPENDED_UNTIL)


def ensure_repository(runtime: Runtime, session: Session, installation_id: int, payload: payloads.Repository) -> None:
    """Store the repository of a delivery. If the stored one differs, ask GitHub, since the delivery may be stale."""
    repository = session.get(Repository, payload.id)
    if not repository:
        with transaction(session):
            upsert_repository(session, installation_id, payload)
            enqueue_global_task(session, TaskType.INSTALLATION, installation_id)
    elif _has_different_values(repository, _build_column_values(installation_id, payload)):
        sync_installation(runtime, session, installation_id)
        session.expire_all()


def upsert_repository(session: Session, installation_id: int, payload: payloads.Repository) -> None:
    values, repository = _build_column_values(installation_id, payload), session.get(Repository, payload.id)
    if not repository or _has_different_values(repository, values):
        upsert_repository_row(session, payload.id, values)


def _build_column_values(installation_id: int, payload: payloads.Repository) -> ColumnValues:
    return {
        Repository.installation_id: installation_id,
        Repository.full_name: payload.full_name,
        Repository.default_branch: payload.default_branch,
        Repository.private: payload.is_restricted,
        Repository.url: payload.html_url,
        Repository.archived: payload.archived,
        Repository.removed_at: None,
    }


def _has_different_values(repository: Repository, values: ColumnValues) -> bool:
    return any(getattr(repository, column.key) != value for column, value in values.items())
