import pytest
from sqlalchemy import func, select

from bot.db.engine import create_database_engine
from bot.db.migrations.runner import migrate_database
from bot.db.sqlite_to_postgres import DatabaseCopyError, copy_database
from tests.support.sample_rows import VALUES_BY_TYPE, insert_sample_rows, read_all_rows


@pytest.fixture
def target(postgres):
    engine = create_database_engine(postgres.create_database())
    yield engine
    engine.dispose()


@pytest.fixture
def source(tmp_path):
    engine = create_database_engine(f"sqlite:///{tmp_path}/old.db")
    migrate_database(engine)
    rows = insert_sample_rows(engine)
    engine.dispose()
    return tmp_path / "old.db", rows


def test_copy_keeps_every_value_and_advances_sequences(source, target):
    path, rows = source
    assert copy_database(path, target) == 2 * len(rows)
    assert read_all_rows(target) == rows
    with target.connect() as connection:
        assert connection.scalar(select(func.nextval("jobs_id_seq"))) == VALUES_BY_TYPE[int] + 2


def test_failed_copy_leaves_target_empty(source, target):
    path, _ = source
    migrate_database(target)
    with target.begin() as connection:
        connection.exec_driver_sql("ALTER TABLE occurrences ADD CHECK (false)")
    with pytest.raises(DatabaseCopyError, match="occurrences"):
        copy_database(path, target)
    assert not any(read_all_rows(target).values())


@pytest.mark.parametrize(
    ("text", "cause"), [(None, "no file"), ("", "flakebot release"), ("x" * 200, "not a database")]
)
def test_invalid_source_file_is_reported(tmp_path, target, text, cause):
    if text is not None:
        (tmp_path / "old.db").write_text(text)
    with pytest.raises(DatabaseCopyError, match=cause):
        copy_database(tmp_path / "old.db", target)
    assert read_all_rows(target) == {}
