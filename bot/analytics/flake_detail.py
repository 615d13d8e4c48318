"""The data of one flake's page."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from bot.analytics.activity import ActivityEvent, list_activity_events
from bot.analytics.flake_list import FlakeQuery, FlakeSummary
from bot.analytics.flake_statistics import list_period_days
from bot.analytics.pagination import Page, Pagination
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.repositories import Repository
from bot.db.models.runs import Job
from bot.diagnosis.onset import Onset, SuspectCommits
from bot.diagnosis.platforms import PlatformComparison
from bot.diagnosis.rates import FailureRate
from bot.diagnosis.summary import Diagnosis
from bot.history.classifier import Classifier
from bot.history.diagnosis import diagnose_failure_group
from bot.history.visibility import hide_private_output
from bot.messages.advice import render_advice_items

MAX_EVENTS = 10


class GroupStatus(StrEnum):
    FLAKE = "flake"
    WITHDRAWN = "withdrawn"  # by a writer, with no evidence since
    UNCONFIRMED = "unconfirmed"  # Nothing shows that it is a flake.


@dataclass(frozen=True)
class OccurrenceView:
    occurred_at: datetime
    pull_number: int | None
    branch: str
    commit: str
    job_name: str
    url: str
    recovered: bool
    verdict: str | None
    error: str
    excerpt: str
    seed: str | None


@dataclass(frozen=True)
class DiagnosisView:
    advice: dict[str, str]  # Markdown by label
    is_broken: bool
    platforms: PlatformComparison
    onset: Onset | None
    suspects: SuspectCommits | None
    similar_issue_numbers: list[int]
    commands: dict[str, str]  # by label
    stress_command: str | None


@dataclass(frozen=True)
class FlakeDetail:
    flake: FlakeSummary
    status: GroupStatus
    signature: str
    rate: FailureRate
    window_days: int  # shorter than the period for a very frequent failure
    daily_rates: dict[date, FailureRate]
    diagnosis: DiagnosisView
    occurrences: Page[OccurrenceView]
    events: Page[ActivityEvent]


def load_flake_detail(
    session: Session, repository: Repository, failure_group: FailureGroup, now: datetime, pagination: Pagination
) -> FlakeDetail:
    """Load the statistics, diagnosis and events of `failure_group`, and one page of its occurrences."""
    diagnosis = diagnose_failure_group(session, repository, failure_group, now)
    time_series = diagnosis.time_series
    days = (day for day in list_period_days(now) if day >= time_series.start)
    query = FlakeQuery(session, repository, now)
    candidate = query.load_candidate(failure_group.id)
    status = GroupStatus.WITHDRAWN if failure_group.withdrawn_at else GroupStatus.UNCONFIRMED
    if candidate.is_flake or candidate.state.is_tracked or Classifier(session, now).is_known_flake(failure_group):
        status = GroupStatus.FLAKE
    return FlakeDetail(
        flake=query.load_summaries([candidate])[0],
        status=status,
        signature=failure_group.signature,
        rate=time_series.rate,
        window_days=time_series.window_days,
        daily_rates={day: time_series.daily_rates.get(day, FailureRate()) for day in days},
        diagnosis=_build_diagnosis_view(diagnosis),
        occurrences=_load_occurrences(session, repository, failure_group, pagination),
        events=list_activity_events(session, repository, Pagination(1, MAX_EVENTS), flake_id=failure_group.id),
    )


def _build_diagnosis_view(diagnosis: Diagnosis) -> DiagnosisView:
    commands, stress_command = {}, None
    if reproduction := diagnosis.advice.commands:
        stress_command = reproduction.format_stress_command(diagnosis.time_series.rate.fraction)
        commands = {"Run it with a failed seed": reproduction.seeded, "Run it until it fails": stress_command}
    return DiagnosisView(
        advice=dict(render_advice_items(diagnosis.advice)),
        is_broken=diagnosis.is_broken,
        platforms=diagnosis.platforms,
        onset=diagnosis.onset,
        suspects=diagnosis.suspects,
        similar_issue_numbers=[issue.number for issue in diagnosis.similar_issues],
        commands={label: command for label, command in commands.items() if command},
        stress_command=stress_command,
    )


def _load_occurrences(
    session: Session, repository: Repository, failure_group: FailureGroup, pagination: Pagination
) -> Page[OccurrenceView]:
    occurrences = select(Occurrence).filter_by(failure_group_id=failure_group.id)
    newest_first = occurrences.order_by(Occurrence.occurred_at.desc(), Occurrence.id.desc())
    rows, total = pagination.load_rows(session, newest_first.options(joinedload(Occurrence.job).joinedload(Job.run)))
    return pagination.build_page([_build_occurrence_view(repository, occurrence) for occurrence in rows], total)


def _build_occurrence_view(repository: Repository, occurrence: Occurrence) -> OccurrenceView:
    job, failure = occurrence.job, hide_private_output(repository, occurrence.failure)
    return OccurrenceView(
        occurred_at=occurrence.occurred_at,
        pull_number=job.run.pull_number,
        branch=job.run.branch,
        commit=job.run.commit,
        job_name=job.name,
        url=job.url,
        recovered=occurrence.recovered,
        verdict=occurrence.verdict,
        error=failure.headline,
        excerpt=failure.excerpt,
        seed=failure.seed,
    )
