"""Ranks and filters the flakes of one or more repositories."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from bot.analytics.flake_search import search_flakes
from bot.analytics.flake_statistics import (
    FlakeStatistics,
    Trend,
    compute_period_start,
    compute_trend,
    count_daily_failures,
    get_cost_sort_key,
    list_flake_statistics,
    load_recent_run_fraction,
)
from bot.analytics.pagination import Page, Pagination
from bot.db.models.failures import FailureGroup
from bot.db.models.issues import Issue
from bot.db.models.quarantines import Quarantine
from bot.db.models.repositories import Repository
from bot.db.queries.quarantines import select_active_quarantines
from bot.domain.failure import Failure, FailureKind
from bot.history.visibility import hide_private_output

NO_OWNER_FILTER = "nobody"


class FlakeSortOrder(StrEnum):
    SECONDS = "seconds"
    PULLS = "pulls"
    FAILURES = "failures"
    LAST_SEEN = "last_seen"
    QUARANTINE_END = "quarantine_end"


@dataclass(frozen=True)
class FlakeFilter:
    search_text: str = ""
    owner: str = ""  # or `NO_OWNER_FILTER`
    is_quarantined: bool = False
    sort_order: FlakeSortOrder = FlakeSortOrder.SECONDS


@dataclass(frozen=True)
class FlakeSummary:
    id: int
    repository_name: str
    name: str
    test: str | None
    error: str
    kind: FailureKind
    failure_count: int
    recovered_count: int
    pull_request_count: int
    lost_seconds: int
    last_seen_at: datetime | None  # within the period
    daily_failure_counts: list[int]  # oldest day first
    trend: Trend
    owners: list[str]
    issue_number: int | None
    is_fixed: bool
    quarantined_until: datetime | None


@dataclass(frozen=True)
class GroupState:
    """What users and the bot have decided about a failure group."""

    owners: list[str] = field(default_factory=list)
    issue_number: int | None = None
    is_tracked: bool = False  # by an issue or a declaration
    has_open_issue: bool = False
    is_fixed: bool = False
    quarantined_until: datetime | None = None


@dataclass(frozen=True)
class FlakeCandidate:
    """What ranking and filtering need. The rest of a `FlakeSummary` is loaded for one page only."""

    query: FlakeQuery
    statistics: FlakeStatistics
    state: GroupState

    @property
    def is_flake(self) -> bool:
        has_occurred = self.statistics.failure_count > 0
        return (
            self.statistics.evidence_count > 0 or (self.state.is_tracked and has_occurred) or self.state.has_open_issue
        )


class FlakeQuery:
    """The flakes of a repository: the groups with evidence or a declaration in the period, or with an open issue."""

    def __init__(self, session: Session, repository: Repository, now: datetime) -> None:
        self._session, self.repository, self._now = session, repository, now

    @cached_property
    def flakes(self) -> list[FlakeCandidate]:
        return [candidate for candidate in self._load_candidates() if candidate.is_flake]

    def list_flakes(self, flake_filter: FlakeFilter) -> list[FlakeCandidate]:
        flakes = [flake for flake in self.flakes if _matches_filter(flake.state, flake_filter)]
        if not flake_filter.search_text:
            return flakes
        group_ids = [flake.statistics.id for flake in flakes]
        matches = search_flakes(self._session, self.repository, group_ids, flake_filter.search_text)
        return [flake for flake in flakes if flake.statistics.id in matches]

    def load_page(self, flake_filter: FlakeFilter, pagination: Pagination) -> tuple[Page[FlakeSummary], int]:
        """Return one page of the matching flakes, and the seconds lost to all of them."""
        flakes = self.list_flakes(flake_filter)
        return load_ranking_page(flakes, flake_filter.sort_order, pagination), sum_lost_seconds(flakes)

    def load_candidate(self, group_id: int) -> FlakeCandidate:
        """Load any failure group, whether or not it is a flake."""
        candidates = self._load_candidates(FailureGroup.id == group_id)
        return candidates[0] if candidates else FlakeCandidate(self, FlakeStatistics(group_id), GroupState())

    def load_summaries(self, flakes: Sequence[FlakeCandidate]) -> list[FlakeSummary]:
        group_ids = [flake.statistics.id for flake in flakes]
        rows = self._session.execute(
            select(FailureGroup.id, FailureGroup.example).where(FailureGroup.id.in_(group_ids))
        )
        failures = {group_id: hide_private_output(self.repository, example) for group_id, example in rows}
        daily_counts = count_daily_failures(self._session, group_ids, self._now)
        return [
            self._build_summary(flake, failures[group_id], daily_counts[group_id])
            for group_id, flake in zip(group_ids, flakes, strict=True)
        ]

    def _load_candidates(self, *conditions: ColumnElement[bool]) -> list[FlakeCandidate]:
        since, states, empty_state = compute_period_start(self._now), self._load_states(*conditions), GroupState()
        statistics = {
            row.id: row for row in list_flake_statistics(self._session, self.repository.id, since, *conditions)
        }
        return [
            FlakeCandidate(
                self, statistics.get(group_id) or FlakeStatistics(group_id), states.get(group_id, empty_state)
            )
            for group_id in statistics.keys() | states.keys()
        ]

    def _load_states(self, *conditions: ColumnElement[bool]) -> dict[int, GroupState]:
        quarantines = select_active_quarantines(self.repository.id)
        end_times = dict(
            self._session.execute(quarantines.with_only_columns(Quarantine.failure_group_id, Quarantine.ends_at)).all()
        )
        is_tracked = FailureGroup.issue_id.is_not(None) | FailureGroup.declared_by.is_not(None)
        is_fixed = FailureGroup.fixed_at.is_not(None)
        rows = self._session.execute(
            select(FailureGroup.id, FailureGroup.owners, Issue.owners, Issue.number, Issue.state, is_tracked, is_fixed)
            .outerjoin_from(FailureGroup, Issue)
            .where(FailureGroup.repository_id == self.repository.id, *conditions)
            .where(is_tracked | is_fixed | FailureGroup.owners.is_not(None) | FailureGroup.id.in_(end_times))
        )
        return {
            group_id: GroupState(
                owners=owners or issue_owners or [],
                issue_number=None if issue_state == "gone" else issue_number,
                is_tracked=bool(tracked),
                has_open_issue=issue_state == "open",
                is_fixed=bool(fixed),
                quarantined_until=end_times.get(group_id),
            )
            for group_id, owners, issue_owners, issue_number, issue_state, tracked, fixed in rows
        }

    def _build_summary(self, flake: FlakeCandidate, failure: Failure, daily_counts: list[int]) -> FlakeSummary:
        return FlakeSummary(
            id=flake.statistics.id,
            repository_name=self.repository.full_name,
            name=get_failure_display_name(failure),
            test=failure.test,
            error=failure.headline,
            kind=failure.kind,
            failure_count=flake.statistics.failure_count,
            recovered_count=flake.statistics.recovered_count,
            pull_request_count=flake.statistics.pull_request_count,
            lost_seconds=flake.statistics.lost_seconds,
            last_seen_at=flake.statistics.last_seen_at,
            daily_failure_counts=daily_counts,
            trend=compute_trend(daily_counts, self._recent_run_fraction),
            owners=flake.state.owners,
            issue_number=flake.state.issue_number,
            is_fixed=flake.state.is_fixed,
            quarantined_until=flake.state.quarantined_until,
        )

    @cached_property
    def _recent_run_fraction(self) -> float:
        return load_recent_run_fraction(self._session, [self.repository.id], self._now)


# The first in the ranking has the highest key.
_SORT_KEYS = frozendict[FlakeSortOrder, Callable[[FlakeCandidate], float]](
    {
        FlakeSortOrder.SECONDS: lambda flake: flake.statistics.lost_seconds,
        FlakeSortOrder.PULLS: lambda flake: flake.statistics.pull_request_count,
        FlakeSortOrder.FAILURES: lambda flake: flake.statistics.failure_count,
        FlakeSortOrder.LAST_SEEN: lambda flake: _get_timestamp(flake.statistics.last_seen_at, 0),
        FlakeSortOrder.QUARANTINE_END: lambda flake: -_get_timestamp(flake.state.quarantined_until, float("inf")),
    }
)


def load_ranking_page(
    flakes: Sequence[FlakeCandidate], sort_order: FlakeSortOrder, pagination: Pagination
) -> Page[FlakeSummary]:
    """Rank `flakes` of any repositories, and load one page. Ties go by cost, and fixed flakes come last."""
    ranking = sorted(flakes, key=lambda flake: get_cost_sort_key(flake.statistics))
    ranking.sort(key=_SORT_KEYS[sort_order], reverse=True)
    if sort_order != FlakeSortOrder.QUARANTINE_END:
        ranking.sort(key=lambda flake: flake.state.is_fixed)
    page_flakes, flakes_by_query = ranking[pagination.item_slice], defaultdict(list)
    for flake in page_flakes:
        flakes_by_query[flake.query].append(flake)
    summaries = {summary.id: summary for query, own in flakes_by_query.items() for summary in query.load_summaries(own)}
    return pagination.build_page([summaries[flake.statistics.id] for flake in page_flakes], len(ranking))


def sum_lost_seconds(flakes: Iterable[FlakeCandidate]) -> int:
    return sum(flake.statistics.lost_seconds for flake in flakes)


def list_owners(flakes: Iterable[FlakeCandidate]) -> list[str]:
    """List the owners of `flakes`, each in one spelling, since GitHub ignores the case of a name."""
    spellings = sorted({owner for flake in flakes for owner in flake.state.owners})
    return sorted({owner.casefold(): owner for owner in spellings}.values(), key=str.casefold)


def get_failure_display_name(failure: Failure) -> str:
    return failure.test or failure.headline or "A failure in private output"


def _matches_filter(state: GroupState, flake_filter: FlakeFilter) -> bool:
    if flake_filter.is_quarantined and not state.quarantined_until:
        return False
    if flake_filter.owner == NO_OWNER_FILTER:
        return not state.owners
    return not flake_filter.owner or _normalize_owner(flake_filter.owner) in map(_normalize_owner, state.owners)


def _normalize_owner(owner: str) -> str:
    return owner.casefold().removeprefix("@")


def _get_timestamp(value: datetime | None, default: float) -> float:
    return value.timestamp() if value else default
