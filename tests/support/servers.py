"""Temporary PostgreSQL and Redis servers on loopback, which can be killed and restarted."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path
from uuid import uuid4

import psycopg
import redis

from bot.fakes.service_process import get_free_port, wait_until


def find_executable(name):
    """Return the path of `name`, or None. Debian installs PostgreSQL's programs outside PATH."""
    return shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)


class LocalServer(AbstractContextManager):
    user, kill_signal, connection_error = None, signal.SIGKILL, ()

    def __init__(self):
        self.port, self.directory = get_free_port(), tempfile.mkdtemp()

    def __enter__(self):
        self.start_server()
        return self

    def __exit__(self, *_):
        self.kill_server()
        shutil.rmtree(self.directory)

    def start_server(self):
        self.process = self.spawn_process(*self.command)
        wait_until(self.is_ready)

    def kill_server(self):
        self.process.send_signal(self.kill_signal)
        self.process.wait()

    def spawn_process(self, name, *arguments):
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(
            [find_executable(name), *map(str, arguments)], cwd=self.directory, user=self.user, **streams
        )

    def is_ready(self):
        assert self.process.poll() is None, f"{self.command[0]} did not start"
        try:
            self.ping_server()
        except self.connection_error:
            return False
        return True


class PostgresServer(LocalServer):
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    kill_signal = signal.SIGQUIT  # An immediate shutdown, which is followed by crash recovery.
    connection_error = psycopg.OperationalError

    def __init__(self):
        super().__init__()
        self.url = f"postgresql://flakebot@127.0.0.1:{self.port}"
        self.command = ["postgres", "-D", ".", "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        shutil.chown(self.directory, self.user or os.geteuid())
        initdb = self.spawn_process("initdb", "-D", ".", "-U", "flakebot", "-A", "trust", "-E", "UTF8", "--no-sync")
        assert initdb.wait() == 0

    def ping_server(self):
        self.execute_statement("SELECT 1")

    def create_database(self, template="template1"):
        name = f"flakebot_{uuid4().hex}"
        self.execute_statement(f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"{self.url}/{name}"

    def execute_statement(self, statement):
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(statement)


class RedisServer(LocalServer):
    connection_error = redis.ConnectionError

    def __init__(self):
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.command = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    def ping_server(self):
        redis.Redis.from_url(self.url).ping()

    def delete_all_keys(self):
        redis.Redis.from_url(self.url).flushall()
