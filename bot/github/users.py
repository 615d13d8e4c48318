"""User sign-in through the App, and the requests made with a user's token."""

import hashlib
from base64 import urlsafe_b64encode
from contextlib import suppress
from urllib.parse import urlencode

import requests

from bot.github import payloads
from bot.github.connection import TIMEOUT_SECONDS, GitHubConnection
from bot.github.errors import GitHubClientError, GitHubUnavailableError
from config.environment.settings import Settings


class SingleSignOnRequiredError(Exception):
    """The organization enforces SAML single sign-on, and the token is not authorized for it."""

    def __init__(self, organization: str) -> None:
        super().__init__(f"{organization} requires single sign-on")
        self.organization = organization


class OAuthClient:
    """GitHub's web application flow. `verifier` ties a code to the browser that asked for it (PKCE)."""

    def __init__(self, settings: Settings, client_id: str, client_secret: str) -> None:
        self._settings, self._client_credentials = settings, (client_id, client_secret)
        self._common_parameters = {"client_id": client_id, "redirect_uri": f"{settings.public_url}/login/callback"}

    def build_authorization_url(self, state: str, verifier: str) -> str:
        challenge = urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
        query = self._common_parameters | {"state": state, "code_challenge": challenge, "code_challenge_method": "S256"}
        return f"{self._settings.github_web_url}/login/oauth/authorize?{urlencode(query)}"

    def fetch_access_token(self, code: str, verifier: str) -> str:
        url = f"{self._settings.github_web_url}/login/oauth/access_token"
        fields = self._common_parameters | {
            "client_secret": self._client_credentials[1],
            "code": code,
            "code_verifier": verifier,
        }
        try:
            response = requests.post(
                url, fields, headers={"Accept": "application/json"}, timeout=TIMEOUT_SECONDS
            ).json()
        except requests.RequestException as error:
            raise GitHubUnavailableError(f"POST {url}: {type(error).__name__}") from None
        if "access_token" not in response:  # A refusal comes with status 200.
            raise GitHubClientError(200, response.get("error_description", "It gave no reason."))
        return str(response["access_token"])

    def revoke_token(self, token: str) -> None:
        url = f"{self._settings.github_api_url}/applications/{self._client_credentials[0]}/token"
        with suppress(requests.RequestException):  # It expires by itself.
            requests.delete(url, json={"access_token": token}, auth=self._client_credentials, timeout=TIMEOUT_SECONDS)


class UserApi:
    """Requests as a user. Each raises `GitHubClientError` with status 401 once the token is invalid."""

    def __init__(self, api_url: str, token: str) -> None:
        self._api = GitHubConnection(api_url, lambda: token)

    def fetch_login(self) -> str:
        return str(self._api.get("/user")["login"])

    def fetch_repository_ids(self) -> frozenset[int]:
        """Fetch the ids of the repositories that the user owns, or can access as a member or collaborator."""
        return frozenset(repository["id"] for repository in self._api.fetch_all_pages("/user/repos"))

    def fetch_readable_repository_id(self, full_name: str) -> int | None:
        """Return the id of the repository if the user can read its code."""
        try:
            repository = payloads.Repository.model_validate(self._api.get(f"/repos/{full_name}"))
        except GitHubClientError as error:
            if error.status == 403 and "SAML" in str(error):
                raise SingleSignOnRequiredError(full_name.partition("/")[0]) from None
            if error.status == 401:
                raise
            return None
        return repository.id if not repository.is_restricted or self.can_read_code(repository.full_name) else None

    def can_read_code(self, full_name: str) -> bool:
        """Return whether the token can read the code, which excerpts quote. It may only have access to metadata."""
        try:
            self._api.get(f"/repos/{full_name}/commits", per_page=1)
        except GitHubClientError as error:
            if error.status == 401:
                raise
            return error.status == 409  # The repository is empty.
        return True
