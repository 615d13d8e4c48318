"""Requests the redelivery of failed webhook deliveries, which GitHub never retries by itself."""

import logging
from datetime import timedelta

from bot import clock
from bot.db.engine import Session
from bot.db.models.deliveries import DeliveryScan, MissedDelivery
from bot.db.queries.deliveries import list_due_redeliveries
from bot.db.transactions import transaction
from bot.github.app import DeliveryAttempt, GitHubApp
from bot.github.errors import GitHubClientError
from bot.services.webhooks.events import is_delivery_needed
from bot.tasks.inspection import has_task
from bot.tasks.types import TaskType

logger = logging.getLogger(__name__)

SCAN_OVERLAP = timedelta(minutes=5)  # An attempt may enter the log after later ones.
REDELIVERY_BATCH_SIZE = 20
# The delay before each request. Together they span the three days for which GitHub keeps a delivery.
RETRY_DELAYS = [timedelta(minutes=minutes) for minutes in (0, 0, 0, 10, 30, 60, 120, 240, 480, 960, 1920)]


def scan_delivery_page(app: GitHubApp, session: Session) -> bool:
    """Record the failed deliveries on the next page of GitHub's log, and return whether more pages remain."""
    scan = session.get(DeliveryScan, app.id) or DeliveryScan(app_id=app.id)
    try:
        page, cursor = app.fetch_delivery_page(scan.cursor)
    except GitHubClientError:
        if not scan.cursor:
            raise
        with transaction(session):
            scan.cursor = None  # The cursor has expired.
        return True
    ignored_guids = {attempt.guid for attempt in page if _is_new_ignored_delivery(app, session, attempt)}
    with transaction(session):
        if not scan.cursor:
            scan.newest_at = page[0].delivered_at if page else None
        for attempt in page:
            if not attempt.is_successful or attempt.redelivery:
                _record_attempt(session, attempt, is_ignored=attempt.guid in ignored_guids)
        is_caught_up = page and scan.read_until and page[-1].delivered_at < scan.read_until - SCAN_OVERLAP
        scan.cursor = None if is_caught_up else cursor
        if not scan.cursor:
            scan.read_until = scan.newest_at
        session.add(scan)
    return bool(scan.cursor)


def request_redeliveries(app: GitHubApp, session: Session) -> bool:
    """Request one batch of redeliveries, oldest first, and return whether more may remain."""
    batch = list_due_redeliveries(session, clock.now(), REDELIVERY_BATCH_SIZE)
    for missed in batch:
        try:
            app.request_redelivery(missed.attempt_id)
        except GitHubClientError as error:
            logger.warning("GitHub refused the redelivery: %s", error, extra={"delivery": missed.guid})
        else:
            logger.info("requested a redelivery", extra={"delivery": missed.guid})
        with transaction(session):
            missed.request_count, missed.due_at = missed.request_count + 1, None
    return len(batch) == REDELIVERY_BATCH_SIZE


def _is_new_ignored_delivery(app: GitHubApp, session: Session, attempt: DeliveryAttempt) -> bool:
    """Return whether `attempt` failed, is not recorded yet, and is of a delivery that the bot would ignore."""
    if attempt.is_successful or session.get(MissedDelivery, attempt.guid) is not None:
        return False
    return not is_delivery_needed(attempt.event, attempt.action, lambda: app.fetch_delivery_body(attempt.id))


def _record_attempt(session: Session, attempt: DeliveryAttempt, *, is_ignored: bool) -> None:
    missed = session.get(MissedDelivery, attempt.guid)
    missed = missed or MissedDelivery(guid=attempt.guid, attempt_id=0, arrived=False, request_count=0)
    if attempt.id > missed.attempt_id:
        missed.attempt_id, missed.attempted_at = attempt.id, attempt.delivered_at
        missed.due_at = (
            clock.now() + RETRY_DELAYS[missed.request_count] if missed.request_count < len(RETRY_DELAYS) else None
        )
    # GitHub logs a response after its timeout as a failure, although the delivery was stored.
    if is_ignored or missed.arrived or attempt.is_successful or has_task(session, TaskType.DELIVERY, attempt.guid):
        missed.arrived, missed.due_at = True, None
    session.add(missed)
