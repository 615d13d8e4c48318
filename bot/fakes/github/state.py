"""All state of the fake GitHub: one App, its installations and their repositories."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

from bot.fakes.github.base import GitHubBase
from bot.fakes.github.credentials import CredentialStore, get_app_key_pem
from bot.fakes.github.deliveries import Delivery
from bot.fakes.github.error_injection import ErrorInjector
from bot.fakes.github.git import FileChanges
from bot.fakes.github.installations import Installation
from bot.fakes.github.locking import atomic
from bot.fakes.github.protocol import Json, RecordedRequest
from bot.fakes.github.repository import Repository
from bot.fakes.github.storage import BlobStorage


@dataclass(frozen=True)
class ServiceProfile:
    """How fast the fake responds, and whether it enforces the secondary rate limits. The default is instant."""

    latency_range_seconds: tuple[float, float] = (0, 0)
    download_bytes_per_second: float | None = None
    has_secondary_limits: bool = False
    webhook_sender_count: int = 1


INSTANT_PROFILE = ServiceProfile()
REALISTIC_PROFILE = ServiceProfile(
    (0.15, 0.4), download_bytes_per_second=5_000_000, has_secondary_limits=True, webhook_sender_count=8
)


class GitHubState(GitHubBase):
    def __init__(self, slug: str) -> None:
        super().__init__(slug)
        self.private_key = get_app_key_pem()
        self.installations = self.get_index(Installation)
        self.repositories = self.get_index(Repository)  # By id, and by every current or former lower-case name.
        self.manifests: dict[str, Json] = {}  # By one-time conversion code.
        self.requests: list[RecordedRequest] = []
        self.credentials = CredentialStore(self)
        self.error_injector = ErrorInjector()
        self.storage = BlobStorage()
        self.profile = INSTANT_PROFILE
        self._random = random.Random(0)

    def sample_latency_seconds(self) -> float:
        return self._random.uniform(*self.profile.latency_range_seconds)

    @property
    def webhook_url(self) -> str | None:
        return self.webhooks.url

    @webhook_url.setter
    def webhook_url(self, url: str | None) -> None:
        self.webhooks.url = url

    @property
    @atomic
    def deliveries(self) -> list[Delivery]:
        return list(self.webhooks.deliveries.values())

    def flush_webhooks(self) -> int:
        return self.webhooks.flush_deliveries()

    def create_personal_token(self, login: str) -> str:
        return self.credentials.create_personal_token(login)

    @atomic
    def create_repository(
        self,
        full_name: str,
        *,
        files: FileChanges | None = None,
        writers: Iterable[str] = ("owner",),
        private: bool = False,
        default_branch: str = "main",
        install: bool | Installation = True,
    ) -> Repository:
        """Create a repository in a new installation, or in `install` if that is one, or in none if it is False."""
        repo = Repository(self, full_name, private, default_branch)
        repo.collaborators |= dict.fromkeys(writers, "write")
        repo.push_commit({"README.md": f"# {repo.name}\n", **(files or {})}, message="Initial commit")
        self.repositories[repo.id] = self.repositories[full_name.lower()] = repo
        if install:
            repo.install_app(None if install is True else install)
        return repo
