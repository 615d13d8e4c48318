"""A repository's files."""

import base64
import json
import re
from typing import Any
from urllib.parse import quote

from bot.github.connection import GitHubConnection
from bot.github.errors import GitHubClientError, GitHubNotFoundError

WORKFLOW_DIRECTORY = ".github/workflows"
CODEOWNERS_PATHS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
_REMOTE_WORKFLOW = re.compile(
    r"(?P<repository>[\w-]+/(?!\.+/)[\w.-]+)/(?P<path>\.github/workflows/\w[\w.-]*)@(?P<ref>.+)"
)


class ContentsApi:
    def __init__(self, api: GitHubConnection, root: str) -> None:
        self._api, self._root = api, root

    def fetch_file(self, path: str, ref: str | None = None) -> bytes | None:
        """Fetch the file at `path` on `ref` or else the default branch. Return None if there is none.

        It is requested as base64, since PyGithub would decode a raw response.
        """
        try:
            response = self._api.get(f"{self._root}/contents/{quote(path)}", **({"ref": ref} if ref else {}))
        except GitHubNotFoundError:
            return None
        if response["encoding"] != "base64":  # Over 1 MB.
            return self.fetch_blob(response["sha"])
        return base64.b64decode(response["content"])

    def fetch_blob(self, sha: str) -> bytes:
        return base64.b64decode(self._api.get(f"{self._root}/git/blobs/{sha}")["content"])

    def fetch_workflow_blob_shas(self, ref: str, max_size: int) -> dict[str, str]:
        """Fetch the blob SHA of each workflow file of at most `max_size` bytes, by its path."""
        entries = self._fetch_entry(self._root, WORKFLOW_DIRECTORY, ref)
        files = (entry for entry in entries if entry["type"] == "file") if isinstance(entries, list) else ()
        return {file["path"]: file["sha"] for file in files if file["size"] <= max_size}

    def fetch_remote_workflow(self, uses: str) -> tuple[str, bytes] | None:
        """Fetch the blob SHA and content of the reusable workflow `OWNER/REPO/PATH@REF`, if the App can read it."""
        match = _REMOTE_WORKFLOW.fullmatch(uses)
        entry = match and self._fetch_entry(f"/repos/{match['repository']}", match["path"], match["ref"])
        if not isinstance(entry, dict) or entry.get("encoding") != "base64":
            return None
        return entry["sha"], base64.b64decode(entry["content"])

    def has_file(self, path: str, ref: str) -> bool:
        return isinstance(self._fetch_entry(self._root, path, ref), dict)

    def fetch_codeowners(self, ref: str) -> str:
        data = next((data for path in CODEOWNERS_PATHS if (data := self.fetch_file(path, ref)) is not None), b"")
        return data.decode(json.detect_encoding(data), errors="replace")

    def fetch_file_paths(self, ref: str) -> list[str]:
        """Fetch the path of every file. GitHub truncates the list at 100,000 entries."""
        tree = self._api.get(f"{self._root}/git/trees/{quote(ref, safe='')}", recursive="1")["tree"]
        return [entry["path"] for entry in tree if entry["type"] == "blob"]

    def _fetch_entry(self, root: str, path: str, ref: str) -> Any:
        """Fetch a file's object or a directory's list. Return None if it is absent or inaccessible."""
        try:
            return self._api.get(f"{root}/contents/{quote(path)}", ref=ref)
        except GitHubClientError:
            return None
