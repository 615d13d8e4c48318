"""The data of an organization's page: the flakes of many repositories in one ranking."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy.orm import Session

from bot.analytics.flake_list import (
    NO_OWNER_FILTER,
    FlakeCandidate,
    FlakeFilter,
    FlakeQuery,
    FlakeSummary,
    list_owners,
    load_ranking_page,
    sum_lost_seconds,
)
from bot.analytics.flake_statistics import (
    Trend,
    compute_trend,
    count_daily_failures,
    list_affected_pull_numbers,
    list_period_days,
    load_recent_run_fraction,
)
from bot.analytics.pagination import Page, Pagination
from bot.db.models.repositories import Repository


@dataclass(frozen=True)
class CostTotal:
    name: str  # of a repository or an owner
    flake_count: int
    lost_seconds: int


@dataclass(frozen=True)
class OrganizationSummary:
    """Everything but `owners` covers only the flakes that match the filter."""

    flakes: Page[FlakeSummary]
    lost_seconds: int
    pull_request_count: int
    quarantine_count: int
    daily_failure_counts: dict[date, int]
    trend: Trend
    repository_totals: list[CostTotal]  # highest cost first
    owner_totals: list[CostTotal]  # A flake with several owners counts for each.
    owners: list[str]


def load_organization_summary(
    session: Session,
    repositories: Sequence[Repository],
    flake_filter: FlakeFilter,
    pagination: Pagination,
    now: datetime,
) -> OrganizationSummary:
    queries = [FlakeQuery(session, repository, now) for repository in repositories]
    flakes_by_repository = {query.repository: query.list_flakes(flake_filter) for query in queries}
    flakes = [flake for repository_flakes in flakes_by_repository.values() for flake in repository_flakes]
    days, daily_counts, pull_request_count = list_period_days(now), Counter[date](), 0
    for repository, repository_flakes in flakes_by_repository.items():
        if group_ids := [flake.statistics.id for flake in repository_flakes]:
            pull_request_count += len(list_affected_pull_numbers(session, repository.id, group_ids, now))
            for counts in count_daily_failures(session, group_ids, now).values():
                daily_counts.update(dict(zip(days, counts, strict=True)))
    owners = list_owners(flake for query in queries for flake in query.flakes)
    spellings, flakes_by_owner = {owner.casefold(): owner for owner in owners}, defaultdict(list)
    for flake in flakes:
        for owner in {spellings[owner.casefold()] for owner in flake.state.owners} or [NO_OWNER_FILTER]:
            flakes_by_owner[owner].append(flake)
    recent_run_fraction = load_recent_run_fraction(session, [repository.id for repository in repositories], now)
    return OrganizationSummary(
        flakes=load_ranking_page(flakes, flake_filter.sort_order, pagination),
        lost_seconds=sum_lost_seconds(flakes),
        pull_request_count=pull_request_count,
        quarantine_count=sum(flake.state.quarantined_until is not None for flake in flakes),
        daily_failure_counts={day: daily_counts[day] for day in days},
        trend=compute_trend([daily_counts[day] for day in days], recent_run_fraction),
        repository_totals=_rank_totals({row.full_name: own for row, own in flakes_by_repository.items()}),
        owner_totals=_rank_totals(flakes_by_owner),
        owners=owners,
    )


def _rank_totals(flakes_by_name: Mapping[str, Sequence[FlakeCandidate]]) -> list[CostTotal]:
    totals = (CostTotal(name, len(flakes), sum_lost_seconds(flakes)) for name, flakes in flakes_by_name.items())
    return sorted(totals, key=lambda total: (-total.lost_seconds, -total.flake_count, total.name))
