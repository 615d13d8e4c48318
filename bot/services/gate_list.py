"""What the service tells `flakebot gate`: the quarantines of one running job, with their objections and references.

Only the database is read, because a public repository's list needs no authentication.
"""

from dataclasses import dataclass, replace

from bot.db.engine import Session
from bot.db.models.pull_requests import PullRequest
from bot.db.models.quarantines import Quarantine
from bot.db.models.repositories import Repository
from bot.db.queries.pull_requests import (
    find_pull_request_by_number,
    list_open_pull_requests_by_head,
    list_pull_requests_from_own_branch,
)
from bot.db.queries.reference_runs import ReferenceScope, find_job_key, list_latest_occurrences
from bot.db.queries.runs import list_commit_runs
from bot.history.suites import find_shard_key
from bot.policy.base_branches import is_base_branch
from bot.policy.reference_runs import Work
from bot.policy.waiver import QuarantineEntry
from bot.services.reference_runs import is_work_public, iterate_references
from bot.services.waivers import list_pending_entries
from config.repository.settings import deserialize_repository_settings


@dataclass(frozen=True)
class GateRequest:
    """The job that asks. A field is empty where its CI does not say."""

    pull_number: int | None = None
    commit: str = ""  # the head of the pull request or branch, never a merge commit
    branch: str = ""
    workflow: str = ""
    job_name: str = ""
    is_anonymous: bool = False


@dataclass(frozen=True)
class ListedQuarantine:
    quarantine: Quarantine
    entry: QuarantineEntry
    job_keys: list[str]  # of the job that asks or, if that is not identified, of each job in which the failure occurs


@dataclass(frozen=True)
class GateList:
    quarantines: list[ListedQuarantine]
    references: dict[str, list[Work]]  # by job key, best first


class UnknownChangeError(Exception):
    """The service has not yet seen the change under test, which may edit any test or claim to fix any flake."""


def build_gate_list(session: Session, repository: Repository, request: GateRequest) -> GateList:
    """Return the quarantines that cover the job of `request`, or raise UnknownChangeError."""
    pull_request = _find_tested_pull_request(session, repository, request)
    job_key = find_job_key(session, repository.id, request.workflow, request.job_name)
    job_key = job_key or find_shard_key(session, repository.id, request.workflow, request.job_name)
    listed = [
        ListedQuarantine(quarantine, entry, _list_job_keys(session, repository, request, quarantine, job_key))
        for quarantine, entry in list_pending_entries(session, repository.id, pull_request, job_key)
    ]
    base_branch = pull_request.base_branch if pull_request else request.branch or repository.default_branch
    scope = ReferenceScope(
        repository.id, "", base_branch, repository.default_branch, pull_request.number if pull_request else None
    )
    job_keys = {key for item in listed for key in item.job_keys}
    job_names = {
        occurrence.job.job_key: occurrence.job.name
        for item in listed
        for occurrence in list_latest_occurrences(session, item.quarantine.failure_group_id)
    }
    job_names |= {job_key: request.job_name} if job_key else {}
    scopes = {key: replace(scope, job_key=key, job_name=job_names.get(key, "")) for key in job_keys}
    stored = {key: list(dict.fromkeys(iterate_references(session, scopes[key]))) for key in job_keys}
    return GateList(listed, stored)


def _find_tested_pull_request(session: Session, repository: Repository, request: GateRequest) -> PullRequest | None:
    """Return the pull request under test, which for a push is that of its branch."""
    if request.pull_number is not None:
        pull_request = find_pull_request_by_number(session, repository.id, request.pull_number)
        if not pull_request:
            raise UnknownChangeError(f"the service has not seen pull request #{request.pull_number} yet")
    else:
        pull_request = _find_branch_pull_request(session, repository, request)
    if pull_request and request.commit and request.commit != pull_request.head_commit:
        raise UnknownChangeError(
            f"this commit is not the head of pull request #{pull_request.number} as the service knows it"
        )
    return pull_request


def _find_branch_pull_request(session: Session, repository: Repository, request: GateRequest) -> PullRequest | None:
    """Return the pull request of the pushed branch, or None for the code of a base branch, which has no diff."""
    pull_requests = list_open_pull_requests_by_head(session, repository.id, request.commit)
    if request.branch == repository.default_branch:  # A fork's branch may have that name too.
        forked = next((other for other in pull_requests if other.head_repository_id != repository.id), None)
        return None if not forked or _is_base_commit(session, repository, request.commit) else forked
    if pull_requests := pull_requests or list_pull_requests_from_own_branch(session, repository.id, request.branch):
        return pull_requests[0]
    base_branches = deserialize_repository_settings(repository.effective_settings).base_branches
    is_base = is_base_branch(request.branch, base_branches, repository.full_name.partition("/")[2])
    if request.branch and not is_base and not _is_base_commit(session, repository, request.commit):
        # The result of this run would stand on the pull request that is opened later.
        raise UnknownChangeError("this branch is no base branch and has no pull request yet, so its diff is unknown")
    return None


def _is_base_commit(session: Session, repository: Repository, commit: str) -> bool:
    return any(run.on_base for run in list_commit_runs(session, repository.id, commit))


def _list_job_keys(
    session: Session, repository: Repository, request: GateRequest, quarantine: Quarantine, job_key: str | None
) -> list[str]:
    """Return the keys of the jobs whose references apply, or none if the caller may not read them."""
    jobs = [occurrence.job for occurrence in list_latest_occurrences(session, quarantine.failure_group_id)]
    workflow_prefix = f"{job_key.partition(' / ')[0] if job_key else request.workflow} / "
    workflow_jobs = [job for job in jobs if job.job_key.startswith(workflow_prefix)]
    if request.is_anonymous:
        # The job's own key reveals a log that is only known to be public if its workflow's logs are.
        job_key = job_key if workflow_jobs else None
        if not all(is_work_public(repository, job) for job in workflow_jobs or jobs):
            return []
    return [job_key] if job_key else [job.job_key for job in workflow_jobs or jobs]
