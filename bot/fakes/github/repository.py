"""A repository, and the actions that users take on it."""

from collections import defaultdict
from collections.abc import Iterable

from bot.fakes.github.accounts import compute_account_id
from bot.fakes.github.artifacts import Artifact
from bot.fakes.github.base import GitHubBase
from bot.fakes.github.checks import CheckRun
from bot.fakes.github.comments import Comment
from bot.fakes.github.commits import Commit, GitRepository
from bot.fakes.github.git import FileChanges
from bot.fakes.github.installations import Installation
from bot.fakes.github.issues import Issue
from bot.fakes.github.jobs import Job
from bot.fakes.github.locking import atomic
from bot.fakes.github.protocol import Json, RecordedRequest
from bot.fakes.github.pull_requests import PullRequest
from bot.fakes.github.runs import Run


class Repository(GitRepository):
    def __init__(self, github: GitHubBase, full_name: str, private: bool, default_branch: str) -> None:
        super().__init__(github, full_name, private, default_branch)
        self.requests: list[RecordedRequest] = []
        self.forks: dict[str, Repository] = {}  # By owner.
        self.pull_requests_by_branch: defaultdict[str, list[PullRequest]] = defaultdict(list)
        self.issues_by_number = self.get_index(Issue)  # Includes pull requests, which share the numbering.
        self.comments = self.get_index(Comment)
        self.runs = self.get_index(Run)
        self.jobs = self.get_index(Job)
        self.artifacts = self.get_index(Artifact)
        self.check_runs = self.get_index(CheckRun)

    @property
    def head(self) -> Commit:
        return self.branches[self.default_branch]

    @property
    @atomic
    def issues(self) -> list[Issue]:
        return [
            thread
            for thread in self.issues_by_number.values()
            if thread.is_in_repository and not isinstance(thread, PullRequest)
        ]

    @atomic
    def push_commit(
        self,
        files: FileChanges | None = None,
        *,
        branch: str | None = None,
        author: str = "owner",
        message: str = "Update",
    ) -> Commit:
        """Commit `files` to `branch`, creating it from the default branch if needed. A content of None deletes."""
        branch = branch or self.default_branch
        parent = self.branches.get(branch) or self.branches.get(self.default_branch)
        return Commit(self, self, branch, [parent] if parent else [], files or {}, author, message).record_push()

    @atomic
    def open_pull_request(
        self,
        *,
        author: str = "contributor",
        fork: bool = False,
        files: FileChanges | None = None,
        title: str = "Change something",
        body: str | None = None,
        branch: str | None = None,
        base: str | None = None,
        draft: bool = False,
    ) -> PullRequest:
        base, branch = base or self.default_branch, branch or f"patch-{len(self.issues_by_number) + 1}"
        origin = self._get_or_create_fork(author) if fork else self
        parent = origin.branches.get(branch) or self.branches[base]
        head = Commit(self, origin, branch, [parent], files or {}, author, title).record_push()
        pull_request = PullRequest(self, author, title, body, head, base, draft)
        origin.pull_requests_by_branch[branch].append(pull_request)
        return pull_request.record_opening()

    @atomic
    def open_issue(
        self,
        title: str,
        body: str | None = None,
        *,
        author: str = "owner",
        labels: Iterable[str] = (),
        assignees: Iterable[str] = (),
    ) -> Issue:
        return Issue(self, author, title, body).record_opening(labels, assignees)

    def install_app(self, installation: Installation | None = None) -> Installation:
        installation = installation or Installation(self.github, self.owner)
        installation.add_repository(self)
        return installation

    @atomic
    def change_name(self, name: str) -> None:
        changes = {"repository": {"name": {"from": self.name}}}
        self.name = name
        self.github.get_index(Repository)[self.full_name.lower()] = self
        self.emit_webhook("repository", "owner", action="renamed", changes=changes)

    @atomic
    def transfer_ownership(self, owner: str) -> None:
        """Move the repository to `owner`, leaving its installation for a new one on that account."""
        changes = {"owner": {"from": {"organization": {"login": self.owner, "id": compute_account_id(self.owner)}}}}
        if self.installation:
            self.installation.remove_repository(self)
        self.owner = owner
        self.github.get_index(Repository)[self.full_name.lower()] = self
        self.install_app()
        self.emit_webhook("repository", "owner", action="transferred", changes=changes)

    @atomic
    def mark_archived(self) -> None:
        self.archived = True
        self.emit_webhook("repository", "owner", action="archived")

    def build_pull_request_links(self, branch: str) -> list[Json]:
        pull_requests = self.pull_requests_by_branch.get(branch, [])
        return [pull_request.as_link_json() for pull_request in pull_requests if pull_request.state == "open"]

    def _get_or_create_fork(self, login: str) -> Repository:
        if login not in self.forks:
            self.forks[login] = Repository(self.github, f"{login}/{self.name}", self.private, self.default_branch)
            self.forks[login].is_fork = True
        return self.forks[login]
