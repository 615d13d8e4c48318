"""Keeps the bot's text current: a block in the body of its own issue, or one comment on a user's issue."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from bot import clock
from bot.db.models.failures import FailureGroup
from bot.db.models.issues import Issue
from bot.db.queries.occurrences import count_issue_failed_jobs, load_last_failure_times
from bot.diagnosis.summary import Diagnosis
from bot.domain.digests import compute_digest
from bot.history.diagnosis import diagnose_failure_group, find_stored_suspect_commits
from bot.history.visibility import hide_private_output
from bot.messages.flake_issue import (
    FlakeIssueContent,
    render_issue_block,
    render_issue_comment,
    render_updated_issue_title,
    replace_issue_block,
)
from bot.services.comments import write_sticky_comment
from bot.services.context import RepositoryContext
from bot.services.issues.owners import resolve_issue_owners
from bot.services.issues.suspects import sync_suspect_commits
from bot.signatures.signature import compute_signature

MAX_UNTHROTTLED_EDITS = 3  # per burst
EDIT_COOLDOWN = timedelta(minutes=15)
EDIT_BURST_WINDOW = timedelta(hours=1)
MAX_OCCURRENCE_AGE = timedelta(days=1)
MAX_BODY_LENGTH = 65_536
MAX_DIAGNOSES = 5


def find_edit_cooldown_end(issue: Issue) -> datetime | None:
    """Return when `issue` may be edited again, or None if it may be edited now."""
    if not issue.written_at or issue.edit_count < MAX_UNTHROTTLED_EDITS:
        return None
    cooldown_end = issue.written_at + EDIT_COOLDOWN
    return cooldown_end if cooldown_end > clock.now() else None


def should_write_issue_content(context: RepositoryContext, issue: Issue) -> bool:
    """Return whether to write in `issue`. A user's issue is left unchanged until its flake occurs or a writer asks."""
    if issue.is_bot_authored or issue.digest or issue.desired_state == "open":
        return bool(issue.failure_groups)
    return count_issue_failed_jobs(context.session, issue, clock.now() - MAX_OCCURRENCE_AGE) > 0


def write_issue_content(
    context: RepositoryContext, issue: Issue, number: int, suggestion: str = "", *, fix_status: str = ""
) -> None:
    """Update the bot's text in `issue` if it differs.

    It starts with `fix_status`. A comment on a user's issue ends with `suggestion`.
    """
    if not (issue.attempted_at or issue.written_at or issue.owners):
        resolve_issue_owners(context, issue)
    content, digest = replace(load_issue_content(context, issue), fix_status=fix_status), issue.digest
    if issue.is_bot_authored:
        has_changed = _update_issue_body(context, number, content)
    else:
        text = f"{render_issue_comment(content)}\n\n{suggestion}".strip()
        write_sticky_comment(context, number, text)
        digest = compute_digest(text)
        has_changed = digest != issue.digest
    if has_changed:
        with context.transaction(lock=False):
            is_in_burst = issue.written_at and clock.now() - issue.written_at < EDIT_BURST_WINDOW
            issue.edit_count = issue.edit_count + 1 if is_in_burst else 1
            issue.written_at, issue.digest = clock.now(), digest


def load_issue_content(context: RepositoryContext, issue: Issue) -> FlakeIssueContent:
    """Diagnose the failures of `issue`, most recent first. It may fetch suspect commits from GitHub."""
    last_failure_times = load_last_failure_times(context.session, issue)
    last_days = {group_id: failed_at.toordinal() for group_id, failed_at in last_failure_times.items()}
    clusters = _cluster_by_error(issue.failure_groups)
    clusters.sort(key=lambda cluster: -max(last_days.get(group.id, 0) for group in cluster))
    repository = context.repository
    return FlakeIssueContent(
        marker=issue.marker,
        path=issue.path,
        owners=tuple(issue.owners),
        diagnoses=tuple(_diagnose_cluster(context, cluster) for cluster in clusters[:MAX_DIAGNOSES]),
        other_failures=tuple(
            hide_private_output(repository, cluster[0].example) for cluster in clusters[MAX_DIAGNOSES:]
        ),
        repository_url=repository.url,
        page_url=f"{context.dashboard_url}/flakes/{clusters[0][0].id}",
    )


def _update_issue_body(context: RepositoryContext, number: int, content: FlakeIssueContent) -> bool:
    """Replace the bot's block and return whether it changed. The body is fetched last, to preserve users' edits."""
    payload = context.github.issues.fetch_issue(number)
    title = render_updated_issue_title(payload.title, content)
    body = replace_issue_block(payload.body, render_issue_block(content))
    changes = {"title": title} if title != payload.title else {}
    if body != payload.body:
        changes["body"] = body
    if not changes or len(body) > MAX_BODY_LENGTH:  # Users' text may leave no room for the block.
        return False
    context.github.issues.update_issue(number, **changes)
    return True


def _cluster_by_error(failure_groups: Sequence[FailureGroup]) -> list[list[FailureGroup]]:
    """Cluster the groups of different tests that share an error. One test's groups stay in separate clusters."""
    clusters, group_counts = defaultdict(list), Counter[object]()
    for failure_group in failure_groups:
        signature = compute_signature(failure_group.example)
        test = signature.name_tokens if signature else ()
        error = (signature.error_type, signature.message[:1]) if signature else None
        group_counts[test, error] += 1
        clusters[error, group_counts[test, error]].append(failure_group)
    return list(clusters.values())


def _diagnose_cluster(context: RepositoryContext, cluster: Sequence[FailureGroup]) -> Diagnosis:
    failure_group, *related_groups = cluster
    diagnosis = diagnose_failure_group(context.session, context.repository, failure_group, clock.now(), related_groups)
    if diagnosis.onset:
        sync_suspect_commits(context, failure_group, diagnosis, diagnosis.onset)
    return replace(diagnosis, suspects=find_stored_suspect_commits(context.session, failure_group, diagnosis.onset))
