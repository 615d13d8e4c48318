"""What the commands say when they are run before the service, or with the wrong variables."""

import re

import pytest
from typer.testing import CliRunner

from bot.cli.app import app


def test_version_is_printed():
    result = CliRunner().invoke(app, ["--version"])
    assert result.exit_code == 0 and re.fullmatch(r"flakebot \d+\.\d+\S*\n", result.stdout)


def test_command_without_database_names_the_sqlite_file(tmp_path):
    variables = {"FLAKEBOT_HOME": str(tmp_path), "DATABASE_URL": ""}
    result = CliRunner().invoke(app, ["token", "acme/shop"], env=variables)
    assert result.exit_code == 1
    assert f"{tmp_path}/flakebot.db is not usable. Set FLAKEBOT_HOME" in result.stderr


@pytest.mark.parametrize(
    "arguments", [["status", "acme/shop#1"], ["upload", "--commit", "a" * 40, "--job", "test", "-"]]
)
def test_service_url_without_scheme_is_reported(arguments):
    result = CliRunner().invoke(app, arguments, input="1 passed\n", env={"FLAKEBOT_URL": "127.0.0.1:1"})
    assert re.search("FLAKEBOT_URL .* with https:// or http://", result.stderr)
