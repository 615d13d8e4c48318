"""A text dump of a database that does not depend on the dialect: JSON Lines, one header and then the rows per table."""

import json
from datetime import date, datetime

from sqlalchemy import JSON, Date, DateTime, LargeBinary, func, null, select

from bot.db.sqlite_to_postgres import reflect_tables


def read_tables(engine):
    """Return `{table name: [row]}`, where each row maps column names to JSON values."""
    with engine.connect() as connection:
        return {
            table.name: [
                {name: encode_value(value) for name, value in row.items()}
                for row in connection.execute(select(table).order_by(*table.primary_key)).mappings()
            ]
            for table in reflect_tables(connection)
        }


def write_tables(engine, tables):
    """Insert the result of `read_tables` into an empty database with the same schema."""
    with engine.begin() as connection:
        for table in reflect_tables(connection):
            for row in tables[table.name]:
                values = {name: decode_value(table.c[name].type, value) for name, value in row.items()}
                connection.execute(table.insert().values(values))
            if engine.dialect.name == "postgresql" and "id" in table.c:
                sequence = func.pg_get_serial_sequence(table.name, "id")
                connection.execute(select(func.setval(sequence, func.max(table.c.id))))


def parse_dump(text):
    tables = {}
    for line in map(json.loads, text.removesuffix("\n").split("\n")):
        if isinstance(line, dict):
            columns, rows = line["columns"], tables.setdefault(line["table"], [])
        else:
            rows.append(dict(zip(columns, line, strict=True)))
    return tables


def encode_value(value):
    if isinstance(value, bytes):
        return value.decode()
    return value.isoformat() if isinstance(value, date) else value


def decode_value(column_type, value):
    if value is None:
        return null() if isinstance(column_type, JSON) else None
    decoders = {DateTime: datetime.fromisoformat, Date: date.fromisoformat, LargeBinary: str.encode}
    return next((decode(value) for base, decode in decoders.items() if isinstance(column_type, base)), value)
