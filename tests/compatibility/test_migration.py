"""Migrations keep every value that the release stored."""

import json

from bot.db.engine import create_database_engine
from bot.db.migrations.runner import migrate_database
from tests.compatibility.database_dump import read_tables
from tests.compatibility.release import RELEASED_TABLES, load_released_database

# Derived from `faults.example`, so a change of the signature algorithm may recompute them. Names are the release's.
RECOMPUTED_COLUMNS = {"faults.key", "faults.signature", "issues.cause"}
RECOMPUTED_COLUMNS |= {"inbox.due_at"}  # A migration may reschedule a task. `test_upgraded_service` runs them all.


def is_value_kept(released_value, migrated_value):
    """Return whether the values are equal, or are JSON objects of which `migrated_value` only has more keys."""
    if all(isinstance(value, str) and value.startswith('{"') for value in (released_value, migrated_value)):
        return json.loads(released_value).items() <= json.loads(migrated_value).items()
    return released_value == migrated_value


def is_column_kept(released_values, migrated_values):
    return len(released_values) == len(migrated_values) and all(
        map(is_value_kept, released_values, migrated_values, strict=True)
    )


def transpose_rows(rows):
    return {name: [row[name] for row in rows] for name in rows[0]} if rows else {}


def list_lost_columns(table_name, released_rows, migrated_rows):
    """Return the released columns whose values are in no column of `migrated_rows`, whatever its name."""
    migrated_columns = list(transpose_rows(migrated_rows).values())
    lost_columns = []
    for name, values in transpose_rows(released_rows).items():
        if match := next((column for column in migrated_columns if is_column_kept(values, column)), None):
            migrated_columns.remove(match)
        elif f"{table_name}.{name}" not in RECOMPUTED_COLUMNS:
            lost_columns.append(f"{table_name}.{name}")
    return lost_columns


def test_migrations_keep_every_column_of_every_table(database_factory):
    database_url = database_factory()
    load_released_database(database_url)
    engine = create_database_engine(database_url)
    released_tables = read_tables(engine)
    migrate_database(engine)
    migrated_tables = read_tables(engine)
    engine.dispose()

    assert released_tables.keys() == RELEASED_TABLES.keys()
    for name, rows in released_tables.items():
        assert rows and all(row in rows for row in RELEASED_TABLES[name]), name
        assert min((list_lost_columns(name, rows, other) for other in migrated_tables.values()), key=len) == []
