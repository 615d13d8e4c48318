"""Statement helpers: upserts, and Core shortcuts for the hot path, where the ORM costs more than the database."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, cast

from sqlalchemy import Executable, Insert, ScalarResult, Select, bindparam, insert, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session, make_transient_to_detached

from bot.db.models.base import Base
from bot.db.models.failures import Occurrence
from bot.db.models.runs import Job, Run


def build_upsert(session: Session, table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    """Build an INSERT into `table` that supports ON CONFLICT in the dialect of `session`."""
    return build_dialect_insert(session.get_bind().dialect.name, table)


def build_dialect_insert(dialect: str, table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def query_rows(session: Session, statement: Executable, values: Mapping[str, Any]) -> Sequence[Any]:
    """Flush `session` and return the rows of `statement`, without ORM processing."""
    session.flush()
    return session.connection().execute(statement, values).all()


def select_by[Row: Base](session: Session, table: type[Row], **values: str | int) -> ScalarResult[Row]:
    """Return the rows of `table` whose columns equal `values`. The statement is built once for each set of columns."""
    return session.scalars(_build_select(table, tuple(values)), values)


def insert_row(session: Session, row: Run | Job | Occurrence) -> None:
    """Insert `row` and attach it to `session`. Its references must be set as ids, not as relationships."""
    statement, null_values = _build_insert(type(row))
    fields = vars(row)
    result = session.connection().execute(statement, {name: fields[name] for name in null_values if name in fields})
    fields |= null_values | cast("dict[str, Any]", result.last_inserted_params()) | {"id": result.scalar_one()}
    make_transient_to_detached(row)
    session.add(row)


@cache
def _build_select(table: type[Base], names: tuple[str, ...]) -> Select[Any]:
    return select(table).filter_by(**{name: bindparam(name) for name in names})


@cache
def _build_insert(table: type[Run | Job | Occurrence]) -> tuple[Insert, dict[str, None]]:
    return insert(table).returning(table.id), dict.fromkeys(table.__table__.columns.keys())
