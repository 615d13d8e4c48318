import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, Table, select

from bot.db.engine import create_database_engine, create_session_factory
from bot.db.migrations.runner import build_alembic_config, migrate_database
from bot.db.models.base import Base
from tests.support.sample_rows import insert_sample_rows, read_all_rows

SCRIPTS = ScriptDirectory.from_config(build_alembic_config(None))
RENAMES = SCRIPTS.get_revision("0003").module
REVISIONS = [script.revision for script in SCRIPTS.walk_revisions()]


def test_migrations_produce_schema_of_models(engine):
    migrate_database(engine)  # A second time, as each release does.
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


@pytest.mark.parametrize("revision", REVISIONS)
def test_database_of_any_revision_keeps_all_rows(database_factory, revision):
    engine = create_database_engine(database_factory())
    migrate_database(engine, revision)
    written = insert_sample_rows(engine)
    migrate_database(engine)
    with create_session_factory(engine)() as session:
        loaded_row_count = sum(len(session.scalars(select(mapper)).all()) for mapper in Base.registry.mappers)
    opened = read_all_rows(engine)
    engine.dispose()
    assert loaded_row_count == sum(map(len, written.values()))
    for table_name, written_rows in written.items():
        table_name = RENAMES.TABLE_NAMES.get(table_name, table_name)
        column_names = RENAMES.COLUMN_NAMES.get(table_name, {})
        for old, new in zip(written_rows, opened[table_name], strict=True):
            assert {column_names.get(name, name): value for name, value in old.items()}.items() <= new.items()


@pytest.mark.parametrize(("conclusion", "expected_attempts"), [("success", [2, None]), ("failure", [None, None])])
def test_stored_failure_is_replaced_only_in_a_run_that_passed(database_factory, conclusion, expected_attempts):
    engine = create_database_engine(database_factory())
    migrate_database(engine, "0010")
    job = insert_sample_rows(engine)["jobs"][0]
    with engine.begin() as connection:
        jobs, runs = (Table(name, MetaData(), autoload_with=connection) for name in ("jobs", "runs"))
        connection.execute(runs.update().values(provider="actions", conclusion=conclusion, attempt=2))
        connection.execute(jobs.update().values(conclusion="failure", attempt=1))
        connection.execute(jobs.insert().values(dict(job) | {"id": 999, "external_id": "rerun", "attempt": 2}))
    migrate_database(engine)
    attempts_by_id = {row["id"]: row["replaced_in_attempt"] for row in read_all_rows(engine)["jobs"]}
    engine.dispose()
    assert [attempts_by_id[job["id"]], attempts_by_id[999]] == expected_attempts
