"""Resolves the owners of flakes from the settings and CODEOWNERS, whether or not they have an issue."""

from collections.abc import Iterable
from functools import cached_property

from bot.db.models.failures import FailureGroup
from bot.db.queries.failure_groups import clear_group_owners, list_flakes_without_owners
from bot.domain.failure import Failure
from bot.github.errors import GitHubClientError
from bot.parsing.source_files import find_test_file, list_printed_paths
from bot.policy.owners import choose_owners
from bot.services.context import RepositoryContext
from bot.tasks.types import TaskType

MAX_FLAKES_PER_TASK = 200


class OwnerResolver:
    """Resolves paths and owners on the default branch, and fetches its file list and CODEOWNERS at most once."""

    def __init__(self, context: RepositoryContext) -> None:
        self._contents_api, self._branch = context.github.contents, context.repository.default_branch
        self._settings = context.settings.issues

    def fetch_test_path(self, failure: Failure) -> str | None:
        """Return the test's file. A path in the log is checked directly, since GitHub truncates a large file list."""
        existing_paths = (
            path for path in list_printed_paths(failure) if self._contents_api.has_file(path, self._branch)
        )
        return find_test_file(failure, self._file_paths) or next(existing_paths, None)

    def fetch_owners(self, failure: Failure, path: str | None = None) -> list[str]:
        """Return the owners of the test in `path`, which by default is found in the file list or taken from the log."""
        if not path and (self._codeowners or self._settings.owned):
            path = find_test_file(failure, self._file_paths) or next(iter(list_printed_paths(failure)), None)
        return list(choose_owners(self._settings, self._codeowners, failure.test, path))

    @cached_property
    def _file_paths(self) -> list[str]:
        return self._contents_api.fetch_file_paths(self._branch)

    @cached_property
    def _codeowners(self) -> str:
        return self._contents_api.fetch_codeowners(self._branch)


def list_group_owners(context: RepositoryContext, groups: Iterable[FailureGroup]) -> dict[FailureGroup, list[str]]:
    """Return the stored owners of each of `groups`, and resolve those that have none stored yet."""
    resolver = OwnerResolver(context)
    return {group: resolver.fetch_owners(group.example) if group.owners is None else group.owners for group in groups}


def resolve_flake_owners(context: RepositoryContext) -> None:
    """Store the owners of a batch of flakes that lack them. Without any, it makes no request."""
    groups = list_flakes_without_owners(context.session, context.repository.id, MAX_FLAKES_PER_TASK)
    try:
        owners_by_group = list_group_owners(context, groups)
    except GitHubClientError:  # The default branch is empty or was renamed. The hourly maintenance tries again.
        return
    with context.final_transaction(lock=False):
        for group, owners in owners_by_group.items():
            group.owners = owners
        if len(groups) == MAX_FLAKES_PER_TASK:
            context.enqueue_task(TaskType.OWNERS)


def invalidate_flake_owners(context: RepositoryContext) -> None:
    """Resolve all owners again, because the settings or CODEOWNERS changed."""
    with context.transaction(lock=False):
        clear_group_owners(context.session, context.repository.id)
        context.enqueue_task(TaskType.OWNERS)
