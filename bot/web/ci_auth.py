"""Authenticates the requests of CI jobs."""

from typing import NoReturn

from flask import abort, make_response, request

from bot.db.engine import Session
from bot.db.models.repositories import Repository
from bot.db.queries.repositories import TOKEN_PREFIX, find_repository_by_token
from bot.github.errors import GitHubUnavailableError
from bot.github.oidc import verify_oidc_token
from bot.services.runtime import Runtime
from bot.web.public_access import find_public_repository


def authenticate_ci_request(runtime: Runtime, session: Session) -> Repository:
    """Return the repository of the request's FLAKEBOT_TOKEN or OIDC token, or abort with status 401."""
    token = (request.authorization and request.authorization.token) or ""
    if token.startswith(TOKEN_PREFIX):
        repository = find_repository_by_token(session, token)
    else:
        repository = session.get(Repository, _verify_oidc_token(runtime, token) or 0)
    if not repository or repository.removed_at:
        abort_with_json_error(401, "this needs a valid FLAKEBOT_TOKEN, or in Actions the permission `id-token: write`")
    return repository


def get_readable_repository(runtime: Runtime, session: Session) -> Repository:
    """Return the caller's repository or, without credentials, the public one in the `repository` parameter.

    Any other repository gets the same 401 response as one that does not exist.
    """
    full_name = request.args.get("repository", "")
    if not full_name and not request.authorization:
        abort_with_json_error(401, "this needs a FLAKEBOT_TOKEN, or for a public repository `--repository OWNER/REPO`")
    public_repository = None if request.authorization else find_public_repository(runtime.settings, session, full_name)
    return public_repository or authenticate_ci_request(runtime, session)


def abort_with_json_error(status: int, reason: str) -> NoReturn:
    abort(make_response({"error": reason}, status))


def _verify_oidc_token(runtime: Runtime, token: str) -> int | None:
    try:
        return verify_oidc_token(token, runtime.settings.github_web_url, runtime.settings.public_url)
    except GitHubUnavailableError as error:
        abort_with_json_error(503, str(error))
