"""The part of an Actions run that all of its attempts, jobs and artifacts share."""

from collections.abc import Iterable

from bot.fakes.github.accounts import build_user_json, compute_account_id
from bot.fakes.github.git import GitCommit
from bot.fakes.github.protocol import Json, format_optional_timestamp, generate_id, get_current_time


class RunBase:
    def __init__(self, commit: GitCommit, event: str, workflow: str, steps: Iterable[str], number: int) -> None:
        self.commit, self.repo, self.event, self.workflow = commit, commit.repo, event, workflow
        self.repo.github.before_run_start()
        self.suite_id, self.id, self.number = generate_id(), generate_id(), number
        self.created_at, self.steps = get_current_time(), list(steps)

    @property
    def url(self) -> str:
        return f"{self.repo.url}/actions/runs/{self.id}"

    @property
    def html_url(self) -> str:
        return f"{self.repo.html_url}/actions/runs/{self.id}"

    def as_common_json(self) -> Json:
        return {
            "id": self.id,
            "name": self.workflow,
            "workflow_id": compute_account_id(f"{self.repo.id}/{self.workflow}"),
            "path": f".github/workflows/{self.workflow.lower().replace(' ', '-')}.yml",
            "run_number": self.number,
            "check_suite_id": self.suite_id,
            "event": self.event,
            "head_sha": self.commit.sha,
            "head_branch": self.commit.branch,
            "head_commit": self.commit.as_summary_json(),
            "pull_requests": self.commit.build_pull_request_links(),
            "actor": build_user_json(self.commit.author),
            "repository": self.repo.as_link_json(),
            "head_repository": self.commit.origin.as_link_json(),
            "created_at": format_optional_timestamp(self.created_at),
            "url": self.url,
            "html_url": self.html_url,
            **{f"{part}_url": f"{self.url}/{part}" for part in ("jobs", "artifacts", "rerun")},
        }
