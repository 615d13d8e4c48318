"""Resolves the owners of an issue."""

from bot.db.models.issues import Issue
from bot.services.context import RepositoryContext
from bot.services.flake_owners import OwnerResolver

MAX_ASSIGNEES = 10


def resolve_issue_owners(context: RepositoryContext, issue: Issue) -> None:
    """Store the test's path and owners. Call it only before the first write: a mention added by an edit notifies."""
    resolver, example = OwnerResolver(context), issue.failure_groups[0].example
    path = resolver.fetch_test_path(example)
    owners = resolver.fetch_owners(example, path)
    with context.transaction(lock=False):
        issue.path, issue.owners = path, owners


def assign_issue_owners(context: RepositoryContext, issue: Issue) -> None:
    """Assign the owners who are users. A team cannot be assigned, so the text mentions it instead."""
    logins = [owner[1:] for owner in issue.owners if owner.startswith("@") and "/" not in owner]
    if logins and issue.number:
        context.github.issues.add_assignees(issue.number, logins[:MAX_ASSIGNEES])
