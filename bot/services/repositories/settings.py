"""Loads a repository's settings file, and the one that it inherits from its owner's `.github` repository."""

import logging

from bot.db.queries.owner_settings import find_owner_repository, list_other_repositories
from bot.db.queries.pull_requests import list_open_pull_requests
from bot.github.errors import GitHubClientError
from bot.services.context import RepositoryContext
from bot.services.failure_groups import enqueue_declared_group_reviews
from bot.services.flake_owners import invalidate_flake_owners
from bot.services.pull_requests import enqueue_pull_request_updates
from bot.tasks.queue import enqueue_repository_task
from bot.tasks.types import TaskType
from config.repository.errors import InvalidSettingsError
from config.repository.inheritance import StoredSettings, get_owner_repository_name
from config.repository.settings import SETTINGS_PATH, parse_repository_settings

logger = logging.getLogger(__name__)


def reload_settings(context: RepositoryContext) -> None:
    """Load both files. While one is invalid, its last valid settings apply, or else a dry run."""
    repository = context.repository
    is_first_load, previous_settings = repository.settings is None, repository.effective_settings
    data = context.github.contents.fetch_file(SETTINGS_PATH, repository.default_branch)
    try:
        owner_data, is_refused = _fetch_owner_file(context), False
    except GitHubClientError:
        owner_data, is_refused = None, True
    with context.transaction(lock=False):
        repository.settings, repository.invalid_settings_file = _parse_file(
            repository.full_name, data, repository.settings
        )
        _store_owner_settings(context, owner_data, is_refused=is_refused)
        if repository.effective_settings != previous_settings and not is_first_load:
            enqueue_declared_group_reviews(context)
            invalidate_flake_owners(context)
            for pull_request in list_open_pull_requests(context.session, repository.id):
                enqueue_pull_request_updates(context, pull_request.number, pull_request.head_commit)
        _enqueue_inheriting_reloads(context)


def reconcile_owner_settings(context: RepositoryContext) -> None:
    """Enqueue the reloads that no push announces, as when the App is not installed on a public `.github` repository."""
    with context.transaction(lock=False):
        _enqueue_inheriting_reloads(context)
        if context.repository.owner_settings_source and not find_owner_repository(context.session, context.repository):
            context.enqueue_task(TaskType.SETTINGS)


def _fetch_owner_file(context: RepositoryContext) -> bytes | None:
    """Fetch the owner's file directly, since a repository's first event may precede the list of the installation."""
    owner_repository_name = get_owner_repository_name(context.repository.full_name)
    if owner_repository_name == context.repository.full_name:
        return None
    return context.github.get_other_repository(owner_repository_name).contents.fetch_file(SETTINGS_PATH)


def _store_owner_settings(context: RepositoryContext, data: bytes | None, *, is_refused: bool) -> None:
    """Store the owner's settings. If the `.github` repository is inaccessible, the last ones stay, dry run included."""
    repository = context.repository
    source = get_owner_repository_name(repository.full_name)
    has_same_source = repository.owner_settings_source == source
    if data is None and has_same_source and (is_refused or not find_owner_repository(context.session, repository)):
        return
    last_valid = repository.owner_settings if has_same_source else None
    repository.owner_settings, repository.invalid_owner_settings_file = _parse_file(source, data, last_valid)
    repository.owner_settings_source = None if data is None else source


def _parse_file(
    full_name: str, data: bytes | None, last_valid: StoredSettings | None
) -> tuple[StoredSettings, bytes | None]:
    """Return the settings to store for the file `data`, and `data` itself if it is invalid."""
    try:
        return parse_repository_settings(data or b"").model_dump(mode="json", exclude_unset=True), None
    except InvalidSettingsError as error:
        logger.warning("%s of %s is ignored: %s", SETTINGS_PATH, full_name, error)
        return last_valid or {}, data


def _enqueue_inheriting_reloads(context: RepositoryContext) -> None:
    """In an owner's `.github` repository, enqueue a reload for each repository whose copy of its file is outdated."""
    source = context.repository
    if get_owner_repository_name(source.full_name) != source.full_name:
        return
    for repository in list_other_repositories(context.session, source):
        is_current = repository.invalid_owner_settings_file == source.invalid_settings_file and (
            source.invalid_settings_file is not None or (repository.owner_settings or {}) == source.settings
        )
        if not is_current:
            enqueue_repository_task(context.session, repository, TaskType.SETTINGS, "")
