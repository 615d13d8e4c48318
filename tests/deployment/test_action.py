"""The composite action: its list of libraries, and its scripts."""

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import grimp
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.paths import PROJECT_ROOT

PROJECT_PACKAGES = ("bot", "config", "workers")
PLATFORMS = ({"platform_system": "Linux"}, {"platform_system": "Darwin"}, {"platform_system": "Windows"})
FAILING_TEST = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.assertEqual(1, 2)\n"


def read_requirements(name):
    lines = (PROJECT_ROOT / name).read_text(encoding="utf-8").splitlines()
    return [Requirement(line) for line in lines if line and not line.startswith("#")]


def list_imported_distributions():
    """List what the three commands import, also lazily or through the discovery of parsers."""
    graph = grimp.build_graph(*PROJECT_PACKAGES, include_external_packages=True, cache_dir=None)
    discovered = graph.find_descendants("bot.parsing.runners") | graph.find_descendants("bot.parsing.errors")
    roots = ["bot.cli.gate", "bot.cli.upload", "bot.cli.stress", *discovered]
    packages = {module.partition(".")[0] for root in roots for module in graph.find_upstream_modules(root)}
    distributions = metadata.packages_distributions()
    return [distributions[package][0] for package in packages - {*PROJECT_PACKAGES, *sys.stdlib_module_names}]


def collect_required_names(name):
    """Return `name` and everything that it requires on any runner's platform."""
    names = {canonicalize_name(name)}
    for requirement in map(Requirement, metadata.requires(name) or ()):
        if not requirement.marker or requirement.marker.evaluate():
            names |= collect_required_names(requirement.name)
        elif any(map(requirement.marker.evaluate, PLATFORMS)):
            names.add(canonicalize_name(requirement.name))
    return names


def test_requirements_are_exactly_what_the_commands_need():
    expected = set().union(*map(collect_required_names, list_imported_distributions()))
    assert {canonicalize_name(item.name) for item in read_requirements("action-requirements.txt")} == expected


def test_requirements_are_pinned():
    pinned_names = {canonicalize_name(item.name) for item in read_requirements("constraints.txt")}
    assert {item.name for item in read_requirements("action-requirements.txt") if not item.marker} <= pinned_names


@pytest.fixture
def run_with_listed_libraries(tmp_path):
    """Return a function that runs `flakebot` with only the listed libraries importable."""
    site_directory = tmp_path / "site"
    site_directory.mkdir()
    for requirement in read_requirements("action-requirements.txt"):
        if not requirement.marker:
            distribution = metadata.distribution(requirement.name)
            for entry in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
                (site_directory / entry).symlink_to(distribution.locate_file(entry))
    (tmp_path / "test_a.py").write_text(FAILING_TEST)

    def run_flakebot(*arguments):
        command = [sys.executable, "-S", str(PROJECT_ROOT / "flakebot.py"), *arguments]
        environment = {"PYTHONPATH": str(site_directory), "PATH": os.defpath}
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    return run_flakebot


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["gate", "--", sys.executable, "-m", "unittest"], "nothing is let through: FLAKEBOT_URL is not set"),
        (["upload", "--commit", "a" * 40, "--job", "test", "test_a.py"], "FLAKEBOT_URL is not set"),
        (["stress", "--runs", "2", "--", sys.executable, "-m", "unittest"], "2 of 2 runs failed"),
        (["stress", "--unknown"], "No such option"),
    ],
)
def test_commands_start_with_only_the_listed_libraries(run_with_listed_libraries, arguments, expected):
    result = run_with_listed_libraries(*arguments)
    assert expected in result.stdout + result.stderr


def run_step(step_id, **variables):
    steps = yaml.safe_load((PROJECT_ROOT / "action.yml").read_text(encoding="utf-8"))["runs"]["steps"]
    script = next(step["run"] for step in steps if step["id"] == step_id)
    environment = {"PATH": os.defpath, **variables}
    return subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    "command",
    [
        'dotnet test --logger "trx;LogFileName=r.trx"\n',
        "pytest -k 'a && b' \\\n  -v",
        r"dotnet test --logger trx\;LogFileName=r.trx",
        r'jest -t "say \"a; b\"" "*"',
        "pytest # don't; really",
    ],
)
def test_single_command_is_accepted(command):
    assert run_step("validate", GATE_COMMAND=command).returncode == 0


@pytest.mark.parametrize(
    "command",
    [
        "a && b",
        "a; b",
        "a\nb",
        'a "x"; b "y"',
        'a "it\'s"; b "it\'s"',
        r"a \"; b \"",
        "a # it's\nb # it's",
        "a \\\\\nb",
    ],
)
def test_chain_is_refused(command):
    result = run_step("validate", GATE_COMMAND=command)
    assert (result.returncode, "Give one command" in result.stdout) == (1, True)


@pytest.mark.parametrize("job_variables", [{}, {"LD_LIBRARY_PATH": "/opt/job/lib"}])
def test_library_path_is_set_for_flakebot_but_not_for_the_tests(tmp_path, job_variables):
    launcher = Path(tmp_path, "flakebot/bin/flakebot")
    launcher.parent.mkdir(parents=True)
    launcher.write_text(
        f'#!/bin/sh\necho "$LD_LIBRARY_PATH"\nexec "{sys.executable}" "{PROJECT_ROOT}/flakebot.py" "$@"\n'
    )
    launcher.chmod(0o755)
    variables = {"RUNNER_TEMP": str(tmp_path), "ACTION_PYTHON": "/__t/Python/x64/bin/python", **job_variables}
    result = run_step("gate", GATE_COMMAND='echo "${LD_LIBRARY_PATH-unset}"', **variables)
    own_path, test_path = result.stdout.splitlines()
    assert own_path.split(":") == ["/__t/Python/x64/lib", *job_variables.values()]
    assert test_path == job_variables.get("LD_LIBRARY_PATH", "unset")


def test_tests_run_without_the_gate_if_the_installation_fails(tmp_path):
    variables = {"RUNNER_TEMP": str(tmp_path), "ACTION_PYTHON": ""}
    assert run_step("install", **variables).returncode == 0
    assert run_step("gate", GATE_COMMAND="exit 3", **variables).returncode == 3
