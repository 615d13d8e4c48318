"""The fake GitHub as a running HTTP server."""

from typing import Self

from bot.fakes.github.api.app import create_github_api
from bot.fakes.github.rate_limits import MAX_CONCURRENT_REQUESTS
from bot.fakes.github.state import GitHubState, ServiceProfile
from bot.fakes.loopback import LoopbackServer


class FakeGitHub(GitHubState):
    def __init__(self, slug: str = "flakebot") -> None:
        super().__init__(slug)
        self.server = LoopbackServer(create_github_api(self))
        self.url = self.server.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.webhooks.stop_senders()
        self.server.stop_server()
        self.storage.stop_server()

    def set_profile(self, profile: ServiceProfile) -> None:
        """Apply `profile`, with enough server threads that delayed requests do not queue behind each other."""
        self.profile = profile
        self.webhooks.set_sender_count(profile.webhook_sender_count)
        for server in (self.server, self.storage.server):
            server.set_thread_count(MAX_CONCURRENT_REQUESTS + 1)
