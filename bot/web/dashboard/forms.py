"""The forms with which a writer quarantines, declares or withdraws a flake, as the slash commands do."""

import hmac
import math
from collections.abc import Callable
from datetime import datetime, timedelta

from flask import abort, request

from bot import clock
from bot.db.models.failures import FailureGroup
from bot.domain.commands import CommandError
from bot.services.commands.actions import declare_group, quarantine_group, validate_quarantine_period, withdraw_group
from bot.services.context import RepositoryContext
from bot.services.quarantines import end_quarantine
from bot.web.dashboard.access import DashboardUser
from config.repository.settings import MAX_QUARANTINE_DAYS

MAX_REASON_LENGTH = 500


def verify_csrf_token(user: DashboardUser) -> None:
    """Abort unless the form comes from a page of the user's session. `SameSite` does not stop a sibling subdomain."""
    token = request.form.get("csrf_token", "")
    if not user.login or not hmac.compare_digest(token.encode(), user.csrf_token.encode()):
        abort(403, "Nothing was changed: this form is not from your current session. Reload its page and try again.")


def suggest_quarantine_days(context: RepositoryContext, ends_at: datetime | None) -> int:
    """Return the form's initial days from now: the default period, after what remains until `ends_at`."""
    remaining_days = math.ceil((ends_at - clock.now()) / timedelta(days=1)) if ends_at else 0
    return min(remaining_days + context.settings.quarantine.days, MAX_QUARANTINE_DAYS)


def submit_form(context: RepositoryContext, group: FailureGroup, command: str, login: str) -> None:
    """Apply `command` to `group`, after asking GitHub for the current permission of `login`."""
    if not context.github.has_write_permission(login):
        abort(403, "Nothing was changed: this needs write permission on the repository.")
    if context.repository.archived or context.settings.dry_run:
        abort(
            409,
            f"Nothing was changed: the repository is {'archived' if context.repository.archived else 'in a dry run'}.",
        )
    reason = " ".join(request.form.get("reason", "").replace("\0", "").split())
    if len(reason) > MAX_REASON_LENGTH:
        abort(400, f"Nothing was changed: the reason must not be longer than {MAX_REASON_LENGTH} characters.")
    FORM_HANDLERS[command](context, group, actor=login, reason=reason)


def _quarantine_for_days(context: RepositoryContext, group: FailureGroup, *, actor: str, reason: str) -> None:
    try:
        days = request.form.get("days", "").strip()
        period = timedelta(days=int(days)) if days else None
        validate_quarantine_period(period)
    except ValueError, OverflowError, CommandError:
        abort(400, f"Nothing was changed: days must be a number from 1 to {MAX_QUARANTINE_DAYS}.")
    quarantine_group(context, group, period, actor=actor, reason=reason)


# By the name of the equivalent slash command, which is the last segment of the form's URL.
FORM_HANDLERS: frozendict[str, Callable[..., None]] = frozendict(
    {
        "quarantine": _quarantine_for_days,
        "unquarantine": end_quarantine,
        "flaky": declare_group,
        "not-flaky": withdraw_group,
    }
)
