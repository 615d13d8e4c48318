"""The data that the first release wrote, and the current service started on it."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import requests
import time_machine
from typer.testing import CliRunner

from bot.cli.app import app
from bot.db.engine import create_database_engine
from bot.db.migrations.runner import migrate_database
from bot.fakes.github.repository import Repository
from bot.fakes.github.server import FakeGitHub
from bot.fakes.jenkins.server import FakeJenkins
from bot.fakes.service_process import prepare_service_environment, wait_until_service_idle
from bot.services.runtime import Runtime
from bot.tasks.queue import is_queue_idle
from config.environment.settings import load_settings
from tests.compatibility.database_dump import parse_dump, write_tables
from tests.compatibility.github_snapshot import restore_repository
from workers.cli import app as cli_app

SCHEMA_REVISION = "0001"
FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures" / SCHEMA_REVISION
PRIVATE_TEXTS = ("ledger-internal-7", "archive-internal-9")  # In the Jenkins build's output, and in the upload.


def read_fixture(name):
    return (FIXTURE_DIRECTORY / name).read_text(encoding="utf-8")


MANIFEST, PUBLIC_NAMES, GITHUB_SNAPSHOT = (
    json.loads(read_fixture(f"{name}.json")) for name in ("manifest", "public_names", "github")
)
RELEASED_TABLES = parse_dump(read_fixture("database.jsonl"))
CI_HEADERS = {"Authorization": f"Bearer {MANIFEST['ci_token']}"}


def load_released_database(database_url):
    engine = create_database_engine(database_url)
    migrate_database(engine, SCHEMA_REVISION)
    write_tables(engine, RELEASED_TABLES)
    engine.dispose()


@dataclass
class UpgradedService:
    runtime: Runtime
    github: FakeGitHub
    repository: Repository
    variables: dict[str, str]

    @property
    def base_url(self):
        return self.variables["PUBLIC_URL"]

    def fetch_as_owner(self, path):
        headers = {"Authorization": f"Bearer {self.github.create_personal_token('owner')}"}
        response = requests.get(self.base_url + path, headers=headers, timeout=30)
        assert response.status_code == 200, path
        return response

    def run_command(self, *arguments):
        result = CliRunner().invoke(app, arguments, env=self.variables, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def get_pull(self, name):
        return self.repository.issues_by_number[MANIFEST["pulls"][name]]

    def wait_until_idle(self):
        def is_service_idle():
            with self.runtime.session_factory() as session:
                return is_queue_idle(session)

        wait_until_service_idle(self.github, is_service_idle, 120)


@contextmanager
def upgrade_release(database_url, data_directory):
    """Load the released data and run `flakebot release` on it, with the clock at one minute after the recording."""
    upgrade_time = datetime.fromisoformat(MANIFEST["recorded_at"]) + timedelta(minutes=1)
    with time_machine.travel(upgrade_time), FakeGitHub() as github, FakeJenkins() as jenkins:
        load_released_database(database_url)
        repository = restore_repository(github, GITHUB_SNAPSHOT)
        variables = prepare_service_environment(github, data_directory) | {"DATABASE_URL": database_url}
        variables |= {"JENKINS_URL": jenkins.url, "JENKINS_USER": jenkins.user, "JENKINS_TOKEN": jenkins.token}
        with patch.dict("os.environ", variables, clear=True):
            assert CliRunner().invoke(cli_app, ["release"], catch_exceptions=False).exit_code == 0
            service = Runtime(load_settings())
            try:
                yield UpgradedService(service, github, repository, variables)
            finally:
                service.engine.dispose()


def list_marked_comments(issue, marker):
    return [comment for comment in issue.comments if comment.body.startswith(f"<!-- flakebot:{marker}")]
