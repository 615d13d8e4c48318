"""Identifying a pull request from an argument or the current branch, and fetching its status."""

import re
import subprocess
from contextlib import suppress
from typing import NamedTuple

from bot.client.api import ClientError, Json, NotFoundError, fetch_repository_json

REPOSITORY_PATTERN = r"\w[\w-]*/(?!\.+(?![\w.-]))[\w.-]+"
_REFERENCE = re.compile(
    rf"(?:(?:https?://[^/]+/)?(?P<repository>{REPOSITORY_PATTERN})(?:#|/pull/)|#?)(?P<number>[0-9]{{1,9}})(?:[/?#].*)?"
)
_REMOTE_URL = re.compile(rf"[:/]({REPOSITORY_PATTERN}?)(?:\.git)?/?$")
_PREFERRED_REMOTES = ("upstream", "origin")  # In a fork's clone, pull requests are in `upstream`.


class PullRequestReference(NamedTuple):
    repository: str
    number: int


def fetch_pull_request_status(argument: str = "") -> Json:
    """Fetch the verdicts and next action of `OWNER/REPO#NUMBER`, a URL, a number, or else the current branch."""
    last_error = ClientError("This directory has no GitHub remote. Name the pull request as OWNER/REPO#NUMBER.")
    match = _REFERENCE.fullmatch(argument.strip())
    if argument and not match:
        raise ClientError("Name the pull request as OWNER/REPO#NUMBER or by its URL.")
    for repository in [match["repository"]] if match and match["repository"] else list_remote_repositories():
        try:
            number = int(match["number"]) if match else _find_current_pull_number(repository)
            return _fetch_status(PullRequestReference(repository, number))
        except NotFoundError as error:
            last_error = error
    raise last_error


def list_remote_repositories() -> list[str]:
    """List the `OWNER/REPO` of each git remote of the working directory, the likeliest first."""
    remotes = _run_git("remote").split()
    ordered = dict.fromkeys([*(name for name in _PREFERRED_REMOTES if name in remotes), *remotes])
    matches = (_REMOTE_URL.search(_run_git("remote", "get-url", "--", name)) for name in ordered)
    return list(dict.fromkeys(match[1] for match in matches if match))


def _fetch_status(reference: PullRequestReference) -> Json:
    activity = fetch_repository_json(reference.repository, "/activity", pull=reference.number)
    if not activity["pull"]:
        raise NotFoundError(f"flakebot has not seen {reference.repository}#{reference.number}.")
    return {"repository": reference.repository, "pull": reference.number} | {
        key: activity[key] for key in ("commit", "failures", "action", "next_step")
    }


def _find_current_pull_number(repository: str) -> int:
    """Return the open pull request of the current branch.

    Forks reuse branch names, so a local head decides. Without one, a fork's author must own one of the remotes.
    """
    if not (branch := _run_git("branch", "--show-current")):
        raise ClientError("No branch is checked out. Name the pull request as OWNER/REPO#NUMBER.")
    upstream_ref = _run_git("config", f"branch.{branch}.merge")
    if checked_out := re.fullmatch(r"refs/pull/([0-9]+)/head", upstream_ref):  # As `gh pr checkout` leaves it.
        return int(checked_out[1])
    candidates = fetch_repository_json(repository, "/pulls", branch=branch)["pulls"]
    local = [pull for pull in candidates if _run_git("cat-file", "-t", "--", pull["head_commit"]) == "commit"]
    remote_owners = {name.partition("/")[0].lower() for name in list_remote_repositories()}
    related = [pull for pull in candidates if not pull["fork"] or pull["author"].lower() in remote_owners]
    if local or len(related) == 1:
        return int((local or related)[0]["number"])
    raise NotFoundError(f"flakebot knows no open pull request of {repository} from this branch, {branch}.")


def _run_git(*arguments: str) -> str:
    """Return the output of a git command, or "" if it fails or git is not installed."""
    with suppress(OSError):
        return subprocess.run(
            ["git", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True
        ).stdout.strip()
    return ""
