"""Checks the GitHub App's credentials, permissions and webhook deliveries."""

from collections.abc import Iterator

from bot.github.app import AppPermissions
from bot.github.errors import GitHubClientError, GitHubRateLimitError, GitHubUnavailableError
from bot.services.runtime import AppNotConfiguredError, Runtime
from config.environment.reachability import is_reachable_from_github
from config.manifest import EVENTS, PERMISSIONS

ACCESS_LEVELS = ("none", "read", "write", "admin")
DELIVERY_FIXES_BY_STATUS = {
    401: "Make the webhook secret in the App's settings equal to GITHUB_WEBHOOK_SECRET.",
    400: "Set the webhook's content type to JSON.",
    503: "Check that the web process has the App's credentials, and can reach the database.",
}


def check_github_app(runtime: Runtime) -> Iterator[tuple[str, list[str]]]:
    """Yield the name and the problems of each check of the App."""
    try:
        requested, installations = runtime.app.fetch_requested_permissions(), runtime.app.fetch_granted_permissions()
    except AppNotConfiguredError:
        yield "Credentials", ["There is no GitHub App yet. Run `flakebot serve` and open the link that it prints."]
    except GitHubClientError as error:
        fix = "Check GITHUB_APP_ID, GITHUB_PRIVATE_KEY, GITHUB_API_URL and this machine's clock."
        yield "Credentials", [f"GitHub rejected them: {error}. {fix}"]
    except (GitHubUnavailableError, GitHubRateLimitError) as error:
        yield "Credentials", [f"GitHub is unavailable ({error}). Check GITHUB_API_URL and the network."]
    else:
        yield "Credentials", []
        yield "Permissions and events", list(_check_permissions(requested, installations))
        yield "Deliveries", list(_check_deliveries(runtime))


def _check_permissions(requested: AppPermissions, installations: list[AppPermissions]) -> Iterator[str]:
    if missing := _list_missing_permissions(requested):
        yield f"The App lacks {', '.join(missing)}. Add them in its settings, under Permissions & events."
    if not installations:
        yield "The App is not installed anywhere. Choose Install App in its settings."
    for installation in installations:
        account = installation.account
        if installation.suspended_at:
            yield f"{account} has suspended the App. An owner can unsuspend it, under Installed GitHub Apps."
        elif unapproved := [name for name in _list_missing_permissions(installation) if name not in missing]:
            yield f"{account} has not approved {', '.join(unapproved)}. An owner can, under Installed GitHub Apps."


def _list_missing_permissions(grants: AppPermissions) -> list[str]:
    scopes = [
        f"{scope}: {required.access}"
        for scope, required in PERMISSIONS.items()
        if ACCESS_LEVELS.index(grants.permissions.get(scope, "none")) < ACCESS_LEVELS.index(required.access)
        if scope != "members" or not grants.account  # A personal account has none to grant.
    ]
    return scopes + [f"the {event} event" for event in EVENTS if event not in grants.events]


def _check_deliveries(runtime: Runtime) -> Iterator[str]:
    url = runtime.settings.public_url
    if not is_reachable_from_github(runtime.settings):
        yield f"GitHub cannot reach {url}. Set PUBLIC_URL to the service's public address."
    try:
        attempts, _ = runtime.app.fetch_delivery_page()
    except GitHubClientError as error:
        fix = f"Check that the App's webhook is active, with the URL {url}/webhook."
        yield f"GitHub answers {error.status} for the delivery log, so missed deliveries are not recovered. {fix}"
        return
    except (GitHubUnavailableError, GitHubRateLimitError) as error:
        yield f"The delivery log cannot be read at the moment ({error}). Try again later."
        return
    delivered_guids = {attempt.guid for attempt in attempts if attempt.is_successful}
    if failed := [attempt for attempt in attempts if attempt.guid not in delivered_guids]:
        fix = DELIVERY_FIXES_BY_STATUS.get(
            failed[0].status_code, f"Check that the App's webhook URL is {url}/webhook, and that it is up."
        )
        yield f"{len(failed)} of the last {len(attempts)} failed, the latest with: {failed[0].status}. {fix}"
