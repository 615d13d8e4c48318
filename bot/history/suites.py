"""Maps jobs to test suites. All shards of a suite share one job key, since a test may move between them.

A job's name often shows that it is a shard. Where a workflow file shows more, `Repository.job_suites` stores that.
"""

from collections.abc import Sequence
from functools import lru_cache

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.db.models.repositories import Repository
from bot.db.models.runs import DailyRunCount
from bot.domain.ci import SHARDED_KEY_SUFFIX, is_sharded_key
from bot.workflows.shards import Suite, get_suite

KEY_SEPARATOR = " / "


@lru_cache(maxsize=4096)
def infer_suite(name_key: str) -> Suite:
    """Return the suite that the result `name_key` of `build_job_key` suggests. Its name includes the workflow."""
    workflow, separator, job_name = name_key.partition(KEY_SEPARATOR)
    suite = get_suite(job_name)
    return Suite(workflow + separator + suite.name, suite.is_sharded)


def infer_job_key(name_key: str) -> str:
    """Return the job key for `name_key`, from the job's name alone."""
    return _build_suite_key(name_key, infer_suite(name_key))


def resolve_job_key(session: Session, repository_id: int, name_key: str) -> str:
    """Return the job key for `name_key`: its suite's if it is a shard, or else itself."""
    return _build_suite_key(name_key, _resolve_suite(session, repository_id, name_key))


def list_suite_keys(session: Session, repository_id: int, job_key: str) -> list[str]:
    """List the keys of the jobs that are or may be shards of one suite with `job_key`. It is empty for a plain job."""
    if is_sharded_key(job_key):
        return [job_key]
    if (suite := _resolve_suite(session, repository_id, job_key)).is_sharded is not None:
        return []
    stored_keys = list_job_keys(session, repository_id, job_key.partition(KEY_SEPARATOR)[0] + KEY_SEPARATOR)
    keys = {job_key, *(key for key in stored_keys if _resolve_suite(session, repository_id, key) == suite)}
    return sorted(keys) if len(keys) > 1 else []


def find_shard_key(session: Session, repository_id: int, workflow: str, job_name: str) -> str | None:
    """Return the key of the one suite that has a shard `job_name`, in `workflow` unless that is empty."""
    suite_keys = set(filter(is_sharded_key, list_job_keys(session, repository_id, workflow)))
    workflows = {workflow} if workflow else {key.partition(KEY_SEPARATOR)[0] for key in suite_keys}
    keys = suite_keys & {resolve_job_key(session, repository_id, name + KEY_SEPARATOR + job_name) for name in workflows}
    return keys.pop() if len(keys) == 1 else None


def list_job_keys(session: Session, repository_id: int, prefix: str = "") -> Sequence[str]:
    """List the keys that start with `prefix`, of all jobs that have run tests."""
    keys = select(DailyRunCount.job_key).filter_by(repository_id=repository_id).distinct()
    return session.scalars(keys.where(DailyRunCount.job_key.startswith(prefix, autoescape=True))).all()


def _resolve_suite(session: Session, repository_id: int, name_key: str) -> Suite:
    stored_suites = session.get_one(Repository, repository_id).job_suites or {}
    return Suite(*stored_suites[name_key]) if name_key in stored_suites else infer_suite(name_key)


def _build_suite_key(name_key: str, suite: Suite) -> str:
    return suite.name + SHARDED_KEY_SUFFIX if suite.is_sharded else name_key
