"""What the web app and the CLI return for the release's database, before any worker has run."""

import json

import pytest
import requests

from tests.compatibility.public_names import fetch_metric_names, list_key_paths, run_json_command
from tests.compatibility.release import (
    CI_HEADERS,
    MANIFEST,
    PRIVATE_TEXTS,
    PUBLIC_NAMES,
    RELEASED_TABLES,
    read_fixture,
    upgrade_release,
)
from workers.processes import Component, run_components

REPOSITORY_PATH = "/api/repos/acme/shop"
API_PATHS = [name for name in PUBLIC_NAMES if name.startswith("/api/")]
# Migration 0002 hides error text until a worker has found it in the job's log. `test_upgraded_service` covers these.
ERROR_DEPENDENT_KEYS = (".diagnosis.advice.", ".diagnosis.commands.")


@pytest.fixture(scope="module")
def upgraded(database_factory, tmp_path_factory):
    with (
        upgrade_release(database_factory(), tmp_path_factory.mktemp("data")) as upgraded_service,
        run_components(upgraded_service.runtime, [Component.WEB]),
    ):
        yield upgraded_service


def list_changed_keys(actual, expected):
    return [key for key in expected if not is_extension_of(actual[key], expected[key])]


def is_extension_of(actual, expected):
    """Return whether `actual` equals `expected` but for added keys, which a released client ignores."""
    if isinstance(expected, dict):
        return not list_changed_keys(actual, expected)
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(is_extension_of, actual, expected, strict=True))
    return actual == expected


@pytest.mark.parametrize("path", API_PATHS)
def test_json_api_keeps_every_key(upgraded, path):
    expected_keys = {key for key in PUBLIC_NAMES[path] if not key.startswith(ERROR_DEPENDENT_KEYS)}
    assert expected_keys <= set(list_key_paths(upgraded.fetch_as_owner(path).json()))


def test_flakes_command_keeps_its_json_keys(upgraded):
    output = run_json_command("flakes", "acme/shop", variables=upgraded.variables)
    assert set(PUBLIC_NAMES["flakes --json"]) <= set(list_key_paths(output))


def test_metrics_keep_their_names_and_labels(upgraded):
    assert set(PUBLIC_NAMES["metrics"]) <= set(fetch_metric_names(upgraded.base_url))


@pytest.mark.parametrize("sort_key", ["seconds", "pulls", "failures", "last_seen"])
def test_flakes_keep_their_statistics_issues_and_quarantines(upgraded, sort_key):
    page = upgraded.fetch_as_owner(f"{REPOSITORY_PATH}/flakes?sort={sort_key}").json()["flakes"]
    flakes_by_id = {flake["id"]: flake for flake in page["items"]}
    for expected in MANIFEST["flakes"]:
        assert list_changed_keys(flakes_by_id[expected["id"]], expected) in ([], ["error"])


def test_every_page_renders_without_private_output(upgraded):
    assert all(text in json.dumps(RELEASED_TABLES["faults"]) for text in PRIVATE_TEXTS)
    paths = [*API_PATHS, *(f"{REPOSITORY_PATH}/flakes/{row['id']}" for row in RELEASED_TABLES["faults"])]
    paths += [f"{REPOSITORY_PATH}/activity?pull={number}" for number in MANIFEST["pulls"].values()]
    paths += [path.removeprefix("/api/repos") or "/" for path in paths]
    responses = [upgraded.fetch_as_owner(path) for path in paths]
    responses.append(requests.get(f"{upgraded.base_url}/api/quarantine?repository=acme/shop", timeout=30))
    assert responses[-1].status_code == 200
    assert [response.url for response in responses if any(text in response.text for text in PRIVATE_TEXTS)] == []


def test_released_gate_can_read_the_quarantine_list(upgraded):
    """It sends a token that the release issued, and matches on the `failure` of each entry."""
    response = requests.get(f"{upgraded.base_url}/api/quarantine?repository=acme/shop", headers=CI_HEADERS, timeout=30)
    entries = {entry["failure"]["test"]: entry for entry in response.json()["quarantined"]}
    expected_entries = json.loads(read_fixture("quarantine.json"))["quarantined"]
    assert len(entries) == len(expected_entries) == 2
    for expected in expected_entries:
        entry = entries[expected["failure"]["test"]]
        assert list_changed_keys(entry["failure"], expected["failure"]) in ([], ["private"])  # The gate ignores it.
        assert (entry["issue"], entry["until"]) == (expected["issue"], expected["until"])
