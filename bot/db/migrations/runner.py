"""Running the Alembic migrations."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine


def migrate_database(engine: Engine, revision: str = "head") -> None:
    """Upgrade the schema to `revision` in one transaction."""
    with engine.connect() as connection:
        is_sqlite = engine.dialect.name == "sqlite"
        if is_sqlite:  # A batch migration drops the old table, which would cascade to the rows that reference it.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # The driver does not begin a transaction for DDL.
        command.upgrade(build_alembic_config(connection), revision)
        connection.commit()
        if is_sqlite:
            connection.exec_driver_sql("PRAGMA foreign_keys = ON")


def is_migrated(connection: Connection) -> bool:
    """Return whether the schema is at the latest revision."""
    revision = MigrationContext.configure(connection).get_current_revision()
    return revision == ScriptDirectory.from_config(build_alembic_config(connection)).get_current_head()


def build_alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "bot.db:migrations")
    return config
