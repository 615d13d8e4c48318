"""`python -m bot.db.migrations "What changes"` writes the migration from the last one to the models."""

import sys

from alembic import command
from alembic.script import ScriptDirectory

from bot.db.engine import create_database_engine
from bot.db.migrations.runner import build_alembic_config, migrate_database

engine = create_database_engine("sqlite://")
migrate_database(engine)
with engine.begin() as connection:
    config = build_alembic_config(connection)
    number = int(ScriptDirectory.from_config(config).get_current_head() or 0) + 1
    command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")
