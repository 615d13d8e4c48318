"""Replays a CI history through the service's recording and classification, in an in-memory database."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlalchemy import create_engine
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import set_committed_value

from bot.classification.verdict import Verdict, VerdictLabel, VerdictRule
from bot.db.models.base import Base
from bot.db.models.repositories import Repository
from bot.db.models.runs import Job, Run
from bot.db.statements import insert_row
from bot.domain.ci import TRIGGERS_BY_EVENT, JobInfo, Trigger
from bot.domain.failure import Failure, ParseError, ParseResult
from bot.history.classifier import Classifier
from bot.history.occurrences import list_persistent_occurrences
from bot.history.recording import create_job, reconcile_job_result, record_job_result
from bot.history.replay_input import ReplayJob
from bot.history.retry_advice import RetryAdvisor
from bot.parsing.logs import parse_log
from bot.policy.automatic_retry import RetrySkipReason
from bot.policy.base_branches import is_base_branch
from config.repository.settings import DEFAULT_BASE_BRANCHES, matches_any_wildcard


@dataclass(frozen=True)
class ReplayResult:
    job: ReplayJob
    is_unrelated: bool
    failures: list[tuple[Failure, Verdict]]
    retry_skip_reason: RetrySkipReason | None  # None if the retry policy advises a re-run.


class ReplayRecorder:
    """Records past jobs in the repository whose id is 1."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._base_branches: set[str] = set()  # that a pull request or a schedule has named
        self._pull_commits: set[str] = set()
        self._commits_by_branch: defaultdict[str, set[str]] = defaultdict(set)  # of branches named for a version
        self._run_ids: dict[str, int] = {}
        self._recent_jobs: deque[Job] = deque(maxlen=200)  # The session keeps only the rows that something refers to.

    def record_job(self, replay_job: ReplayJob) -> Job:
        info = JobInfo(
            replay_job.id,
            replay_job.job,
            replay_job.attempt,
            replay_job.conclusion,
            "",
            replay_job.finished_at,
            duration_seconds=0,
        )
        job = create_job(run := self._find_or_create_run(replay_job), info)
        set_committed_value(job, "run", run)
        self._recent_jobs.append(job)
        record_job_result(self._session, job, reconcile_job_result(job, _parse_job_log(replay_job)))
        return job

    def _find_or_create_run(self, replay_job: ReplayJob) -> Run:
        if (run_key := _build_run_key(replay_job)) in self._run_ids:
            return self._session.get_one(Run, self._run_ids[run_key])
        run = _create_run(run_key, replay_job, is_base=self._track_base_branch(replay_job))
        insert_row(self._session, run)
        self._run_ids[run_key] = run.id
        return run

    def _track_base_branch(self, replay_job: ReplayJob) -> bool:
        """Record what `replay_job` shows about branches, and return whether its branch is a base.

        A history lacks the project's name, so a pull request's own branch is told from a version's by its commits.
        """
        branch = replay_job.branch
        if replay_job.pull or replay_job.event == "schedule":
            self._base_branches.add(branch)
        if replay_job.pull:
            self._pull_commits.add(replay_job.commit)
        if branch in self._base_branches or matches_any_wildcard(branch, DEFAULT_BASE_BRANCHES):
            return True
        if not is_base_branch(branch, DEFAULT_BASE_BRANCHES, project_name=None):
            return False
        self._commits_by_branch[branch].add(replay_job.commit)
        return self._commits_by_branch[branch].isdisjoint(self._pull_commits)


def replay_history(history: Iterable[ReplayJob]) -> Iterator[ReplayResult]:
    """Yield the result of each failed job, as of the time when it finished."""
    engine = create_engine("sqlite://")
    Base.metadata.create_all(engine)
    try:
        with Session(engine) as session:
            # The variable keeps the row in the session, which would otherwise load it for every job.
            repository = Repository(id=1, installation_id=1, full_name="", default_branch="", private=False, url="")
            session.add(repository)
            recorder = ReplayRecorder(session)
            for replay_job in history:
                job = recorder.record_job(replay_job)
                if job.failed:
                    yield _classify_job(session, job, replay_job)
    finally:
        engine.dispose()


def _parse_job_log(replay_job: ReplayJob) -> ParseResult:
    if not replay_job.log:
        return ParseResult()
    try:
        return parse_log([replay_job.log.encode(errors="replace")], has_failed=replay_job.conclusion != "success")
    except ParseError:
        return ParseResult()


def _build_run_key(replay_job: ReplayJob) -> str:
    day = replay_job.finished_at.date() if replay_job.event == "schedule" else None
    pull_number = replay_job.pull and replay_job.pull.number
    return repr(
        (
            replay_job.workflow,
            replay_job.event,
            replay_job.branch,
            pull_number,
            replay_job.commit,
            replay_job.tested_commit or replay_job.commit,
            day,
        )
    )


def _create_run(run_key: str, replay_job: ReplayJob, is_base: bool) -> Run:
    pull_request = replay_job.pull
    event = replay_job.event or ("pull_request" if pull_request else "push")
    trigger = TRIGGERS_BY_EVENT.get(event, Trigger.OTHER)
    return Run(
        repository_id=1,
        provider="replay",
        external_id=run_key,
        workflow=replay_job.workflow or "",
        event=event,
        trigger=trigger,
        commit=replay_job.commit,
        tested_revision=replay_job.tested_commit or replay_job.commit,
        branch=replay_job.branch,
        on_base=is_base and trigger == Trigger.PUSH and not pull_request,
        pull_number=pull_request and pull_request.number,
        base_commit=pull_request and pull_request.base_commit,
        author=pull_request.author if pull_request else "",
        fork=pull_request.fork if pull_request else trigger not in (Trigger.PUSH, Trigger.MERGE_QUEUE),
        attempt=replay_job.attempt,
        url="",
        created_at=replay_job.finished_at,
    )


def _classify_job(session: Session, job: Job, replay_job: ReplayJob) -> ReplayResult:
    classifier = Classifier(session, replay_job.finished_at)
    advisor = RetryAdvisor(session, classifier, replay_job.finished_at)
    changed_files = replay_job.pull.changed_files if replay_job.pull else None
    failures = [
        (occurrence.failure, classifier.classify_occurrence(occurrence, changed_files))
        for occurrence in list_persistent_occurrences(job)
    ]
    return ReplayResult(
        replay_job,
        classifier.is_job_unrelated(job, changed_files),
        failures or [(Failure(), Verdict(VerdictLabel.UNKNOWN, VerdictRule.NO_OUTPUT))],
        advisor.advise_retry(job, changed_files).skip_reason,
    )
