"""Pagination of lists and queries."""

from dataclasses import dataclass
from math import ceil
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session


@dataclass(frozen=True)
class Page[T]:
    items: list[T]
    total: int
    page: int
    per_page: int

    @property
    def last_page(self) -> int:
        return max(ceil(self.total / self.per_page), 1)

    @property
    def has_next(self) -> bool:
        return self.page < self.last_page


@dataclass(frozen=True)
class Pagination:
    page: int
    per_page: int

    @property
    def item_slice(self) -> slice:
        return slice((self.page - 1) * self.per_page, self.page * self.per_page)

    def build_page[T](self, items: list[T], total: int) -> Page[T]:
        return Page(items, total, self.page, self.per_page)

    def load_rows(self, session: Session, query: Select[Any]) -> tuple[list[Any], int]:
        """Return the rows of this page and the total row count."""
        total = session.scalar(select(func.count()).select_from(query.order_by(None).subquery())) or 0
        return list(session.scalars(query.slice(self.item_slice.start, self.item_slice.stop))), total
