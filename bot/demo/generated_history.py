"""Generates a month of history. The CI results and user actions are simulated; recording and verdicts are real."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import count
from random import Random

from sqlalchemy import select
from sqlalchemy.orm import Session, sessionmaker

from bot import clock
from bot.db.models.failures import FailureGroup
from bot.db.models.issues import Issue, IssueImport
from bot.db.models.pull_requests import PullRequest, StickyComment
from bot.db.models.quarantines import Quarantine
from bot.db.models.repositories import Activity, Backfill, Repository
from bot.db.models.runs import Job, Retry, Run
from bot.demo.sample_failures import (
    BASE_BRANCH_FAILURE,
    MINUTES_BY_JOB,
    RUNNER_LOST_FAILURE,
    SIMULATED_FLAKES,
    UNIT_JOBS,
    SimulatedFailure,
    build_regression_failure,
    is_runner_lost,
)
from bot.domain.ci import GENERATED_PROVIDER, JobInfo, Trigger
from bot.domain.failure import Failure, ParseResult
from bot.fakes.github.server import FakeGitHub
from bot.history.classifier import Classifier
from bot.history.recording import create_job, record_job_result
from bot.history.verdict_outcomes import record_verdicts, update_verdict_outcomes

DEMO_REPOSITORY_NAME = "acme/storefront"
HISTORY_DAYS = 30
REGRESSION_PROBABILITY = 0.17
MAINTAINER = "maintainer"


def create_demo_repository(
    github: FakeGitHub, session_factory: sessionmaker[Session], wait_until_idle: Callable[[], None]
) -> None:
    """Create a repository with a month of generated history.

    It is archived, so that the service does not request the generated runs from the fake GitHub.
    """
    repository = github.create_repository(DEMO_REPOSITORY_NAME, writers=[MAINTAINER])
    wait_until_idle()
    repository.mark_archived()
    wait_until_idle()
    with session_factory.begin() as session:
        generate_history(session, repository.id, clock.now())


def generate_history(session: Session, repository_id: int, now: datetime, pull_requests_per_day: int = 14) -> None:
    generator = _HistoryGenerator(session, repository_id, now - timedelta(days=HISTORY_DAYS))
    session.merge(
        Backfill(repository_id=repository_id, started_at=generator.start, cursor_at=generator.start, finished_at=now)
    )
    session.merge(IssueImport(repository_id=repository_id, state="all", since=now, page=1, ended_at=now))
    for opened_at in _generate_opening_times(generator.start, pull_requests_per_day):
        generator.add_pull_request(opened_at)
    for group_id in session.scalars(select(FailureGroup.id).filter_by(repository_id=repository_id)).all():
        update_verdict_outcomes(session, group_id, now)


def _generate_opening_times(start: datetime, count_per_day: int) -> Iterator[datetime]:
    """Yield evenly spaced times, with a third as many on weekends."""
    for index in range(HISTORY_DAYS * count_per_day - 2):
        opened_at = start + timedelta(days=index / count_per_day)
        if opened_at.weekday() < 5 or index % 3 == 0:
            yield opened_at


class _HistoryGenerator:
    def __init__(self, session: Session, repository_id: int, start: datetime) -> None:
        self._session, self._repository_id, self.start = session, repository_id, start
        self._repository = session.get_one(Repository, repository_id)  # The session would reload it for every job.
        self._random, self._numbers, self._job_ids = Random(7), count(1200), count()
        self._now, self._head = start, self._generate_sha()
        self._flake_groups: dict[Failure, FailureGroup] = {}
        self._quarantined_failures: set[Failure] = set()
        self._run_counts_by_job = Counter[str]()

    def add_pull_request(self, opened_at: datetime) -> None:
        self._now, number = opened_at, next(self._numbers)
        author = f"dev{self._random.randrange(12)}"
        pull_request = PullRequest(
            repository_id=self._repository_id, number=number, author=author, open=False, head_branch=f"change-{number}"
        )
        pull_request.base_branch, pull_request.base_commit = "main", self._head
        pull_request.comment_skip_reason = "No test has failed, and nothing is excused."
        if self._random.random() < REGRESSION_PROBABILITY:
            self._run_pull_request_ci(pull_request, build_regression_failure(number))
        while self._run_pull_request_ci(pull_request).conclusion == "failure" and not self._is_active(
            BASE_BRANCH_FAILURE
        ):
            continue  # The re-run failed too, so the author pushes again.
        pull_request.updated_at = pull_request.merged_at = self._now
        self._session.add(pull_request)
        self._head = self._generate_sha()
        base_run = self._add_run(self._head, None)
        if failed_jobs := self._add_attempt(base_run, list(MINUTES_BY_JOB)):
            self._add_rerun(base_run, failed_jobs, MAINTAINER)
        self._update_issues()

    def _run_pull_request_ci(self, pull_request: PullRequest, regression: Failure | None = None) -> Run:
        pull_request.head_commit = self._generate_sha()
        run = self._add_run(pull_request.head_commit, pull_request)
        if not (failed_jobs := self._add_attempt(run, list(MINUTES_BY_JOB), regression)):
            return run
        pull_request.comment_skip_reason = None
        comment = StickyComment(
            repository_id=self._repository_id, number=pull_request.number, external_id=pull_request.number
        )
        comment.digest, comment.summary_digest, comment.edit_count, comment.written_at = "", "", 0, self._now
        self._session.merge(comment)
        classifier = Classifier(self._session, self._now)
        if not all(classifier.is_job_unrelated(job, None) for job in failed_jobs):
            run.retry_skip_reason = "Not all of its failures are excused."
        elif self._is_active(BASE_BRANCH_FAILURE):
            run.retry_skip_reason = "The base branch fails in the same way, so a re-run would too."
        if not regression and not self._is_active(BASE_BRANCH_FAILURE):
            self._add_rerun(run, failed_jobs, pull_request.author if run.retry_skip_reason else None)
        return run

    def _add_run(self, commit: str, pull_request: PullRequest | None) -> Run:
        run = Run(
            repository_id=self._repository_id,
            provider=GENERATED_PROVIDER,
            external_id=commit,
            workflow="CI",
            url="",
            fork=False,
            attempt=0,
        )
        run.commit = run.tested_revision = commit
        run.branch, run.on_base, run.created_at = "main", not pull_request, self._now
        run.event, run.trigger, run.author = "push", Trigger.PUSH, MAINTAINER
        if pull_request:
            run.event, run.trigger, run.author = "pull_request", Trigger.PULL_REQUEST, pull_request.author
            run.pull_number, run.base_commit = pull_request.number, pull_request.base_commit
        self._session.add(run)
        self._session.flush()
        return run

    def _add_attempt(self, run: Run, names: list[str], regression: Failure | None = None) -> list[Job]:
        """Run the jobs `names` as the next attempt of `run`, and return those that failed."""
        self._now += timedelta(minutes=12)
        run.attempt = run.synced_attempt_count = run.attempt + 1
        jobs = [self._add_job(run, name, regression if name in UNIT_JOBS else None) for name in names]
        failed_jobs, classifier = [job for job in jobs if job.failed], Classifier(self._session, self._now)
        run.conclusion = "failure" if failed_jobs else "success"
        for occurrence in (occurrence for job in failed_jobs for occurrence in job.occurrences):
            if run.pull_number:
                record_verdicts(self._session, {occurrence: classifier.classify_occurrence(occurrence, None)})
            if occurrence.failure_group and classifier.is_known_flake(occurrence.failure_group):
                self._flake_groups.setdefault(occurrence.failure_group.example, occurrence.failure_group)
        return failed_jobs

    def _add_job(self, run: Run, name: str, regression: Failure | None) -> Job:
        active_failures = (
            simulated for simulated in (BASE_BRANCH_FAILURE, *SIMULATED_FLAKES) if self._is_active(simulated)
        )
        sampled_failures = [
            simulated.failure
            for simulated in active_failures
            if self._random.random() < simulated.probability_by_job.get(name, 0)
        ]
        failures = (regression,) if regression else tuple(sampled_failures[:1])
        if is_runner_lost(name, self._run_counts_by_job[name]):
            failures = (RUNNER_LOST_FAILURE,)
        self._run_counts_by_job[name] += 1
        seconds = round(MINUTES_BY_JOB[name] * self._random.uniform(50, 70))
        conclusion = "failure" if failures else "success"
        job = create_job(run, JobInfo(str(next(self._job_ids)), name, run.attempt, conclusion, "", self._now, seconds))
        record_job_result(self._session, job, ParseResult(failures, complete=True))
        return job

    def _add_rerun(self, run: Run, failed_jobs: list[Job], requested_by: str | None) -> None:
        self._session.add(
            Retry(run_id=run.id, attempt=run.attempt, requested_by=requested_by, requested_at=self._now, state="sent")
        )
        if run.pull_number:
            action, reason = (
                ("asked for a re-run", "") if requested_by else ("re-ran CI", "all of its failures were excused")
            )
            self._add_activity(action, reason, actor=requested_by, pull_number=run.pull_number)
        self._add_attempt(run, [job.name for job in failed_jobs])

    def _update_issues(self) -> None:
        """File issues, quarantine flakes and close issues, as the bot and the maintainers would."""
        for simulated in SIMULATED_FLAKES:
            if not (group := self._flake_groups.get(simulated.failure)):
                continue
            if not group.issue:
                owners, number = [simulated.owner] if simulated.owner else [], next(self._numbers)
                group.issue = Issue(
                    repository_id=self._repository_id, number=number, marker=GENERATED_PROVIDER, owners=owners
                )
                self._add_activity(f"filed #{number}", "", failure_group_id=group.id)
            if (
                simulated.quarantine
                and simulated.quarantine[0] <= self._day
                and simulated.failure not in self._quarantined_failures
            ):
                self._add_quarantine(group, simulated.quarantine[1])
            if self._day > simulated.active_days.stop + 5 and not group.fixed_at:
                group.issue.state, group.issue.state_reason, group.fixed_at = "closed", "completed", self._now
                self._add_activity(
                    f"closed #{group.issue.number}", "It has stopped failing.", failure_group_id=group.id
                )

    def _add_quarantine(self, group: FailureGroup, reason: str) -> None:
        self._quarantined_failures.add(group.example)
        quarantine = Quarantine(repository_id=self._repository_id, failure_group=group, reason=reason)
        quarantine.created_by = MAINTAINER
        quarantine.started_at, quarantine.ends_at = self._now, self._now + timedelta(days=14)
        self._session.add(quarantine)
        action = f"quarantined it until {quarantine.ends_at:%Y-%m-%d}"
        self._add_activity(action, reason, actor=MAINTAINER, failure_group_id=group.id)

    def _add_activity(
        self,
        action: str,
        reason: str,
        *,
        actor: str | None = None,
        pull_number: int | None = None,
        failure_group_id: int | None = None,
    ) -> None:
        activity = Activity(repository_id=self._repository_id, created_at=self._now, action=action, reason=reason)
        activity.actor, activity.pull_number, activity.failure_group_id = actor, pull_number, failure_group_id
        self._session.add(activity)

    @property
    def _day(self) -> int:
        return (self._now - self.start).days

    def _is_active(self, simulated: SimulatedFailure) -> bool:
        return self._day in simulated.active_days

    def _generate_sha(self) -> str:
        return f"{self._random.getrandbits(160):040x}"
