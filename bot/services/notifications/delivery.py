"""Recording each event once, and sending each channel its pending events as one message."""

from collections.abc import Collection
from datetime import timedelta

from bot import clock
from bot.db.engine import Session
from bot.db.models.notifications import PendingNotification
from bot.db.queries.notifications import insert_notification, list_pending_notifications
from bot.db.transactions import transaction
from bot.messages.notifications import render_notification_title
from bot.notifications import send_message
from bot.services.context import RepositoryContext
from bot.services.runtime import Runtime
from bot.tasks.queue import enqueue_global_task
from bot.tasks.types import TaskType
from config.environment.channels import DEFAULT_CHANNEL, get_channel_variable

MERGE_WINDOW = timedelta(minutes=1)
MAX_MESSAGE_LENGTH = 1800  # Discord, the most limited of the common services, takes 2,000 characters.
MAX_BATCH_SIZE = 50


def record_notification(context: RepositoryContext, topic: str, key: str, text: str, channels: Collection[str]) -> None:
    """Record an event and schedule it for `channels`, unless `topic` already has an event with `key`.

    In a dry run the event is recorded but not sent, so that ending the dry run releases no backlog.
    """
    session, repository, now = context.session, context.repository, clock.now()
    with context.transaction(lock=False):
        notification_id = insert_notification(
            session, repository.id, topic, key, f"{repository.full_name}: {text}", now
        )
        if not notification_id or context.settings.dry_run:
            return
        for channel in sorted(channels):
            if channel in context.runtime.settings.notify_urls:
                session.add(PendingNotification(channel=channel, notification_id=notification_id))
                enqueue_global_task(session, TaskType.NOTIFICATION, channel, now + MERGE_WINDOW)
            elif channel != DEFAULT_CHANNEL:
                context.record_activity(f"could not notify {channel}", f"{get_channel_variable(channel)} is not set")


def send_pending_notifications(runtime: Runtime, session: Session, channel: str) -> None:
    """Send `channel` its oldest pending notifications in one message, and enqueue a task for the rest."""
    pending = list_pending_notifications(session, channel, MAX_BATCH_SIZE + 1)
    texts: list[str] = []
    for item in pending[:MAX_BATCH_SIZE]:
        if texts and len("\n\n".join([*texts, item.notification.text])) > MAX_MESSAGE_LENGTH:
            break
        texts.append(item.notification.text)
    if texts and (url := runtime.settings.notify_urls.get(channel)):  # The operator may have removed the channel.
        send_message(channel, url, render_notification_title(len(texts)), "\n\n".join(texts))
    with transaction(session):
        for item in pending[: len(texts)]:
            session.delete(item)
        if len(pending) > len(texts):
            enqueue_global_task(session, TaskType.NOTIFICATION, channel, clock.now() + MERGE_WINDOW)
