"""Calling git, and checking out a baseline temporarily."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.domain.stress import StressError

BACKUP_PATCH_NAME = "baseline-changes.patch"
FILE_CLOCK_LAG_SECONDS = 0.05
_CHECKOUT = ("-c", f"core.hooksPath={os.devnull}", "checkout", "--quiet", "--recurse-submodules")


class GitError(StressError):
    """A git command failed."""


def run_git(*arguments: str, directory: Path | None = None) -> str:
    """Return the output of git. It runs in its own session, so that Ctrl-C cannot leave a partial checkout."""
    try:
        result = subprocess.run(
            ["git", *arguments],
            cwd=directory,
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
            check=False,
        )
    except OSError as error:
        raise StressError(f"cannot run git: {error.strerror}") from None
    if result.returncode:
        raise GitError(f"git exited with status {result.returncode}", result.stderr.decode(errors="replace").strip())
    return os.fsdecode(result.stdout)


def list_git_paths(subcommand: str, *arguments: str, directory: Path | None = None) -> list[str]:
    return run_git(subcommand, "-z", *arguments, directory=directory).split("\0")[:-1]


def find_commit(revision: str) -> str | None:
    """Return the commit id of `revision`, or None if this clone does not have it."""
    with suppress(GitError):
        return run_git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}").strip()
    return None


@contextmanager
def check_out_baseline(revision: str, backup_directory: Path) -> Iterator[None]:
    """Check out `revision` in this work tree, and restore the original branch or commit afterwards.

    A second work tree would be safer to abandon, but editable installs, `node_modules` and absolute paths all point
    at this one, so the baseline would run the fixed code.
    """
    root = Path(run_git("rev-parse", "--show-toplevel").rstrip("\n"))
    if not (commit := find_commit(revision)):
        raise StressError(f"--baseline {revision} is not a commit of this repository")
    if changes := run_git("status", "--porcelain", "--untracked-files=no"):
        raise StressError("--baseline needs a clean work tree. Commit or stash the uncommitted changes", changes)
    branch = run_git("branch", "--show-current").strip()
    original = [branch] if branch else ["--detach", run_git("rev-parse", "HEAD").strip()]
    paths = [root / path for path in list_git_paths("diff", "--name-only", "--no-renames", commit, directory=root)]
    try:
        _wait_for_new_timestamp(paths)
        run_git(*_CHECKOUT, "--no-overwrite-ignore", "--detach", commit, "--", directory=root)
        yield
    finally:
        _wait_for_new_timestamp(paths)
        _restore_checkout(root, original, backup_directory)


def _restore_checkout(root: Path, original: list[str], backup_directory: Path) -> None:
    """Check out `original`. Edits that prevent it, whether a test or the user made them, are saved as a patch."""
    with suppress(GitError):
        run_git(*_CHECKOUT, *original, "--", directory=root)
        return
    patch_path = backup_directory / BACKUP_PATCH_NAME
    try:
        if patch := run_git("diff-index", "--patch", "--binary", "HEAD", directory=root):
            patch_path.write_bytes(os.fsencode(patch))
        run_git(*_CHECKOUT, "--force", *original, "--", directory=root)
    except (GitError, OSError) as error:
        message = f"cannot restore the checkout ({error}). Run `git checkout {original[-1]}`"
        raise StressError(message, getattr(error, "output", "")) from None


def _wait_for_new_timestamp(paths: list[Path]) -> None:
    """Sleep until a rewrite gives each of `paths` a later modification time, in whole seconds.

    A `.pyc` file counts as current if its source has the same size and second, so a fix that changes one digit would
    otherwise run the other revision's bytecode. Some build tools have the same resolution.
    """
    newest_time = max((path.stat().st_mtime for path in paths if path.exists()), default=0)
    time.sleep(max(0, min(int(newest_time) + 1 - time.time(), 1) + FILE_CLOCK_LAG_SECONDS))
