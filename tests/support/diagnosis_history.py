"""Builds a repository's history for the diagnosis tests, through the real recording code."""

from datetime import UTC, datetime, timedelta
from itertools import count

from bot.db.models.repositories import Repository
from bot.db.models.runs import Run
from bot.domain.ci import JobInfo
from bot.domain.failure import ParseResult
from bot.history.recording import add_job, record_job_result

NOW = datetime(2026, 3, 31, 18, tzinfo=UTC)
REPOSITORY_URL = "https://github.example/acme/shop"


class DiagnosisHistoryBuilder:
    def __init__(self, session):
        self.session, self._numbers = session, count(1)
        self.repository = Repository(
            id=1, installation_id=1, full_name="acme/shop", default_branch="main", private=False, url=REPOSITORY_URL
        )
        session.add(self.repository)
        session.flush()

    def add_job(self, days_ago, *failures, name="test", pull=None, branch="main"):
        number = next(self._numbers)
        finished_at, commit = NOW - timedelta(days=days_ago, seconds=10_000 - number), f"{number:07}"
        run = Run(repository_id=1, provider="actions", external_id=commit, workflow="CI", event="push", trigger="push")
        run.commit = run.tested_revision = commit
        run.branch, run.on_base, run.pull_number = branch, not pull, pull
        run.author, run.fork, run.attempt, run.url, run.created_at = "dev", False, 1, REPOSITORY_URL, finished_at
        conclusion = "failure" if any(not failure.passed_on_retry for failure in failures) else "success"
        url = f"{REPOSITORY_URL}/job/{number}"
        self.session.add(run)
        job = add_job(self.session, run, JobInfo(commit, name, 1, conclusion, url, finished_at, duration_seconds=420))
        record_job_result(self.session, job, ParseResult(failures, complete=True))
        self.session.flush()
