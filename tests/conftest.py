"""Command-line options and the fixtures that every test package shares."""

import gc
import os
import shutil
import sqlite3

import pytest
from hypothesis import settings
from sqlalchemy import Engine, event, make_url

from bot.db.engine import create_database_engine, create_session_factory
from bot.db.migrations.runner import migrate_database
from bot.fakes.github.server import FakeGitHub
from tests.support.servers import PostgresServer, RedisServer, find_executable
from tests.support.time_travel import control_clock

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@event.listens_for(Engine, "connect")
def disable_sqlite_fsync(connection, _):
    """Skip fsync in the test process. Services that tests start as subprocesses keep it."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")


def pytest_configure(config):
    # Hypothesis reports its own random generator, whose reference count it misjudges on Python 3.15.
    config.addinivalue_line("filterwarnings", "ignore:It looks like `register_random` was passed")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Exclude the imported modules from garbage collection, which would traverse them again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Use one more process than there are cores, because some tests wait for timeouts."""
    return os.process_cpu_count() + 1


def pytest_addoption(parser):
    parser.addoption("--servers", action="store_true", help="run on PostgreSQL and Redis, and fail any test that skips")
    parser.addoption("--workers", action="store_true", help="run every scenario with concurrent Celery workers")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.option.servers:
        report.outcome, report.longrepr = "failed", report.longrepr[-1]
    return report


@pytest.fixture(scope="session")
def servers(request):
    """Skip a test that starts PostgreSQL, Redis or Chromium, unless --servers is given."""
    if not request.config.option.servers:
        pytest.skip("runs with --servers")


def run_server(server_class, executable):
    assert find_executable(executable), f"{executable} is not installed"
    with server_class() as server:
        yield server


@pytest.fixture(scope="session")
def postgres(servers):
    yield from run_server(PostgresServer, "initdb")


@pytest.fixture(scope="session")
def redis_server(servers):
    yield from run_server(RedisServer, "redis-server")


@pytest.fixture(scope="session")
def database_factory(request, tmp_path_factory):
    """Return a function that creates an empty database and returns its URL: SQLite, or PostgreSQL with --servers."""
    if request.config.option.servers:
        return request.getfixturevalue("postgres").create_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('database')}/flakebot.db"


@pytest.fixture(scope="session")
def migrated_database_factory(request, database_factory):
    """Like `database_factory`, at the current schema. It copies a template, so the migrations run only once."""
    engine = create_database_engine(database_factory())
    migrate_database(engine)
    engine.dispose()

    def copy_template():
        if request.config.option.servers:
            return database_factory(template=engine.url.database)
        database_url = database_factory()
        shutil.copyfile(engine.url.database, make_url(database_url).database)
        return database_url

    return copy_template


@pytest.fixture
def engine(migrated_database_factory):
    engine = create_database_engine(migrated_database_factory())
    yield engine
    engine.dispose()


@pytest.fixture
def session(engine):
    with create_session_factory(engine)() as session:
        yield session


@pytest.fixture
def github():
    with FakeGitHub() as github:
        yield github


@pytest.fixture
def advance_clock():
    with control_clock() as advance_clock:
        yield advance_clock


@pytest.fixture
def redis_url(servers):
    for server in run_server(RedisServer, "redis-server"):
        yield server.url
