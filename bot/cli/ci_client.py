"""Calling the service from inside a CI job."""

import os
from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry

TIMEOUT_SECONDS = 15
# The retries outlast a restart of the service. Every request is idempotent.
RETRY_POLICY = Retry(
    total=2,
    read=False,
    backoff_factor=1,
    allowed_methods=None,
    status_forcelist=(502, 503, 504),
    raise_on_status=False,
    respect_retry_after_header=False,
)


class ServiceRequestError(Exception):
    """The service is not configured, is unreachable or refused the request. The message names the cause."""


def send_service_request(method: str, path: str, **options: Any) -> requests.Response:
    """Send an authenticated request to `FLAKEBOT_URL`. Raises `ServiceRequestError` unless the status is 2xx."""
    url = os.environ.get("FLAKEBOT_URL", "").strip().rstrip("/")
    if not url:
        raise ServiceRequestError("FLAKEBOT_URL is not set")
    if not url.lower().startswith(("https://", "http://")):
        raise ServiceRequestError("FLAKEBOT_URL must start with https:// or http://")
    try:
        headers = {"Content-Type": "application/json", **_build_authorization_header(url)}
        with requests.Session() as session:
            session.mount(url, HTTPAdapter(max_retries=RETRY_POLICY))
            response = session.request(method, url + path, headers=headers, timeout=TIMEOUT_SECONDS, **options)
        if response.status_code >= 300:
            is_json = response.headers.get("Content-Type") == "application/json"
            reason = response.json().get("error") if is_json else response.reason
            raise ServiceRequestError(f"{url} answered {response.status_code}: {reason}")
    except requests.RequestException as error:
        raise ServiceRequestError(f"no answer from {url} ({type(error).__name__})") from None
    return response


def _build_authorization_header(audience: str) -> dict[str, str]:
    token = os.environ.get("FLAKEBOT_TOKEN", "").strip() or _fetch_identity_token(audience)
    return {"Authorization": f"Bearer {token}"} if token else {}


def _fetch_identity_token(audience: str) -> str:
    """Return an Actions OIDC token, or "" if the job lacks `id-token: write`, as a fork's job always does."""
    url, request_token = (os.environ.get(f"ACTIONS_ID_TOKEN_REQUEST_{name}") for name in ("URL", "TOKEN"))
    if not url:
        return ""
    headers = {"Authorization": f"Bearer {request_token}"}
    response = requests.get(url, {"audience": audience}, headers=headers, timeout=TIMEOUT_SECONDS)
    return str(response.json()["value"]) if response.ok else ""
