"""Response times of the dashboard on the large history: `python benchmarks/dashboard.py [DATABASE_URL]`.

The database is filled first, unless an earlier run has done that. The default is SQLite in a temporary directory.
Nothing but the access check is cached.
"""

import gc
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import requests
from large_history import insert_history
from sqlalchemy import func, select

from bot.db.migrations.runner import migrate_database
from bot.db.models.failures import FailureGroup
from bot.db.models.pull_requests import PullRequest
from bot.db.models.repositories import Backfill, Repository
from bot.db.models.runs import Run
from bot.fakes.github.server import FakeGitHub
from bot.fakes.loopback import LoopbackServer
from bot.fakes.service_process import prepare_service_environment
from bot.services.runtime import Runtime
from bot.web.app import create_app
from config.environment.settings import Settings

JOB_COUNT, REPETITION_COUNT, REPOSITORY_NAME = 1_000_000, 15, "acme/busy"
ORGANIZATION, ORGANIZATION_SIZE = "initech", 40  # Its repositories have as many jobs together.
BACKFILL_START = datetime(2000, 1, 1, tzinfo=UTC)


def list_paths(runtime: Runtime) -> list[str]:
    with runtime.session_factory() as session:
        repository_id = session.scalar(select(Repository.id).filter_by(full_name=REPOSITORY_NAME))
        most_frequent_group_id = session.scalar(select(func.min(FailureGroup.id)))
        pull_number = session.scalar(select(func.max(PullRequest.number)))
        commit = session.scalar(
            select(Run.commit)
            .filter_by(repository_id=repository_id, on_base=True, conclusion="failure")
            .order_by(Run.id.desc())
        )
    paths = [
        "",
        "/flakes",
        "/flakes?sort=last_seen&page=100",
        "/flakes?q=test_case_12",
        "/flakes?q=timeouterror",
        "/flakes?q=absent+words",
        "/flakes?owner=@acme/team-3",
        f"/flakes/{most_frequent_group_id}",
        "/activity",
        f"/activity?pull={pull_number}",
        f"/activity?commit={commit[:7]}",
    ]
    repository_paths = (f"/{REPOSITORY_NAME}{path}" for path in paths)
    return [
        "/",
        "/orgs/acme",
        f"/orgs/{ORGANIZATION}",
        *repository_paths,
        f"/api/repos/{REPOSITORY_NAME}/flakes?per_page=100",
    ]


def insert_repository(runtime: Runtime, repository_id: int, full_name: str, job_count: int) -> None:
    with runtime.session_factory.begin() as session:
        if session.get(Repository, repository_id):
            return
        session.add(
            Repository(
                id=repository_id,
                installation_id=1,
                private=False,
                full_name=full_name,
                default_branch="main",
                url="",
            )
        )
        session.flush()
        session.add(Backfill(repository_id=repository_id, started_at=BACKFILL_START, cursor_at=BACKFILL_START))
    insert_history(runtime.engine, repository_id, job_count)


def measure_milliseconds(client: requests.Session, url: str) -> float:
    start = time.perf_counter()
    client.get(url).raise_for_status()
    return (time.perf_counter() - start) * 1000


def main() -> None:
    with FakeGitHub() as github, tempfile.TemporaryDirectory() as directory, requests.Session() as client:
        variables = prepare_service_environment(github, Path(directory))
        database_url = sys.argv[1] if sys.argv[1:] else f"sqlite:///{directory}/flakebot.db"
        runtime = Runtime(Settings.model_validate(variables | {"DATABASE_URL": database_url}))
        migrate_database(runtime.engine)
        job_counts = {f"{ORGANIZATION}/app-{n}": JOB_COUNT // ORGANIZATION_SIZE for n in range(ORGANIZATION_SIZE)}
        for name, job_count in {REPOSITORY_NAME: JOB_COUNT, **job_counts}.items():
            insert_repository(runtime, github.create_repository(name, install=False).id, name, job_count)
        server = LoopbackServer(create_app(runtime, lambda: None, ""))
        client.headers["Authorization"] = f"Bearer {github.create_personal_token('owner')}"
        gc.freeze()  # As the service's commands do.
        print(f"{'ms':<48}{'first':>8}{'median':>8}{'worst':>8}{'own CPU':>9}")
        for path in list_paths(runtime):
            first, cpu = measure_milliseconds(client, server.url + path), time.process_time()
            durations = [measure_milliseconds(client, server.url + path) for _ in range(REPETITION_COUNT)]
            cpu = (time.process_time() - cpu) * 1000 / REPETITION_COUNT
            print(f"{path:<48}{first:8.0f}{median(durations):8.0f}{max(durations):8.0f}{cpu:9.0f}")
        server.stop_server()


if __name__ == "__main__":
    main()
