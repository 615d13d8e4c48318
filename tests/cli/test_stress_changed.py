"""`flakebot stress --changed`, in clones like those of actions/checkout."""

import json
import shlex
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import yaml

from bot.parsing.logs import parse_log
from tests.cli.stress_project import FLAKEBOT, FLAKY_TEST, PYTEST, STABLE_TEST, Project

ARGUMENTS = ("--changed", "--runs", "2", "--", *PYTEST, "{tests}")


@pytest.fixture
def origin(tmp_path):
    project = Project.create_in_directory(tmp_path)
    project.commit_files({"tests/test_old.py": FLAKY_TEST, "tests/test_moved.py": STABLE_TEST})
    return project


@pytest.fixture
def check_out_pull_request(origin, tmp_path):
    def check_out(files, body=None, reference="merge"):
        base_commit = origin.run_git("rev-parse", "HEAD")
        origin.run_git("checkout", "-b", "head")
        origin.run_git("mv", "tests/test_moved.py", "tests/test_renamed.py")
        origin.commit_files(files)
        head_commit = origin.commit_files({"README.md": "second commit"})
        origin.run_git("checkout", "main")
        origin.commit_files({"tests/test_of_main.py": FLAKY_TEST + "# main\n"})
        origin.run_git("checkout", "-b", "merge")
        origin.run_git("merge", "--no-edit", "head")
        origin.run_git("clone", "--depth=1", f"--branch={reference}", origin.directory.as_uri(), "../clone")
        pull_request = {"title": "Change", "body": body, "base": {"sha": base_commit}, "head": {"sha": head_commit}}
        (tmp_path / "event.json").write_text(json.dumps({"pull_request": pull_request}))
        variables = {"GITHUB_EVENT_PATH": str(tmp_path / "event.json"), "GITHUB_REPOSITORY": "acme/shop"}
        return Project(tmp_path / "clone", variables)

    return check_out


@pytest.fixture
def serve_json(tmp_path):
    """Serve JSON documents by path on loopback, and return the root URL."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "server"))
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def serve_document(path, document):
        (tmp_path / "server" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "server" / path).write_text(json.dumps(document))
        return f"http://127.0.0.1:{server.server_port}"

    yield serve_document
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("reference", ["merge", "head"])
def test_shallow_checkout_selects_only_the_pull_requests_files(check_out_pull_request, reference):
    name = "-x $(touch marker)/test_new.py"
    clone = check_out_pull_request({name: FLAKY_TEST + "# new\n", "cart.py": ""}, reference=reference)
    result = clone.run_command(FLAKEBOT, "stress", *ARGUMENTS)
    log = parse_log([(result.stderr + result.stdout).encode()])
    (summary,) = log.stress_summaries
    assert (result.returncode, summary.result, summary.test_files) == (1, "flaky", (name,))
    assert [failure.test for failure in log.failures] == [None]
    assert not (clone.directory / "marker").exists()


def test_no_changed_test_runs_nothing_and_imports_no_network_library(check_out_pull_request):
    clone = check_out_pull_request({"cart.py": ""})
    clone.variables["PYTHONPROFILEIMPORTTIME"] = "1"
    result = clone.run_command(FLAKEBOT, "stress", *ARGUMENTS)
    assert (result.returncode, result.stdout.startswith("flakebot stress: skipped: ")) == (0, True)
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported_modules
    assert not imported_modules & {"requests", "sqlalchemy", "flask", "celery"}


def test_push_event_selects_nothing(check_out_pull_request, tmp_path):
    clone = check_out_pull_request({"test_new.py": FLAKY_TEST})
    (tmp_path / "event.json").write_text('{"ref": "refs/heads/main"}')
    assert clone.run_stress(*ARGUMENTS)[1]["result"] == "skipped"


def test_failed_fetch_names_the_remedy(check_out_pull_request):
    clone = check_out_pull_request({"test_new.py": FLAKY_TEST})
    clone.run_git("remote", "set-url", "origin", "../absent")
    status, summary = clone.run_stress(*ARGUMENTS)
    assert (status, "fetch-depth: 2" in summary["error"]) == (2, True)


def test_false_fix_is_caught_through_the_issues_text(check_out_pull_request, serve_json):
    clone = check_out_pull_request({"cart.py": ""}, body="Fixes #1, closes #2 and resolves #3")
    serve_json("repos/acme/shop/issues/1", {"title": "[FLAKY] tests/test_old.py::test_total"})
    url = serve_json("repos/acme/shop/issues/2", {"title": "Rename tests/test_renamed.py::test_total"})
    clone.variables |= {"GITHUB_API_URL": url, "FLAKEBOT_URL": url}
    status, summary = clone.run_stress(*ARGUMENTS)
    assert (status, summary["issues"], summary["test_files"]) == (1, [1], ["tests/test_old.py"])


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_old.py": f"import pytest\ndef test_other(): ...\n@pytest.mark.skip\n{STABLE_TEST}"},
        {"tests/test_old.py": "def test_sum(): ...\n"},
        {"tests/test_old.py": f"{FLAKY_TEST}def test_other(): ...\n", "pytest.ini": "[pytest]\naddopts = -k other\n"},
    ],
    ids=["skipped", "renamed", "deselected"],
)
def test_fix_that_disables_the_flaky_test_is_inconclusive(check_out_pull_request, serve_json, files):
    clone = check_out_pull_request(files, body="Fixes #1")
    issue = {"failures": [{"test": "tests/test_old.py::test_total"}]}
    clone.variables["FLAKEBOT_URL"] = serve_json("api/issues/1/tests", issue)
    status, summary = clone.run_stress(*ARGUMENTS)
    assert (status, summary["result"], summary["issues"]) == (0, "inconclusive", [1])


def test_service_sets_the_run_count(check_out_pull_request, serve_json):
    clone = check_out_pull_request({"cart.py": ""}, body="Fixes #1")
    issue = {"failures": [{"test": "tests/test_old.py::test_total"}], "required_run_count": 113}
    clone.variables["FLAKEBOT_URL"] = serve_json("api/issues/1/tests", issue)
    _, summary = clone.run_stress("--changed", "--", "ls", "{tests}")
    assert (summary["result"], summary["run_count"]) == ("stable", 113)


def test_local_branch_includes_uncommitted_files(origin):
    origin.run_git("checkout", "-b", "feature")
    origin.commit_files({"tests/test_committed.py": STABLE_TEST})
    (origin.directory / "tests/test_untracked.py").write_text(STABLE_TEST)
    subdirectory = Project(origin.directory / "tests")
    _, summary = subdirectory.run_stress("--since", "main", *ARGUMENTS)
    assert (summary["test_files"], summary["test_count"]) == (["test_committed.py", "test_untracked.py"], 2)


def test_action_passes_file_names_as_arguments(check_out_pull_request, tmp_path):
    clone = check_out_pull_request({"a;b $(touch marker)/test_new.py": FLAKY_TEST + "# new\n"})
    steps = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())["runs"]["steps"]
    script = next(step["run"] for step in steps if step.get("id") == "stress")
    (tmp_path / "flakebot").symlink_to(sys.prefix)  # as if an earlier step had installed it
    command = f"{shlex.join(PYTEST)} {{tests}}\n"
    clone.variables |= {"RUNNER_TEMP": str(tmp_path), "STRESS_COMMAND": command, "STRESS_OPTIONS": "--runs 2\n"}
    result = clone.run_command("/bin/bash", "-eo", "pipefail", "-c", script)
    assert (result.returncode, "flaky: 1 of 2 runs failed" in result.stdout) == (1, True)
    assert not (clone.directory / "marker").exists()
