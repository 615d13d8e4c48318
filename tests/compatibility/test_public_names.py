"""Every name of the release that needs no running service is still there. Additions pass without an edit."""

import json

import pytest
from pydantic import TypeAdapter

from bot.domain.failure import Failure
from bot.parsing.logs import parse_log
from bot.signatures.signature import compute_root_cause_id, compute_signature
from tests.compatibility.public_names import (
    capture_upload_body,
    collect_declared_names,
    collect_offline_output_keys,
    list_key_paths,
)
from tests.compatibility.release import FIXTURE_DIRECTORY, PUBLIC_NAMES, read_fixture


@pytest.mark.parametrize(
    "category",
    ["commands and options", "settings keys", "environment variables", "credentials variables", "enum values"],
)
def test_declared_names_are_kept(category):
    assert set(PUBLIC_NAMES[category]) <= set(collect_declared_names()[category])


def test_offline_commands_keep_their_json_keys():
    for command, key_paths in collect_offline_output_keys(FIXTURE_DIRECTORY).items():
        assert set(PUBLIC_NAMES[command]) <= set(key_paths), command


def test_upload_command_sends_the_released_format():
    released_body = json.loads(read_fixture("upload.json"))
    body = capture_upload_body(FIXTURE_DIRECTORY / "upload.log", released_body["commit"], released_body["pull_number"])
    assert set(list_key_paths(released_body)) <= set(list_key_paths(body))
    assert all(body[key] == value for key, value in released_body.items() if key != "reading")


def test_released_gate_log_line_is_recognized():
    assert parse_log([read_fixture("gate.log").encode()], has_failed=False).gated


@pytest.mark.parametrize("line", read_fixture("signatures.jsonl").splitlines(), ids=lambda line: line[15:27])
def test_signature_and_root_cause_ids_are_stable(line):
    """Both are stored, so only a change that also recomputes the stored ids may alter them."""
    expected = json.loads(line)
    failure = TypeAdapter(Failure).validate_python(expected["failure"])
    assert (compute_signature(failure).id, compute_root_cause_id(failure)) == (expected["signature"], expected["cause"])
