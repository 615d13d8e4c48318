"""The pull request of an Actions job, and the files that it or a local branch adds or changes."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.domain.stress import StressError
from bot.stress.git import GitError, find_commit, list_git_paths, run_git
lazy from bot.parsing.definitions import DefinitionStatus, compare_test_definitions

FETCH_DEPTHS = (100, 2**31 - 1)  # Git takes the second for the whole history.
# A file that was only moved is not selected. One that was moved and edited counts as added.
_DIFF = ("diff", "--name-only", "--relative", "--diff-filter=AM", "--find-renames=100%")


@dataclass(frozen=True, slots=True)
class PullRequestEvent:
    base_commit: str
    head_commit: str
    description: str  # the title and the body


def load_pull_request_event() -> PullRequestEvent | None:
    """Return the pull request that started this Actions job, or None for another event and outside Actions."""
    if not (path := os.environ.get("GITHUB_EVENT_PATH")):
        return None
    try:
        if not (pull_request := json.loads(Path(path).read_bytes()).get("pull_request")):
            return None
        description = f"{pull_request.get('title') or ''}\n{pull_request.get('body') or ''}"
        return PullRequestEvent(pull_request["base"]["sha"], pull_request["head"]["sha"], description)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise StressError(f"cannot read the event in GITHUB_EVENT_PATH: {error!r}") from None


def fetch_base_commit(event: PullRequestEvent) -> str:
    """Return the commit that the checkout adds the pull request to, and fetch it if a shallow clone lacks it."""
    header = run_git("cat-file", "commit", "HEAD").partition("\n\n")[0]  # Only this shows a shallow commit's parents.
    parents = [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]
    if parents[1:] != [event.head_commit]:
        return _fetch_merge_base(event)
    # GitHub's merge commit. Its first parent may be newer than the event's base commit.
    if not find_commit(parents[0]):
        _fetch_commits(1, parents[0])
    return parents[0]


def list_pull_request_files(base_commit: str) -> list[str]:
    """Return the files below the working directory that were added or changed between `base_commit` and HEAD."""
    return list_git_paths(*_DIFF, base_commit, "HEAD", "--")


def is_test_disabled(test: str, path: str, base_commit: str) -> bool:
    """Return whether `test` was skipped, renamed or deleted in `path` since `base_commit`."""
    try:
        old_source = run_git("show", "--end-of-options", f"{base_commit}:./{path}").encode(errors="replace")
    except GitError:  # The file is new.
        return False
    status = compare_test_definitions(test, old_source, Path(path).read_bytes())
    return status in (DefinitionStatus.SKIPPED, DefinitionStatus.MISSING)


def list_branch_files(revision: str) -> list[str]:
    """Return the files added or changed since the merge base with `revision`, whether committed or not."""
    run_git("rev-parse", "--git-dir")  # Outside a repository, this gives the better error.
    commit = find_commit(revision)
    if not commit or not (base_commit := _find_merge_base(commit)):
        raise StressError(f"HEAD has no merge base with {revision}. Fetch the base branch, and name it with --since")
    return list_git_paths(*_DIFF, base_commit, "--") + list_git_paths("ls-files", "--others", "--exclude-standard")


def _fetch_merge_base(event: PullRequestEvent) -> str:
    base_commit = _find_merge_base(event.base_commit)
    for depth in FETCH_DEPTHS:
        if not base_commit:
            _fetch_commits(depth, event.base_commit, event.head_commit)
            base_commit = _find_merge_base(event.base_commit)
    if not base_commit:
        raise StressError(f"HEAD has no merge base with the pull request's base commit {event.base_commit}")
    return base_commit


def _find_merge_base(commit: str) -> str | None:
    with suppress(GitError):
        return run_git("merge-base", "--end-of-options", commit, "HEAD").strip()
    return None


def _fetch_commits(depth: int, *commits: str) -> None:
    is_shallow = run_git("rev-parse", "--is-shallow-repository").strip() == "true"
    options = ["--quiet", "--no-tags", "--no-recurse-submodules", *([f"--depth={depth}"] if is_shallow else [])]
    try:
        run_git("fetch", *options, "--end-of-options", "origin", *commits)
    except GitError as error:
        message = "cannot fetch the base commit. Give actions/checkout `fetch-depth: 2`, or 0 if it has a `ref`"
        raise StressError(message, error.output) from None
