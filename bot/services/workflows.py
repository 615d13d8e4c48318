"""Fetches, stores and parses the workflow files of Actions runs that have not passed."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from bot import clock
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import Run, WorkflowFile
from bot.db.queries.workflows import store_workflow_files
from bot.db.transactions import is_in_transaction
from bot.domain.ci import ACTIONS_PROVIDER_NAME, Trigger
from bot.github.contents import WORKFLOW_DIRECTORY
from bot.github.errors import GitHubClientError, GitHubUnavailableError
from bot.services.context import RepositoryContext
from bot.services.pull_requests import find_pull_request, sync_changed_files
from bot.workflows.conditions import Event
from bot.workflows.document import WorkflowError
from bot.workflows.model import Workflow
from bot.workflows.parser import parse_workflow
from bot.workflows.run_definition import RunDefinition

MAX_FILE_BYTES = 1024 * 1024
MAX_FILE_COUNT = 51  # GitHub allows a workflow 50 reusable workflows.

_MAIN_KEY = ""  # The other keys are those of `Workflow.missing_workflows`.


def sync_run_definition(context: RepositoryContext, run: Run) -> RunDefinition:
    """Return the definition of `run`, and fetch its files on the first call outside a transaction.

    That costs one request for each version, and one for each file that is not stored or is in another repository.
    """
    if run.workflow_blobs is None and run.provider == ACTIONS_PROVIDER_NAME and not is_in_transaction(context.session):
        contents: dict[str, bytes] = {}
        versions = [_fetch_version(context, run.workflow, ref, contents) for ref in _list_refs(context, run)]
        with context.transaction():
            store_workflow_files(context.session, run.repository_id, contents, clock.now())
            run.workflow_blobs = versions[:1] if versions[0] == versions[-1] else versions
    return load_run_definition(context, run)


def load_run_definition(context: RepositoryContext, run: Run) -> RunDefinition:
    """Return the stored definition of `run`. It has no versions before `sync_run_definition`."""
    versions = []
    for blob_shas in run.workflow_blobs or ():
        files = {key: context.session.get(WorkflowFile, (run.repository_id, sha)) for key, sha in blob_shas.items()}
        versions.append(_parse_sources(frozendict({key: file.content for key, file in files.items() if file})))
    return RunDefinition(tuple(versions), _build_event(context, run))


def _list_refs(context: RepositoryContext, run: Run) -> list[str]:
    """List the refs whose workflow files define `run`: the tested one first, and the trusted one last."""
    if run.on_base:
        return [run.commit]
    if run.event == "pull_request_target":  # It always runs the default branch's file.
        return [context.repository.default_branch]
    pull_request = find_pull_request(context, run.pull_number) if run.pull_number else None
    # The branch is closer to what a run has just merged than the pull request's base commit, which may be weeks old.
    base_branch = pull_request.base_branch if pull_request else context.repository.default_branch
    if run.event == "pull_request" and pull_request and not _may_edit_workflows(context, pull_request, run.commit):
        return [base_branch]  # The run tested a merge, which has the base's files even if the head's are older.
    return [run.commit, base_branch]


def _may_edit_workflows(context: RepositoryContext, pull_request: PullRequest, commit: str) -> bool:
    if pull_request.head_commit != commit or not pull_request.open:
        return True
    try:
        changed_files = sync_changed_files(context, pull_request).changed_files
    except GitHubClientError, GitHubUnavailableError:  # GitHub cannot list the files of a very large diff.
        return True
    return changed_files is None or any(path.startswith(WORKFLOW_DIRECTORY) for path in changed_files)


def _fetch_version(context: RepositoryContext, file_name: str, ref: str, contents: dict[str, bytes]) -> dict[str, str]:
    """Return the blob SHAs of `file_name` at `ref` and of the workflows that it calls. Add their text to `contents`."""
    local_shas = context.github.contents.fetch_workflow_blob_shas(ref, MAX_FILE_BYTES)
    blob_shas: dict[str, str] = {}
    pending_keys, requested_keys = {_MAIN_KEY}, set[str]()
    while pending_keys and len(requested_keys := requested_keys | pending_keys) <= MAX_FILE_COUNT:
        for key in sorted(pending_keys):
            path = key.removeprefix("./") or f"{WORKFLOW_DIRECTORY}/{file_name}"
            if sha := local_shas.get(path):
                with suppress(GitHubClientError):
                    contents[sha] = contents.get(sha) or _load_or_fetch_blob(context, sha)
                    blob_shas[key] = sha
            elif remote_file := context.github.contents.fetch_remote_workflow(key):
                blob_shas[key], contents[remote_file[0]] = remote_file
        workflow = _parse_sources(frozendict({key: contents[sha] for key, sha in blob_shas.items()}))
        pending_keys = set(workflow.missing_workflows - requested_keys) if workflow else set()
    return blob_shas


def _load_or_fetch_blob(context: RepositoryContext, sha: str) -> bytes:
    file = context.session.get(WorkflowFile, (context.repository.id, sha))
    return file.content if file else context.github.contents.fetch_blob(sha)


@lru_cache(maxsize=64)
def _parse_sources(sources: Mapping[str, bytes]) -> Workflow | None:
    try:
        return parse_workflow(sources[_MAIN_KEY], sources) if _MAIN_KEY in sources else None
    except WorkflowError:
        return None


def _build_event(context: RepositoryContext, run: Run) -> Event:
    repository = context.repository
    pull_request = find_pull_request(context, run.pull_number) if run.pull_number else None
    if not pull_request:  # A pushed tag is reported as a branch, so only the default branch's ref is certain.
        is_default_branch = run.on_base and run.branch == repository.default_branch
        return Event(run.event, repository.full_name, f"refs/heads/{run.branch}" if is_default_branch else None)
    if run.trigger == Trigger.MERGE_QUEUE:
        ref = f"refs/heads/gh-readonly-queue/{run.branch}/pr-{pull_request.number}-{run.base_commit}"
    else:
        ref = f"refs/pull/{pull_request.number}/merge" if run.event == "pull_request" else ""
    return Event(
        run.event, repository.full_name, ref or None, run.fork, pull_request.base_branch, pull_request.head_branch
    )
