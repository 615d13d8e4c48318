"""An installation of the App on an account."""

from datetime import datetime
from typing import Any, Protocol

from bot.fakes.github.accounts import build_user_json
from bot.fakes.github.base import GitHubBase
from bot.fakes.github.locking import atomic
from bot.fakes.github.protocol import Json, format_optional_timestamp, generate_id, get_current_time
from bot.fakes.github.rate_limits import Quota, SecondaryLimits

DEFAULT_PERMISSIONS = frozendict(
    dict.fromkeys(["actions", "checks", "issues", "pull_requests"], "write")
    | dict.fromkeys(["contents", "members", "merge_queues", "metadata", "statuses"], "read")
)


class InstalledRepository(Protocol):
    installation: Installation | None

    def as_summary_json(self) -> Json: ...

    def as_json(self) -> Json: ...


class Installation:
    def __init__(self, github: GitHubBase, account: str) -> None:
        self.github, self.account, self.id = github, account, generate_id()
        self.repositories: list[InstalledRepository] = []
        self.permissions = dict(DEFAULT_PERMISSIONS)
        self.quota, self.secondary_limits = Quota(), SecondaryLimits()
        self.suspended_at: datetime | None = None

    @atomic
    def add_repository(self, repository: InstalledRepository) -> None:
        repository.installation = self
        self.repositories.append(repository)
        if self.id in self.github.get_index(Installation):
            self._emit_repositories_webhook("added", added=[repository.as_summary_json()], removed=[])
        else:
            self.github.get_index(Installation)[self.id] = self
            self._emit_webhook("installation", "created", repositories=[repository.as_summary_json()])

    @atomic
    def remove_repository(self, repository: InstalledRepository) -> None:
        repository.installation = None
        self.repositories.remove(repository)
        self._emit_repositories_webhook("removed", added=[], removed=[repository.as_summary_json()])

    @atomic
    def suspend_app(self) -> None:
        self.suspended_at = get_current_time()
        self._emit_webhook("installation", "suspend")

    @atomic
    def unsuspend_app(self) -> None:
        self.suspended_at = None
        self._emit_webhook("installation", "unsuspend")

    @atomic
    def uninstall_app(self) -> None:
        del self.github.get_index(Installation)[self.id]
        summaries = [repository.as_summary_json() for repository in self.repositories]
        self._emit_webhook("installation", "deleted", repositories=summaries)
        while self.repositories:
            self.repositories.pop().installation = None

    def as_json(self) -> Json:
        return {
            "id": self.id,
            "account": build_user_json(self.account, "Organization"),
            "app_id": self.github.app_id,
            "app_slug": self.github.slug,
            "target_type": "Organization",
            "repository_selection": "selected",
            "permissions": dict(self.permissions),
            "events": sorted(self.github.webhooks.events),
            "suspended_at": format_optional_timestamp(self.suspended_at),
        }

    def _emit_repositories_webhook(self, action: str, added: list[Json], removed: list[Json]) -> None:
        changes = {"repositories_added": added, "repositories_removed": removed, "repository_selection": "selected"}
        self._emit_webhook("installation_repositories", action, **changes)

    def _emit_webhook(self, event: str, action: str, **fields: Any) -> None:
        payload = {"action": action, "installation": self.as_json(), "sender": build_user_json("owner"), **fields}
        self.github.webhooks.emit_event(event, payload)
