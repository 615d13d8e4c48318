"""Requests to the service at `FLAKEBOT_URL`, as the user of `GITHUB_TOKEN`."""

import os
from typing import Any

import requests

TIMEOUT_SECONDS = 30

type Json = dict[str, Any]


class ClientError(Exception):
    """The question cannot be answered. The message names the cause and the fix."""


class NotFoundError(ClientError):
    """The service does not know the repository or the item, or the user may not read it."""


def fetch_repository_json(repository: str, path: str, **parameters: str | int) -> Json:
    """Fetch `path` under the JSON API of `repository`. A public repository needs no token for its public pages."""
    url = os.environ.get("FLAKEBOT_URL", "").strip().rstrip("/")
    if not url.lower().startswith(("https://", "http://")):
        raise ClientError("Set FLAKEBOT_URL to the address of the flakebot service, starting with https:// or http://.")
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        response = requests.get(
            f"{url}/api/repos/{repository}{path}", parameters, headers=headers, timeout=TIMEOUT_SECONDS
        )
        body: Json = response.json()
    except requests.JSONDecodeError:
        raise ClientError(f"{url} did not answer as flakebot does. Check FLAKEBOT_URL.") from None
    except requests.RequestException as error:
        raise ClientError(f"No answer from {url} ({type(error).__name__}).") from None
    if response.status_code == 401:
        raise ClientError(f"Set GITHUB_TOKEN to a token that can read {repository}, such as $(gh auth token).")
    if not response.ok:
        error_class = NotFoundError if response.status_code == 404 else ClientError
        raise error_class(f"{url} answered {response.status_code} for {repository}: {body.get('error')}")
    return body
