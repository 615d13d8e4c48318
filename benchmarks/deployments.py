"""What the benchmarks of the running service share: the deployments, a repository, and the time to a comment."""

import time
from collections.abc import Callable, Iterable, Iterator

from bot.fakes.github.pull_requests import PullRequest
from bot.fakes.github.repository import Repository
from bot.fakes.github.runs import Run
from bot.fakes.service_process import wait_until
from config.repository.settings import SETTINGS_PATH
from tests.support.deployment import Deployment
from tests.support.samples import REPOSITORY_FILES, push_passing_commits

type Measurement = Callable[[Deployment], Iterator[str]]

TITLE_BY_DATABASE = frozendict(sqlite="`flakebot serve` on SQLite", postgresql="web, beat and 2 workers on PostgreSQL")


def run_measurements(measurements: Iterable[Measurement], databases: Iterable[str] = TITLE_BY_DATABASE) -> None:
    """Start one deployment per database, and print the lines that each measurement yields on it."""
    for database in databases:
        print(TITLE_BY_DATABASE[database], flush=True)
        with Deployment(servers=database == "postgresql") as deployment:
            for measurement in measurements:
                for line in measurement(deployment):
                    print(f"  {line}", flush=True)


def create_repository(deployment: Deployment, settings: str = "", jobs: Iterable[str] = ("test",)) -> Repository:
    """Create a repository in a new installation, with three passing runs of `jobs` and no automatic retry."""
    files = REPOSITORY_FILES | {SETTINGS_PATH: f"retry: {{automatic: false}}\n{settings}"}
    repository = deployment.github.create_repository(f"acme/shop-{len(deployment.github.repositories)}", files=files)
    deployment.wait_until_idle()
    push_passing_commits(repository, 3, jobs)
    deployment.wait_until_idle()
    return repository


def measure_seconds_to_comment(pull_request: PullRequest, run: Run, logs_by_job: dict[str, str]) -> float:
    """Fail `run`, and return the time from its first webhook to the pull request's comment."""
    with pull_request.repo.github.webhooks.hold_deliveries():
        run.finish_attempt(failed=logs_by_job)
        start = time.perf_counter()
    wait_until(lambda: pull_request.comments, timeout_seconds=300)
    return time.perf_counter() - start
