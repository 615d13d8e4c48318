"""The last step of GitHub's manifest flow: a one-time code becomes the new App's credentials."""

import re
from dataclasses import dataclass
from typing import Any

from github import Github, GithubException
from requests import RequestException

from config.environment.credentials import AppCredentials


class AppRegistrationError(Exception):
    """The registration failed. The message tells the user of the setup page what to do."""


@dataclass(frozen=True, slots=True)
class RegisteredApp:
    name: str
    url: str
    credentials: AppCredentials


def register_app(api_url: str, code: str) -> RegisteredApp:
    if not re.fullmatch(r"[\w-]{1,200}", code, re.ASCII):
        raise AppRegistrationError("GitHub sent no usable code. Start again from the setup link.")
    app = _convert_manifest_code(api_url, code)
    if not app.get("webhook_secret"):
        raise AppRegistrationError(
            "GitHub created the App without a webhook secret. On the App's settings page, set a secret and generate "
            "a private key. Then start flakebot with GITHUB_APP_ID, GITHUB_PRIVATE_KEY and GITHUB_WEBHOOK_SECRET."
        )
    credentials = AppCredentials(app["id"], app["pem"], app["webhook_secret"], app["client_id"], app["client_secret"])
    return RegisteredApp(app["name"], app["html_url"], credentials)


def _convert_manifest_code(api_url: str, code: str) -> dict[str, Any]:
    app: dict[str, Any]
    try:
        with Github(base_url=api_url, retry=None) as client:
            _, app = client.requester.requestJsonAndCheck("POST", f"/app-manifests/{code}/conversions")
    except GithubException as error:
        raise AppRegistrationError(_describe_error_status(error.status)) from None
    except RequestException as error:
        reason = type(error).__name__  # The error's message contains the code.
        raise AppRegistrationError(f"No answer from {api_url} ({reason}). Reload this page to try again.") from None
    if not isinstance(app, dict) or "pem" not in app:
        raise AppRegistrationError(f"{api_url} did not answer like GitHub's API. Check GITHUB_API_URL.")
    return app


def _describe_error_status(status: int) -> str:
    if status == 404:
        return (
            "GitHub does not know this code, which works once and for an hour. "
            "Delete the unfinished App in GitHub's developer settings, then start again from the setup link."
        )
    return f"GitHub answered with status {status}. Reload this page to try again."
