"""A git repository in which the tests run the real `flakebot stress`."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

FLAKEBOT = str(Path(sys.executable).with_name("flakebot"))
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
# Fails in every second run, so that no test depends on chance.
FLAKY_TEST = """\
import os

def test_total():
    if int(os.environ["FLAKEBOT_STRESS_RUN"]) % 2 == 0:
        raise TimeoutError("no answer from the till")
"""
STABLE_TEST = "def test_total(): ...\n"


@dataclass
class Project:
    directory: Path
    variables: dict = field(default_factory=dict)

    @classmethod
    def create_in_directory(cls, parent_directory):
        project = cls(parent_directory / "project")
        project.directory.mkdir()
        project.run_git("init", "--initial-branch=main")
        return project

    def build_environment(self):
        identity = {f"GIT_{role}_{key}": "dev" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
        isolation = {"TMPDIR": str(self.directory.parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return {"PATH": os.environ["PATH"]} | identity | isolation | self.variables

    def run_command(self, *command):
        environment = self.build_environment()
        return subprocess.run(command, cwd=self.directory, env=environment, capture_output=True, text=True, timeout=120)

    def run_git(self, *arguments):
        result = self.run_command("git", *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def commit_files(self, files):
        for name, text in files.items():
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / name).write_text(text)
        self.run_git("add", "--", *files)
        self.run_git("commit", "--message=Change")
        return self.run_git("rev-parse", "HEAD")

    def run_stress(self, *arguments):
        """Return the exit status and the JSON object."""
        result = self.run_command(FLAKEBOT, "stress", "--json", *arguments)
        assert result.stdout, result.stderr
        return result.returncode, json.loads(result.stdout)

    def start_stress(self, *arguments):
        command = [FLAKEBOT, "stress", "--json", *arguments]
        return subprocess.Popen(command, cwd=self.directory, env=self.build_environment(), stdout=subprocess.PIPE)


def wait_until(predicate):
    deadline = time.monotonic() + 60
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.02)
