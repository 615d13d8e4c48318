"""The timeline of one pull request or commit: its runs, and what the bot did about them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, CompoundSelect, select, union
from sqlalchemy.orm import Session

from bot.analytics.activity import ActivityEvent, PendingTaskSummary, list_activity_events, list_tasks_for_keys
from bot.analytics.pagination import Page, Pagination
from bot.analytics.run_views import RunView, RunViewLoader
from bot.db.models.builds import Build
from bot.db.models.pull_requests import PublishedCheck, PullRequest, StickyComment
from bot.db.models.repositories import Repository
from bot.db.models.runs import Run
from bot.db.queries.pull_requests import find_pull_request_by_number
from bot.tasks.types import TaskType

MAX_EVENTS = 20


@dataclass(frozen=True)
class PullRequestView:
    number: int
    author: str
    state: str
    head_commit: str
    base_branch: str
    comment_id: int | None
    commented_at: datetime | None
    comment_skip_reason: str | None


@dataclass(frozen=True)
class Timeline:
    commit: str | None  # None if the pull request or commit is unknown
    pull_request: PullRequestView | None
    check_status: str | None  # pending or completed, if a check run is published on `commit`
    check_conclusion: str | None  # of that check run, if it is stored
    build_errors: dict[str, str]  # by the name of the build that could not be fetched
    tasks: list[PendingTaskSummary]
    runs: Page[RunView]
    events: Page[ActivityEvent] | None


class TimelineLoader:
    def __init__(self, session: Session, repository: Repository, now: datetime, pagination: Pagination) -> None:
        self._session, self._repository, self._now, self._pagination = session, repository, now, pagination

    def load_pull_request_timeline(self, number: int) -> Timeline:
        pull_request = find_pull_request_by_number(self._session, self._repository.id, number)
        return self._load_timeline(
            pull_request, pull_request.head_commit if pull_request else None, Run.pull_number == number
        )

    def load_commit_timeline(self, commit_prefix: str) -> Timeline:
        session, repository_id = self._session, self._repository.id
        matches = (
            select(column)
            .filter_by(repository_id=repository_id)
            .where(column.between(commit_prefix, f"{commit_prefix}g"))
            for column in (Run.commit, Build.commit, PullRequest.head_commit)
        )
        commit = session.scalar(union(*matches).limit(1))
        pull_numbers: CompoundSelect[int | None] = union(
            select(Run.pull_number).filter_by(repository_id=repository_id, commit=commit),
            select(PullRequest.number).filter_by(repository_id=repository_id, head_commit=commit),
        )
        number = max(filter(None, session.scalars(pull_numbers)), default=0)
        return self._load_timeline(
            find_pull_request_by_number(session, repository_id, number), commit, Run.commit == commit
        )

    def _load_timeline(
        self, pull_request: PullRequest | None, commit: str | None, run_filter: ColumnElement[bool]
    ) -> Timeline:
        session, repository = self._session, self._repository
        runs_query = select(Run).filter_by(repository_id=repository.id).where(run_filter)
        rows, total = self._pagination.load_rows(session, runs_query.order_by(Run.created_at.desc(), Run.id.desc()))
        runs = RunViewLoader(session, repository, self._now).load_run_views(rows)
        check = session.get(PublishedCheck, (repository.id, commit)) if commit else None
        builds = session.scalars(select(Build).filter_by(repository_id=repository.id, commit=commit))
        return Timeline(
            commit=commit,
            pull_request=self._load_pull_request_view(pull_request) if pull_request else None,
            check_status=("completed" if check.completed else "pending") if check else None,
            check_conclusion=(check.conclusion if check.completed else "pending") if check else None,
            build_errors={build.name: build.fetch_error for build in builds if build.fetch_error},
            tasks=self._list_tasks(pull_request, commit, runs),
            runs=self._pagination.build_page(runs, total),
            events=self._list_events(pull_request) if pull_request else None,
        )

    def _load_pull_request_view(self, pull_request: PullRequest) -> PullRequestView:
        comment = self._session.get(StickyComment, (pull_request.repository_id, pull_request.number))
        return PullRequestView(
            number=pull_request.number,
            author=pull_request.author,
            state="open" if pull_request.open else "merged" if pull_request.merged_at else "closed",
            head_commit=pull_request.head_commit,
            base_branch=pull_request.base_branch,
            comment_id=comment.external_id if comment else None,
            commented_at=comment.written_at if comment else None,
            comment_skip_reason=pull_request.comment_skip_reason,
        )

    def _list_events(self, pull_request: PullRequest) -> Page[ActivityEvent]:
        pagination = Pagination(1, MAX_EVENTS)
        return list_activity_events(self._session, self._repository, pagination, pull_number=pull_request.number)

    def _list_tasks(
        self, pull_request: PullRequest | None, commit: str | None, runs: list[RunView]
    ) -> list[PendingTaskSummary]:
        run_ids = [run.id for run in runs]
        task_keys: dict[TaskType, Iterable[object]] = {
            TaskType.PULL_REQUEST: [pull_request.number] if pull_request else [],
            TaskType.CHECK: [commit],
            TaskType.BUILD: [commit],
            TaskType.RUN: run_ids,
            TaskType.RETRY: run_ids,
            TaskType.JOB: [job.id for run in runs for job in run.jobs],
        }
        return list_tasks_for_keys(self._session, self._repository, self._now, task_keys)
