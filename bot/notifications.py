"""Sending a message to Slack, Teams, Discord, e-mail or a webhook, through Apprise."""

lazy from apprise import Apprise, NotifyFormat, OverflowMode

TIMEOUT_SECONDS = 15


class NotificationError(Exception):
    """The channel's service is unreachable or refused the message."""


def send_message(channel: str, url: str, title: str, text: str) -> None:
    """Send plain `text` to the Apprise `url`. The error names only `channel`, because the URL is a secret."""
    services = Apprise(url)
    for service in services:
        if service.overflow_mode == OverflowMode.UPSTREAM:  # The service would refuse a long message at every retry.
            service.overflow_mode = OverflowMode.SPLIT
    if not services.notify(text, title, body_format=NotifyFormat.TEXT, timeout=TIMEOUT_SECONDS):
        raise NotificationError(f"the notification channel {channel!r} did not accept the message")
