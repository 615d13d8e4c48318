"""The database engine and session factory. Packages without SQL import `Session` and `DBAPIError` from here."""

import sqlite3

from sqlalchemy import Engine, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, sessionmaker

__all__ = ["DBAPIError", "Session", "create_database_engine", "create_session_factory"]

STATEMENT_CACHE_SIZE = 1500  # The service has more distinct statements than the default caches hold.


def create_database_engine(url: str) -> Engine:
    """Create the engine for `url`. Its errors omit statement parameters, which may hold private output."""
    options = {"pool_size": 20, "query_cache_size": STATEMENT_CACHE_SIZE, "hide_parameters": True}
    if not url.startswith("sqlite"):
        return create_engine(url, pool_pre_ping=True, **options)
    # A write through one connection invalidates the page caches of the others, so the last one used is reused first.
    connect_args = {"timeout": 30, "cached_statements": STATEMENT_CACHE_SIZE}
    engine = create_engine(url, pool_use_lifo=True, connect_args=connect_args, **options)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def create_session_factory(engine: Engine) -> sessionmaker[Session]:
    return sessionmaker(engine, expire_on_commit=False)


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
