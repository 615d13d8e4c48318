"""Git commits without their CI, and their history."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bot.fakes.github.accounts import build_user_json
from bot.fakes.github.base import Container
from bot.fakes.github.protocol import Json, format_optional_timestamp, generate_id, get_current_time, to_bytes
from bot.fakes.github.repository_base import RepositoryBase

type FileChanges = Mapping[str, str | bytes | None]


class GitCommit(Container):
    def __init__(
        self,
        repo: RepositoryBase,
        origin: RepositoryBase,
        branch: str,
        parents: Sequence[GitCommit],
        changes: FileChanges,
        author: str,
        message: str,
    ) -> None:
        super().__init__()
        self.repo, self.origin, self.branch = repo, origin, branch  # `origin` is a fork, or `repo` itself.
        self.parents, self.author, self.message = parents, author, message
        self.serial, self.created_at = generate_id(), get_current_time()
        self.sha = hashlib.sha1(str(self.serial).encode()).hexdigest()
        self._parent_files: dict[str, bytes] = parents[0].files if parents else {}
        files = {**self._parent_files, **changes}
        self.files: dict[str, bytes] = {path: to_bytes(text) for path, text in files.items() if text is not None}

    @property
    def changes(self) -> list[Json]:
        return diff_files(self._parent_files, self.files)

    def build_pull_request_links(self) -> list[Json]:
        """Return the open pull requests from this commit's branch. GitHub lists none for a fork."""
        return self.repo.build_pull_request_links(self.branch) if self.origin is self.repo else []

    def as_summary_json(self) -> Json:
        return {
            "id": self.sha,
            "tree_id": hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest(),
            "message": self.message,
            "timestamp": format_optional_timestamp(self.created_at),
            "author": self._identity,
        }

    def as_json(self) -> Json:
        signature = self._identity | {"date": format_optional_timestamp(self.created_at)}
        return {
            "sha": self.sha,
            "url": f"{self.repo.url}/commits/{self.sha}",
            "html_url": f"{self.repo.html_url}/commit/{self.sha}",
            "commit": {"message": self.message, "author": signature, "committer": signature},
            "author": build_user_json(self.author),
            "parents": [{"sha": parent.sha} for parent in self.parents],
        }

    @property
    def _identity(self) -> Json:
        return {"name": self.author, "email": f"{self.author}@example.com"}


def diff_files(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> list[Json]:
    paths = sorted({path for path, _ in before.items() ^ after.items()})
    return [
        {"filename": path, "status": "added" if path not in before else "modified" if path in after else "removed"}
        for path in paths
    ]


def walk_ancestors(commit: GitCommit) -> Iterator[GitCommit]:
    """Yield `commit` and its ancestors, newest first."""
    frontier = {commit}
    while frontier:
        newest = max(frontier, key=lambda commit: commit.serial)
        frontier = frontier - {newest} | set(newest.parents)
        yield newest


@dataclass(frozen=True)
class CommitComparison:
    merge_base: GitCommit
    ahead: list[GitCommit]
    behind: list[GitCommit]


def compute_commit_comparison(base: GitCommit, head: GitCommit) -> CommitComparison:
    """Find the merge base by walking back along whichever side is newer."""
    base_ancestors, head_ancestors = walk_ancestors(base), walk_ancestors(head)
    base, head = next(base_ancestors), next(head_ancestors)
    ahead: list[GitCommit] = []
    behind: list[GitCommit] = []
    while base is not head:
        if head.serial > base.serial:
            ahead.append(head)
            head = next(head_ancestors)
        else:
            behind.append(base)
            base = next(base_ancestors)
    return CommitComparison(base, ahead[::-1], behind[::-1])
