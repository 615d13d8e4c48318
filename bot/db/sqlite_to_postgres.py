"""Copying a SQLite database into PostgreSQL in one transaction."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy import (
    JSON,
    URL,
    Connection,
    Engine,
    MetaData,
    NullPool,
    Table,
    Text,
    create_engine,
    func,
    select,
    type_coerce,
)
from sqlalchemy.exc import DBAPIError

from bot.db.migrations.runner import is_migrated, migrate_database


class DatabaseCopyError(Exception):
    """The database cannot be copied. The message names the cause and the fix."""


def copy_database(path: Path, target: Engine) -> int:
    """Copy the SQLite file at `path` into the empty database `target`, and return the row count."""
    with _connect_exclusively(path) as source:
        _ensure_empty(target)
        migrate_database(target)
        try:
            with target.begin() as connection:
                return sum(_copy_table(table, source, connection) for table in reflect_tables(source))
        except psycopg.Error as error:
            raise DatabaseCopyError(
                f"Nothing was copied. PostgreSQL error: {error.diag.message_primary or error}"
            ) from None


def reflect_tables(connection: Connection) -> list[Table]:
    """Return the tables, each after those that it references."""
    metadata = MetaData()
    metadata.reflect(connection)
    return [table for table in metadata.sorted_tables if table.name != "alembic_version"]


@contextmanager
def _connect_exclusively(path: Path) -> Iterator[Connection]:
    """Open `path` with an exclusive lock, because writes of a running service after the copy would be lost."""
    if not path.is_file():
        raise DatabaseCopyError(
            f"There is no file {path}. Name the SQLite database, or set FLAKEBOT_HOME to its directory."
        )
    engine = create_engine(URL.create("sqlite", database=str(path)), poolclass=NullPool, connect_args={"timeout": 1})
    with ExitStack() as stack:
        try:
            source = stack.enter_context(engine.connect())
            source.exec_driver_sql("PRAGMA locking_mode = EXCLUSIVE")
            source.exec_driver_sql("BEGIN EXCLUSIVE")
            has_current_schema = is_migrated(source)
        except DBAPIError as error:
            hint = " Stop flakebot first." if "locked" in str(error.orig) else ""
            raise DatabaseCopyError(f"Cannot use {path}: {error.orig}.{hint}") from None
        if not has_current_schema:
            raise DatabaseCopyError(
                f"{path} lacks this version's schema. Run `flakebot release` with DATABASE_URL unset."
            )
        yield source


def _ensure_empty(target: Engine) -> None:
    with target.connect() as connection:
        nonempty_tables = [
            table.name for table in reflect_tables(connection) if connection.execute(select(table).limit(1)).first()
        ]
    if nonempty_tables:
        raise DatabaseCopyError(
            f"The database at DATABASE_URL has rows in {', '.join(nonempty_tables)}. Name an empty one."
        )


def _copy_table(table: Table, source: Connection, target: Connection) -> int:
    quote = target.dialect.identifier_preparer.quote
    columns = [type_coerce(column, Text) if isinstance(column.type, JSON) else column for column in table.columns]
    driver: Any = target.connection.driver_connection
    with driver.cursor() as cursor:
        column_list = ", ".join(map(quote, table.columns.keys()))
        with cursor.copy(f"COPY {quote(table.name)} ({column_list}) FROM STDIN") as copy:
            for row in source.execute(select(*columns)):
                copy.write_row([value.replace("\0", "") if isinstance(value, str) else value for value in row])
        row_count = int(cursor.rowcount)
    if "id" in table.columns:  # A table with GitHub's ids has no sequence, and `setval` then does nothing.
        target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id))))
    return row_count
