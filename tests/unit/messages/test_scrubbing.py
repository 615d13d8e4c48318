"""Rewriting Markdown that was published with a report's text."""

from bot.domain.failure import Failure
from bot.messages.markdown import escape_table_cell, render_code_span
from bot.messages.scrubbing import Scrubber

STORED = Failure("test_login", message=f"fake-value-4711 | `x` {'refused ' * 40}", private=True)
SCRUBBER = Scrubber([(STORED, Failure("test_login", private=True))])


def test_truncated_headline_in_a_table_is_removed():
    row = f"| `test_login` | {escape_table_cell(render_code_span(STORED.headline, 80))} | 3 |"
    assert SCRUBBER.scrub_markdown(row) == "| `test_login` | `[removed]` | 3 |"


def test_current_redaction_rules_apply_to_any_code():
    text = "`client_secret=fake4711`\n\n```text\nretrying\nX-Api-Key: fake4711\n```"
    assert SCRUBBER.scrub_markdown(text) == text.replace("fake4711", "[removed]")


def test_text_without_private_output_is_unchanged():
    text = "<details>`a < b` & ``c ` d``\n\n```sh\npytest 'test_total[1]'\n```\n</details>"
    assert SCRUBBER.scrub_markdown(text) == text
