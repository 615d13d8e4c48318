"""The manifest from which GitHub creates the App."""

from typing import Any, NamedTuple

MAX_APP_NAME_LENGTH = 34


class Permission(NamedTuple):
    access: str
    purpose: str


# A permission that is added later waits for the approval of everyone who installed the App.
PERMISSIONS = {
    "actions": Permission("write", "Read logs and test reports, and re-run failed jobs"),
    "checks": Permission("write", "Read other apps' results, and publish the flakebot check"),
    "contents": Permission("read", "Read CODEOWNERS, flakebot.yml and commits"),
    "issues": Permission("write", "File and update an issue for each flake"),
    "members": Permission("read", "Mention the teams that own a test"),
    "merge_queues": Permission("read", "Report on merge queues"),
    "metadata": Permission("read", "Check who may give a command"),
    "pull_requests": Permission("write", "Comment on pull requests"),
    "statuses": Permission("read", "Read results from Jenkins and other CI"),
}

# Installation events always arrive, and GitHub rejects a manifest that lists them.
EVENTS = (
    "check_run",
    "issue_comment",
    "issues",
    "merge_group",
    "pull_request",
    "push",
    "repository",
    "status",
    "workflow_job",
    "workflow_run",
)


def build_app_manifest(name: str, public_url: str) -> dict[str, Any]:
    return {
        "name": name,
        "description": "Tells flaky CI failures from real ones.",
        "url": public_url,
        "hook_attributes": {"url": f"{public_url}/webhook", "active": True},
        "redirect_url": f"{public_url}/setup/callback",
        "callback_urls": [f"{public_url}/login/callback"],
        "public": False,  # anyone could install a public App and have this server work for them
        "default_permissions": {scope: permission.access for scope, permission in PERMISSIONS.items()},
        "default_events": list(EVENTS),
    }
