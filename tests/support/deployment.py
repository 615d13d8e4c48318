"""Real flakebot processes against the fake GitHub: `serve` on SQLite, or the Procfile's on PostgreSQL and Redis."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from bot.db.engine import create_database_engine, create_session_factory
from bot.db.migrations.runner import migrate_database
from bot.fakes.github.server import FakeGitHub
from bot.fakes.service_process import (
    is_port_listening,
    prepare_service_environment,
    start_service_process,
    wait_until,
    wait_until_service_idle,
)
from bot.tasks.queue import is_queue_idle
from tests.support.servers import PostgresServer, RedisServer


class Deployment(ExitStack):
    def __init__(self, *, servers, workers=2):
        super().__init__()
        self.github, data_directory = (
            self.enter_context(FakeGitHub()),
            Path(self.enter_context(tempfile.TemporaryDirectory())),
        )
        self.variables = prepare_service_environment(self.github, data_directory) | {"LOG_LEVEL": "error"}
        self.variables["DATABASE_URL"] = f"sqlite:///{data_directory}/flakebot.db"
        self.commands, self.processes = ["web", "beat", *["worker"] * workers] if servers else ["serve"], {}
        if servers:
            self.postgres, self.redis = self.enter_context(PostgresServer()), self.enter_context(RedisServer())
            self.variables |= {"DATABASE_URL": self.postgres.create_database(), "REDIS_URL": self.redis.url}
        self.engine = create_database_engine(self.variables["DATABASE_URL"])
        self.session_factory = create_session_factory(self.engine)
        self.callback(self.engine.dispose)
        self.callback(lambda: [self.kill_process(index) for index in self.processes])
        migrate_database(self.engine)

    def __enter__(self):
        self.start_stopped_processes()
        self.wait_until_idle()
        return self

    def start_stopped_processes(self):
        """Start every process that is not running, as a supervisor does."""
        for index, command in enumerate(self.commands):
            if index not in self.processes or self.processes[index].poll() is not None:
                self.processes[index] = start_service_process(command, self.variables)
        wait_until(lambda: is_port_listening(int(self.variables["PORT"])))

    def kill_process(self, index):
        self.processes[index].kill()
        self.processes[index].wait()

    def wait_until_idle(self, timeout_seconds=300):
        wait_until_service_idle(self.github, lambda: self.run_query(is_queue_idle), timeout_seconds)

    def run_query(self, query):
        with self.session_factory.begin() as session:
            return query(session)
