"""The demo's stress job: the real `flakebot stress --changed`, in a git checkout of a pull request."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from bot.demo.sample_project import PROJECT_FILES
from bot.fakes.github.pull_requests import PullRequest

PARALLEL_COUNT = min(os.process_cpu_count() or 1, 4)
GIT_VARIABLES = frozendict(
    {f"GIT_{role}_{field}": "demo" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
)


def run_stress_job(
    pull_request: PullRequest, changes: Mapping[str, str], service_url: str, run_count: int
) -> subprocess.CompletedProcess[str]:
    """Run the stress step on the sample project with `changes`, as Actions would for `pull_request`."""
    with tempfile.TemporaryDirectory() as directory:
        checkout, event_path = Path(directory, "shop"), Path(directory, "event.json")
        environment = {"PATH": os.environ.get("PATH", os.defpath), "TMPDIR": directory, **GIT_VARIABLES}
        base_commit, head_commit = (_commit_files(checkout, files, environment) for files in (PROJECT_FILES, changes))
        event = {"body": pull_request.body, "base": {"sha": base_commit}, "head": {"sha": head_commit}}
        event_path.write_text(json.dumps({"pull_request": event}))
        environment |= {
            "GITHUB_EVENT_PATH": str(event_path),
            "GITHUB_REPOSITORY": pull_request.repo.full_name,
            "GITHUB_API_URL": pull_request.repo.url.partition("/repos/")[0],
            "FLAKEBOT_URL": service_url,
        }
        stress = [
            sys.executable,
            "-m",
            "flakebot",
            "stress",
            "--changed",
            f"--parallel={PARALLEL_COUNT}",
            f"--runs={run_count}",
        ]
        command = [*stress, "--", sys.executable, "-S", "-m", "unittest", "{tests}"]
        return subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)


def _commit_files(checkout: Path, files: Mapping[str, str], environment: Mapping[str, str]) -> str:
    """Commit `files` to the repository `checkout`, which is created if needed, and return the commit's id."""
    for path, text in files.items():
        (checkout / path).parent.mkdir(parents=True, exist_ok=True)
        (checkout / path).write_text(text)
    for arguments in (["init"], ["add", "."], ["commit", "--message=Change"], ["rev-parse", "HEAD"]):
        output = subprocess.check_output(["git", *arguments], cwd=checkout, env=environment, stderr=subprocess.DEVNULL)
    return output.decode().strip()
