"""Runs the backfill with a personal token and no App. It only reads from GitHub, into a temporary database."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from bot.analytics.flake_statistics import list_flakes_by_cost
from bot.db.migrations.runner import migrate_database
from bot.db.models.repositories import Repository
from bot.db.transactions import transaction
from bot.github.connection import GitHubConnection
from bot.github.repository import RepositoryApi
from bot.messages.summary import FlakeCost
from bot.services.context import RepositoryContext
from bot.services.ingestion.backfill import run_backfill_step, start_backfill
from bot.services.repositories.installations import upsert_repository
from bot.services.repositories.settings import reload_settings
from bot.services.runtime import Runtime
from config.environment.settings import Settings


class RepositoryScan:
    def __init__(self, context: RepositoryContext, days: int) -> None:
        self._context, self._period = context, timedelta(days=days)
        self.progress = start_backfill(context, margin=timedelta(0))

    def run_step(self) -> bool:
        return run_backfill_step(self._context, self.progress, self._period)

    @property
    def covered_day_count(self) -> float:
        return (self.progress.started_at - self.progress.cursor_at) / timedelta(days=1)

    def list_flakes_by_cost(self, limit: int) -> list[FlakeCost]:
        session, end = self._context.session, self.progress.started_at
        session.rollback()  # A step may have been interrupted.
        return list_flakes_by_cost(session, self._context.repository, end - self._period, end, limit)


@contextmanager
def open_repository_scan(api_url: str, token: str, full_name: str, days: int) -> Iterator[RepositoryScan]:
    github = RepositoryApi(GitHubConnection(api_url, lambda: token), full_name)
    payload = github.fetch_repository()
    with tempfile.TemporaryDirectory() as directory:
        runtime = Runtime(Settings.model_construct(database_url=f"sqlite:///{directory}/scan.db"))
        migrate_database(runtime.engine)
        try:
            with runtime.session_factory() as session:
                with transaction(session):
                    upsert_repository(session, 0, payload)
                repository = session.get_one(Repository, payload.id)
                context = RepositoryContext(runtime, session, repository, github).without_enqueuing()
                reload_settings(context)
                yield RepositoryScan(context, days)
        finally:
            runtime.engine.dispose()
