"""Files, trees and commits."""

import base64
import functools
import hashlib
from pathlib import PurePosixPath
from urllib.parse import quote

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from bot.fakes.github.api.context import build_paginated_response, get_current_repository, is_between_since_and_until
from bot.fakes.github.commits import Commit
from bot.fakes.github.git import GitCommit, compute_commit_comparison, diff_files, walk_ancestors
from bot.fakes.github.protocol import ApiError, Json, require_found

content_routes = Blueprint("contents", __name__)

MAX_INLINE_FILE_BYTES, MAX_LISTED_FILES = 1024 * 1024, 300
COMPARISON_STATUSES = {
    (False, False): "identical",
    (True, False): "ahead",
    (False, True): "behind",
    (True, True): "diverged",
}


def resolve_ref(ref: str | None) -> Commit:
    if not ref or ref == "HEAD":
        return get_current_repository().head
    repo, branch = get_current_repository(), ref.removeprefix("refs/").removeprefix("heads/")
    return require_found(repo.commits.get(ref) or repo.branches.get(branch))


@content_routes.get("/contents/", defaults={"path": ""})
@content_routes.get("/contents/<path:path>")
def get_contents(path: str) -> ResponseReturnValue:
    commit = resolve_ref(request.args.get("ref"))
    content = commit.files.get(path)
    if content is None:
        return _list_directory(commit, path)
    if "raw" in request.headers.get("Accept", ""):
        return Response(content, content_type="application/vnd.github.raw")
    is_inline = len(content) <= MAX_INLINE_FILE_BYTES
    encoded = base64.encodebytes(content).decode() if is_inline else ""
    return _build_entry_json(commit, path) | {"encoding": "base64" if is_inline else "none", "content": encoded}


@content_routes.get("/git/trees/<path:ref>")
def get_tree(ref: str) -> ResponseReturnValue:
    commit = resolve_ref(ref)
    paths = [path for path in _list_paths(commit) if "recursive" in request.args or "/" not in path]
    return {"sha": commit.sha, "truncated": False, "tree": [_build_tree_node_json(commit, path) for path in paths]}


@content_routes.get("/git/blobs/<sha>")
def get_blob(sha: str) -> ResponseReturnValue:
    contents = (content for commit in get_current_repository().commits.values() for content in commit.files.values())
    content = require_found(next((content for content in contents if _compute_blob_sha(content) == sha), None))
    return {"sha": sha, "size": len(content), "encoding": "base64", "content": base64.encodebytes(content).decode()}


@content_routes.get("/commits")
def list_commits() -> ResponseReturnValue:
    commits = (
        commit
        for commit in walk_ancestors(resolve_ref(request.args.get("sha")))
        if is_between_since_and_until(commit.created_at)
    )
    path = request.args.get("path")
    return build_paginated_response(
        [commit for commit in commits if not path or _has_changed_path(commit, path)], GitCommit.as_json
    )


@content_routes.get("/commits/<path:ref>")
def get_commit(ref: str) -> ResponseReturnValue:
    commit = resolve_ref(ref)
    return commit.as_json() | {"files": commit.changes[:MAX_LISTED_FILES]}


@content_routes.get("/compare/<path:basehead>")
def compare_commits(basehead: str) -> ResponseReturnValue:
    base_ref, _, head_ref = basehead.partition("...")
    base, head = resolve_ref(base_ref), resolve_ref(head_ref)
    comparison = compute_commit_comparison(base, head)
    return {
        "url": request.base_url,
        "status": COMPARISON_STATUSES[bool(comparison.ahead), bool(comparison.behind)],
        "ahead_by": len(comparison.ahead),
        "behind_by": len(comparison.behind),
        "total_commits": len(comparison.ahead),
        "base_commit": base.as_json(),
        "merge_base_commit": comparison.merge_base.as_json(),
        "commits": [commit.as_json() for commit in comparison.ahead[-250:]],
        "files": diff_files(comparison.merge_base.files, head.files)[:MAX_LISTED_FILES],
    }


def _has_changed_path(commit: GitCommit, path: str) -> bool:
    return any(PurePosixPath(file["filename"]).is_relative_to(path) for file in commit.changes)


def _list_paths(commit: Commit) -> list[str]:
    directories = {str(directory) for path in commit.files for directory in PurePosixPath(path).parents[:-1]}
    return sorted(directories | set(commit.files))


def _list_directory(commit: Commit, directory: str) -> list[Json]:
    children = [path for path in _list_paths(commit) if PurePosixPath(path).parent == PurePosixPath(directory)]
    if not children:
        raise ApiError(404, "Not Found")
    return [_build_entry_json(commit, path) for path in children]


@functools.lru_cache(maxsize=4096)
def _compute_blob_sha(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def _build_tree_node_json(commit: Commit, path: str) -> Json:
    if path not in commit.files:
        return {
            "path": path,
            "mode": "040000",
            "type": "tree",
            "sha": _compute_blob_sha(f"{commit.sha}:{path}".encode()),
        }
    content = commit.files[path]
    return {"path": path, "mode": "100644", "type": "blob", "sha": _compute_blob_sha(content), "size": len(content)}


def _build_entry_json(commit: Commit, path: str) -> Json:
    node = _build_tree_node_json(commit, path)
    return {
        "type": "file" if path in commit.files else "dir",
        "name": PurePosixPath(path).name,
        "path": path,
        "sha": node["sha"],
        "size": node.get("size", 0),
        "url": f"{get_current_repository().url}/contents/{quote(path)}?ref={commit.sha}",
    }
