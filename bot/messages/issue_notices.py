"""Renders the comments with which the bot reminds an issue's owners, closes it or reopens it."""

from bot.messages.markdown import render_markdown_template


def render_issue_notice(name: str, **values: object) -> str:
    return render_markdown_template("issue_notices", notice=name, **values)
