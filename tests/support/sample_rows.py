"""Sample rows for any schema, so that a new table or migration needs no new test."""

from datetime import date, datetime

from sqlalchemy import JSON, insert, select

from bot.db.sqlite_to_postgres import reflect_tables

# A literal, like a stored value: it must stay readable when the class changes.
FAILURE_JSON = (
    '{"test":"test_total","kind":"crash","error_type":"KeyError","frames":[{"path":"cart.py","function":"add"}]}'
)
VALUES_BY_TYPE = {
    bool: True,
    int: 5_000_000_001,
    float: 0.25,
    str: "tab\t, line\n, back\\slash, 'quotes\", \\N and ünïcode 🎲",
    bytes: b"\0\xff\\x",
    date: date(2026, 3, 2),
    datetime: datetime.fromisoformat("2026-03-02T10:00:00.123456"),
}


def insert_sample_rows(engine):
    """Insert two rows per table, one with every column set and one with every nullable column NULL."""
    with engine.begin() as connection:
        for table in reflect_tables(connection):
            connection.execute(
                insert(table).values({column.name: _build_sample_value(column, 0) for column in table.c})
            )
            connection.execute(
                insert(table).values({c.name: _build_sample_value(c, 1) for c in table.c if not c.nullable})
            )
    return read_all_rows(engine)


def read_all_rows(engine):
    with engine.connect() as connection:
        return {
            table.name: [dict(row) for row in connection.execute(select(table).order_by(*table.primary_key)).mappings()]
            for table in reflect_tables(connection)
        }


def _build_sample_value(column, row_index):
    """Return a value that depends only on the column's type and `row_index`, so that foreign keys match."""
    if column.name in ("failure", "example"):
        return FAILURE_JSON
    if column.name == "stress_summaries":
        return '[{"result":"flaky","run_count":8,"failed_run_count":3}]'
    if isinstance(column.type, JSON):
        return [VALUES_BY_TYPE[str]]
    python_type = column.type.python_type
    return (
        VALUES_BY_TYPE[python_type] + python_type(row_index)
        if python_type in (int, str)
        else VALUES_BY_TYPE[python_type]
    )
