"""Base classes for the containers of the object model.

Objects refer to their container through a base class, and register in its indexes. The subclass that creates
those objects is in a module that imports theirs, so the object graph has cycles but the imports have none.
"""

import secrets
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from bot.fakes.github.accounts import compute_account_id
from bot.fakes.github.webhooks import WebhookSender


class Container:
    def __init__(self) -> None:
        self._indexes: defaultdict[type, dict[Any, Any]] = defaultdict(dict)

    def get_index[T](self, model: type[T]) -> dict[Any, T]:
        """Return the mutable mapping of the `model` instances in this container."""
        return self._indexes[model]


class GitHubBase(Container):
    """The identity of the one App that exists, and its webhook."""

    def __init__(self, slug: str) -> None:
        super().__init__()
        self.slug, self.bot_login, self.app_id = slug, f"{slug}[bot]", compute_account_id(slug)
        self.client_id, self.client_secret = f"Iv23{secrets.token_hex(8)}", secrets.token_hex(20)
        self.webhook_secret = secrets.token_hex(20)
        self.webhooks = WebhookSender(self.webhook_secret)
        self.url = ""  # Set when the HTTP server starts.
        self.before_run_start: Callable[[], object] = lambda: None
