"""Collecting the names that users' programs and configuration depend on, as sorted lists of strings."""

import json
import logging
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from subprocess import run

import requests
import time_machine
from flask import Flask, request
from prometheus_client.parser import text_string_to_metric_families
from typer.main import get_command
from typer.testing import CliRunner

from bot.analytics.flake_list import FlakeSortOrder
from bot.analytics.flake_statistics import Trend
from bot.classification.verdict import VerdictLabel
from bot.cli.app import app
from bot.diagnosis.causes import CauseCategory
from bot.domain.failure import FailureKind
from bot.fakes.github.server import FakeGitHub
from bot.fakes.loopback import LoopbackServer
from bot.tasks.types import TaskType
from config.environment.credentials import AppCredentials
from config.environment.settings import Settings
from config.repository.settings import RepositorySettings
from workers.cli import app as cli_app
from workers.logs import JsonLogFormatter

FLAKEBOT = str(Path(sys.executable).with_name("flakebot"))


def list_key_paths(value, prefix=""):
    """Return the dotted path of every key in the JSON `value`, at every depth. `[]` stands for any list index."""
    if isinstance(value, list):
        return sorted({path for item in value for path in list_key_paths(item, f"{prefix}[]")})
    if isinstance(value, dict):
        children = {f"{prefix}.{key}": item for key, item in value.items()}
        return sorted({*children, *(path for name, item in children.items() for path in list_key_paths(item, name))})
    return []


def list_schema_keys(schema, definitions, prefix=""):
    """Return the dotted path of every property in the JSON Schema `schema`."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    paths = [f"{prefix}={value}" for value in schema.get("enum", [])]
    for variant in [*schema.get("anyOf", []), *filter(None, [schema.get("items")])]:
        paths += list_schema_keys(variant, definitions, prefix)
    for key, child in schema.get("properties", {}).items():
        paths += [f"{prefix}.{key}", *list_schema_keys(child, definitions, f"{prefix}.{key}")]
    return sorted(paths)


def collect_declared_names():
    """Return the CLI's commands and options, the settings keys, the environment variables and the enum values."""
    commands = get_command(app).commands | get_command(cli_app).commands
    options = [
        f"{name} {option}"
        for name, command in commands.items()
        for parameter in command.params
        for option in parameter.opts
        if option.startswith("-")
    ]
    settings_schema = RepositorySettings.model_json_schema()
    enums = {
        "task": TaskType,
        "sort": FlakeSortOrder,
        "trend": Trend,
        "cause": CauseCategory,
        "verdict": VerdictLabel,
        "kind": FailureKind,
    }
    return {
        "commands and options": sorted([*commands, *options]),
        "settings keys": list_schema_keys(settings_schema, settings_schema["$defs"]),
        "environment variables": sorted(field.validation_alias for field in Settings.model_fields.values()),
        "credentials variables": sorted(AppCredentials(1, "key", "secret", "id", "secret").to_environment_variables()),
        "enum values": sorted(f"{name}={member.value}" for name, enum in enums.items() for member in enum),
    }


def run_json_command(*arguments, variables=None):
    """Run a command with `--json` in this process, where the clock may be shifted, and return its parsed lines."""
    result = CliRunner().invoke(app, [*arguments, "--json"], env=variables, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def collect_offline_output_keys(directory):
    """Return the keys that `explain`, `replay` and `scan` print for the input files in `directory`."""
    log_path = directory / "failure.log"
    with FakeGitHub() as github:
        repository = github.create_repository("acme/scanned", install=False)
        with time_machine.travel(datetime.now(UTC) - timedelta(hours=1)):  # `scan` reads only runs that have ended.
            repository.head.run_workflow(failed={"test": log_path.read_text()}).rerun_failed_jobs().finish_attempt()
        variables = {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": github.create_personal_token("owner")}
        scan_output = run_json_command("scan", "acme/scanned", variables=variables)
    return {
        "explain --json": list_key_paths(run_json_command("explain", str(log_path))),
        "replay --json": list_key_paths(run_json_command("replay", str(directory / "history.jsonl"))),
        "scan --json": list_key_paths(scan_output),
    }


def capture_upload_body(log_path, commit, pull_number):
    """Return the JSON body that `flakebot upload` sends for `log_path`."""
    bodies, receiver = [], Flask("receiver")

    @receiver.post("/api/uploads")
    def receive_upload():
        bodies.append(request.get_json())
        return {"stored": True}, 202

    server = LoopbackServer(receiver)
    options = [f"--commit={commit}", f"--pull={pull_number}", "--branch=patch", "--job=integration", "--attempt=1"]
    options += ["--check=integration", "--url=https://ci.example/builds/7"]
    try:
        run([FLAKEBOT, "upload", log_path, *options], env={"FLAKEBOT_URL": server.url}, check=True, timeout=60)
    finally:
        server.stop_server()
    [body] = bodies
    return body


def fetch_metric_names(base_url):
    """Return each sample's name, type and labels, except histogram bounds and installation ids."""
    families = text_string_to_metric_families(requests.get(f"{base_url}/metrics", timeout=30).text)
    return sorted(
        {
            f"{sample.name} {family.type} {label if label in ('le', 'installation') else f'{label}={value}'}"
            for family in families
            for sample in family.samples
            for label, value in (sample.labels or {"labels": "none"}).items()
        }
    )


@contextmanager
def capture_log_fields(settings):
    """Yield a set that collects the field names of the JSON log lines written inside the block."""
    field_names, formatter, logger = set(), JsonLogFormatter(settings), logging.getLogger("bot")

    class FieldCollector(logging.Handler):
        def emit(self, record):
            field_names.update(json.loads(formatter.format(record)))

    handler, previous_level = FieldCollector(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield field_names
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
