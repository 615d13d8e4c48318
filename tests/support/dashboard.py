"""Helpers for the dashboard's tests."""

from lxml import html

from bot.demo.sample_failures import build_pytest_failure


def build_timeout_failure(name, message="the order is not paid"):
    return build_pytest_failure(f"tests/test_shop.py::{name}", "wait_until(order.is_paid)", f"TimeoutError: {message}")


def extract_page_text(response):
    """Return the text of the page's body, with whitespace collapsed."""
    return " ".join(html.fromstring(response.text).body.text_content().split())


def shorten_test_names(names):
    return [name.rpartition("::")[2] for name in names]
