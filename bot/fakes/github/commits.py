"""A commit on a branch, with its runs, check runs and statuses."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

from bot.fakes.github.base import GitHubBase
from bot.fakes.github.checks import CheckRun
from bot.fakes.github.git import GitCommit
from bot.fakes.github.locking import atomic
from bot.fakes.github.protocol import Json, format_optional_timestamp, generate_id, get_current_time
from bot.fakes.github.repository_base import RepositoryBase
from bot.fakes.github.runs import LogsByJob, Run

MERGE_QUEUE_PREFIX = "gh-readonly-queue/"


class GitRepository(RepositoryBase):
    def __init__(self, github: GitHubBase, full_name: str, private: bool, default_branch: str) -> None:
        super().__init__(github, full_name, private, default_branch)
        self.branches: dict[str, Commit] = {}
        self.commits: dict[str, Commit] = {}  # By SHA.


class Commit(GitCommit):
    repo: GitRepository
    origin: GitRepository

    @cached_property
    def statuses(self) -> dict[str, Json]:
        """The latest commit status of each context."""
        return {}

    @property
    def runs(self) -> list[Run]:
        return list(self.get_index(Run).values())

    @property
    def all_check_runs(self) -> list[CheckRun]:
        return list(self.get_index(CheckRun).values())

    @property
    def check_runs(self) -> list[CheckRun]:
        """The check runs that the App published. `all_check_runs` includes those of Actions and other apps."""
        return [check for check in self.all_check_runs if check.app == self.repo.github.slug]

    def record_push(self) -> Self:
        before = self.origin.branches.get(self.branch)
        self.origin.branches[self.branch] = self.repo.commits[self.sha] = self
        commit_json = self.as_summary_json() | self._group_paths_by_status()
        shas = {"before": before.sha if before else "0" * 40, "after": self.sha}
        flags = {"created": before is None, "deleted": False, "forced": False}
        ref = f"refs/heads/{self.branch}"
        self.origin.emit_webhook(
            "push", self.author, ref=ref, commits=[commit_json], head_commit=commit_json, **shas, **flags
        )
        return self

    @atomic
    def start_run(
        self, jobs: Iterable[str] = ("test",), *, event: str | None = None, workflow: str = "CI", **options: Any
    ) -> Run:
        """Start a run of `jobs`. `event` defaults to push or merge_group; the option `steps` names each job's steps."""
        event = event or ("merge_group" if self.branch.startswith(MERGE_QUEUE_PREFIX) else "push")
        return Run(self, event, workflow, **options).start_first_attempt(jobs)

    @atomic
    def run_workflow(
        self, *, failed: LogsByJob | None = None, passed: LogsByJob | Iterable[str] = (), **options: Any
    ) -> Run:
        """Start and finish a run: `run_workflow(failed={"test": log}, passed=["lint"])`."""
        logs = passed if isinstance(passed, Mapping) else dict.fromkeys(passed, "")
        return self.start_run([*(failed or {}), *logs] or ["test"], **options).finish_attempt(
            failed=failed, passed=logs
        )

    @atomic
    def add_check_run(self, name: str, conclusion: str | None = None, *, app: str, **fields: Any) -> CheckRun:
        """Publish another app's check run. `fields` are those of the API, such as output and details_url."""
        return CheckRun(self, app).record_creation({"name": name, "conclusion": conclusion, **fields})

    @atomic
    def set_status(self, context: str, state: str, target_url: str | None = None, description: str = "") -> None:
        status = {"id": generate_id(), "context": context, "state": state, "target_url": target_url}
        timestamp = format_optional_timestamp(get_current_time())
        status |= {"description": description, "created_at": timestamp, "updated_at": timestamp}
        self.statuses[context] = status
        branches = [{"name": self.branch, "commit": {"sha": self.sha}}] if self.origin is self.repo else []
        commit_fields = {"sha": self.sha, "name": self.repo.full_name, "commit": self.as_json(), "branches": branches}
        self.repo.emit_webhook("status", "ci", **status, **commit_fields)

    def _group_paths_by_status(self) -> Json:
        changes, statuses = self.changes, ("added", "removed", "modified")
        return {status: [file["filename"] for file in changes if file["status"] == status] for status in statuses}
