"""Untrusted text, as Apprise's own Slack and Discord plugins post it to a loopback server."""

import json
import re

import pytest
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from hypothesis import given

from bot.domain.failure import Failure
from bot.messages.notifications import quote_text, render_broken_base, render_digest, render_new_flake
from bot.notifications import send_message
from bot.services.notifications.delivery import MAX_MESSAGE_LENGTH
from tests.support.markdown import untrusted_text
from tests.support.notifications import receive_notifications

MENTIONS = "@everyone @here <!channel> <@U123> <#C123> <@&55> <https://example.org|click> www.example.org"
ACTIVE_TEXT = re.compile(r"@\w|<[!@#h]|://example|www\.")


@pytest.mark.parametrize(
    ("plugin", "attribute", "url"),
    [
        (NotifySlack, "webhook_url", "slack://T0AAAAAAA/B0AAAAAAA/aaaaaaaaaaaaaaaaaaaaaaaa"),
        (NotifyDiscord, "notify_url", "discord://123456789/aaaaaaaaaaaaaaaaaaaaaaaa"),
    ],
)
def test_chat_services_receive_no_mention_or_link(monkeypatch, plugin, attribute, url):
    with receive_notifications() as receiver:
        monkeypatch.setattr(plugin, attribute, receiver.server.url)
        send_message("default", url, "flakebot", render_new_flake(Failure(MENTIONS, message=MENTIONS), "details"))
    [(_, body)] = receiver.requests
    payload = json.dumps(body, ensure_ascii=False)
    assert "everyone" in payload and not ACTIVE_TEXT.search(payload)


@given(untrusted_text)
def test_quoted_text_is_one_line_without_mentions(text):
    quoted = quote_text(text)
    assert len(quoted.splitlines()) == 1 and not ACTIVE_TEXT.search(quoted)
    assert re.fullmatch("`[^`]*`", quoted)


def test_message_is_split_for_a_service_with_a_lower_limit(monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 200)
    with receive_notifications() as receiver:
        send_message("default", receiver.build_url("default"), "flakebot", "word " * 100)
    messages = receiver.list_messages()
    assert max(map(len, messages)) <= 200 and " ".join(messages).split() == ["word"] * 100


@pytest.mark.parametrize("character", "x@")
def test_longest_notification_fits_in_one_message(character):
    """A service refuses a longer message at every retry, which would block the channel's later notifications."""
    name, repository = character * 500, f"{'o' * 39}/{'r' * 100}"
    failure, url = Failure(name, message=name), f"https://flakebot.example.com/{repository}"
    for text in (
        render_new_flake(failure, url),
        render_broken_base(name, name, [failure] * 7, url),
        render_digest([(failure, 1000, 100_000)] * 7, url),
    ):
        assert len(f"{repository}: {text}") <= MAX_MESSAGE_LENGTH and text.endswith(url)


@pytest.mark.parametrize(("length", "listed_count"), [(10, 5), (200, 2)])
def test_list_counts_the_failures_that_it_omits(length, listed_count):
    text = render_broken_base("main", "CI", [Failure("t" * length, message="m" * length)] * 7, "url")
    assert text.count(" with ") == listed_count and f"and {7 - listed_count} more" in text
