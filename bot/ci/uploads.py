"""Rules that match an upload to a check, by job name or by URL."""

import re
from collections.abc import Collection
from urllib.parse import parse_qs, urlsplit

_SHARD_SUFFIX = re.compile(r" [0-9]+/(?P<count>[0-9]+)$")


def is_actions_url(url: str) -> bool:
    return "/actions/runs/" in url


def is_same_build_url(upload_url: str, check_url: str) -> bool:
    return bool(upload_url) and _normalize_url(upload_url) == _normalize_url(check_url)


def is_check_of_job(check_name: str, job_name: str) -> bool:
    """Return whether `check_name` is named after `job_name`, or after the job of which that is a shard."""
    return _is_named_after(check_name, job_name) or _is_named_after(check_name, _SHARD_SUFFIX.sub("", job_name))


def is_check_covered(check_name: str, job_name: str, uploaded_job_names: Collection[str], *, is_explicit: bool) -> bool:
    """Return whether the uploads account for the whole check. `is_explicit` means that the upload named the check.

    A check for a whole pipeline, or for all shards of a job, may also have failed in a part that uploaded nothing.
    """
    if _is_named_after(check_name, job_name):
        return True
    if not (shard := _SHARD_SUFFIX.search(job_name)):
        return is_explicit
    shard_count = sum(_SHARD_SUFFIX.sub("", name) == job_name[: shard.start()] for name in uploaded_job_names)
    return shard_count >= int(shard["count"]) and (is_explicit or is_check_of_job(check_name, job_name))


def _is_named_after(check_name: str, job_name: str) -> bool:
    """Match names such as `ci/circleci: test`, `ci/gitlab/test` and `shop (test)` for the job `test`."""
    return re.search(rf"(?:^|: |/| \(){re.escape(job_name)}\)?$", check_name, re.IGNORECASE) is not None


def _normalize_url(url: str) -> tuple[object, ...]:
    """Drop the query, which holds tracking parameters, except for the build id of Azure Pipelines."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return (url,)
    path = parts.path.removesuffix("/display/redirect").rstrip("/")
    return parts.netloc.lower(), parse_qs(parts.query).get("buildId") or path
