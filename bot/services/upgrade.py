"""Bringing stored data up to this version, which `flakebot release` and `flakebot serve` do first."""

from bot import clock
from bot.db.migrations.runner import migrate_database
from bot.db.models.failures import FailureGroup
from bot.db.redaction import redact_stored_text
from bot.db.transactions import lock_repository, transaction
from bot.history.regrouping import list_outdated_repositories, regroup_failures
from bot.services.runtime import Runtime
from bot.tasks.queue import enqueue_repository_task
from bot.tasks.types import TaskType


def upgrade_database(runtime: Runtime) -> None:
    """Migrate the schema, redact older text, and regroup outdated signatures. An interrupted upgrade resumes."""
    migrate_database(runtime.engine)
    with runtime.session_factory() as session:
        with transaction(session):
            redact_stored_text(session)
        for repository in list_outdated_repositories(session):
            with transaction(session):
                lock_repository(session, repository.id)
                for group_id in sorted(regroup_failures(session, repository.id, clock.now())):
                    if session.get_one(FailureGroup, group_id).issue_id:  # Its issue shows outdated statistics.
                        enqueue_repository_task(session, repository, TaskType.FAILURE_GROUP, group_id)
