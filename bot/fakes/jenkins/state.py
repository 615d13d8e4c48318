"""All state of the fake Jenkins."""

import secrets
from typing import Any

from bot.fakes.github.commits import Commit
from bot.fakes.github.pull_requests import PullRequest
from bot.fakes.jenkins.builds import Build, Job


class JenkinsState:
    def __init__(self) -> None:
        self.user, self.token = "flakebot", secrets.token_hex(17)
        self.jobs: dict[tuple[str, ...], Job] = {}
        self.requests: list[tuple[str, str]] = []
        self.url = ""  # Set when the HTTP server starts.
        self.reset_state()

    def reset_state(self) -> None:
        self.public = False  # Whether reads need no credentials.
        self.blue_ocean = self.can_build = True
        self.outage_status: int | None = None  # If set, the status of every response.
        self.redirect_to: str | None = None
        self.requests.clear()

    def start_build(self, subject: Commit | PullRequest, *, plain_job: str = "", **options: Any) -> Build:
        """Start a build of a branch's commit, or of a pull request merged with the current head of its base."""
        pull_request, commit = (subject, subject.head) if isinstance(subject, PullRequest) else (None, subject)
        name = f"PR-{pull_request.number}" if pull_request else commit.branch.replace("/", "%2F")
        names = (*commit.repo.full_name.split("/"), plain_job or name)
        job = self.jobs.setdefault(names, Job(self.url, names, multibranch=not plain_job))
        base = pull_request.repo.branches[pull_request.base] if pull_request else None
        return Build(job, commit, base, **options).start_execution()
