"""A pull request."""

from collections.abc import Iterable
from typing import Any

from bot.fakes.github.commits import MERGE_QUEUE_PREFIX, Commit, GitRepository
from bot.fakes.github.git import FileChanges, compute_commit_comparison, diff_files
from bot.fakes.github.issues import Issue
from bot.fakes.github.locking import atomic
from bot.fakes.github.protocol import Json, format_optional_timestamp, get_current_time
from bot.fakes.github.runs import Run


class PullRequest(Issue):
    repo: GitRepository

    def __init__(
        self, repo: GitRepository, author: str, title: str, body: str | None, head: Commit, base: str, draft: bool
    ) -> None:
        super().__init__(repo, author, title, body)
        self.head, self.base, self.draft = head, base, draft
        self.base_commit = repo.branches[base]  # As on GitHub, it is updated only when the head changes.
        self.merge_commit: Commit | None = None

    @property
    def html_url(self) -> str:
        return f"{self.repo.html_url}/pull/{self.number}"

    @property
    def changes(self) -> list[Json]:
        return diff_files(compute_commit_comparison(self.base_commit, self.head).merge_base.files, self.head.files)

    @atomic
    def push_commit(self, files: FileChanges | None = None, *, message: str = "Update") -> Commit:
        return self._push_head_commit([self.head], files or {}, message)

    @atomic
    def change_base(self, base: str, by: str = "owner") -> None:
        changes = {"base": {"ref": {"from": self.base}, "sha": {"from": self.base_commit.sha}}}
        self.base, self.base_commit = base, self.repo.branches[base]
        self._emit_webhook("edited", by, changes=changes)

    def start_run(self, jobs: Iterable[str] = ("test",), **options: Any) -> Run:
        return self.head.start_run(jobs, **{"event": "pull_request", **options})

    def run_workflow(self, **options: Any) -> Run:
        return self.head.run_workflow(**{"event": "pull_request", **options})

    @atomic
    def add_to_merge_queue(self, by: str = "owner") -> Commit:
        """Create a merge group and return its commit, whose runs have the event `merge_group`."""
        base = self.repo.branches[self.base]
        commit = self._push_squash_commit(f"{MERGE_QUEUE_PREFIX}{self.base}/pr-{self.number}-{base.sha}")
        group = {"head_sha": commit.sha, "head_ref": f"refs/heads/{commit.branch}", "base_sha": base.sha}
        group |= {"base_ref": f"refs/heads/{self.base}"}
        payload = {**group, "head_commit": commit.as_summary_json()}
        self.repo.emit_webhook("merge_group", by, action="checks_requested", merge_group=payload)
        return commit

    @atomic
    def merge_into_base(self, by: str = "owner") -> Commit:
        self.merge_commit = self._push_squash_commit(self.base)
        self.close_issue(by)
        return self.merge_commit

    def as_json(self) -> Json:
        link = {"url": self._api_url, "html_url": self.html_url, "merged_at": self._merged_at}
        return super().as_json() | {"pull_request": link}

    def as_link_json(self) -> Json:
        repo = {"id": self.repo.id, "name": self.repo.name, "url": self.repo.url}
        head = {"ref": self.head.branch, "sha": self.head.sha, "repo": repo}
        base = {"ref": self.base, "sha": self.base_commit.sha, "repo": repo}
        return {"id": self.id, "number": self.number, "url": self._api_url, "head": head, "base": base}

    def as_list_item_json(self) -> Json:
        return self._build_common_json() | {
            "url": self._api_url,
            "issue_url": self.url,
            "draft": self.draft,
            "merged_at": self._merged_at,
            "head": _build_branch_json(self.head.origin, self.head.branch, self.head),
            "base": _build_branch_json(self.repo, self.base, self.base_commit),
        }

    def as_full_json(self) -> Json:
        return self.as_list_item_json() | {"merged": self.merge_commit is not None, "changed_files": len(self.changes)}

    @property
    def _api_url(self) -> str:
        return f"{self.repo.url}/pulls/{self.number}"

    @property
    def _merged_at(self) -> str | None:
        return format_optional_timestamp(self.closed_at) if self.merge_commit else None

    def _get_changed_files(self) -> FileChanges:
        return {file["filename"]: self.head.files.get(file["filename"]) for file in self.changes}

    def _push_squash_commit(self, branch: str) -> Commit:
        parents, message = [self.repo.branches[self.base]], f"{self.title} (#{self.number})"
        return Commit(
            self.repo, self.repo, branch, parents, self._get_changed_files(), self.author, message
        ).record_push()

    def _push_head_commit(self, parents: list[Commit], files: FileChanges, message: str) -> Commit:
        before = self.head
        self.head = Commit(self.repo, before.origin, before.branch, parents, files, self.author, message).record_push()
        self.base_commit = self.repo.branches[self.base]
        self._emit_webhook("synchronize", self.author, before=before.sha, after=self.head.sha)
        return self.head

    def _emit_webhook(self, action: str, by: str, **fields: Any) -> None:
        self.updated_at = get_current_time()
        self.repo.emit_webhook(
            "pull_request", by, action=action, number=self.number, pull_request=self.as_full_json(), **fields
        )


def _build_branch_json(repo: GitRepository, branch: str, commit: Commit) -> Json:
    payload = repo.as_json()
    return {
        "label": f"{repo.owner}:{branch}",
        "ref": branch,
        "sha": commit.sha,
        "user": payload["owner"],
        "repo": payload,
    }
