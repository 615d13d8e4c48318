"""Renders the reason for a verdict outside a comment."""

from bot.classification.verdict import Verdict
from bot.messages.markdown import render_markdown_template


def render_verdict_reason(verdict: Verdict) -> str:
    return render_markdown_template("reason", verdict=verdict)
