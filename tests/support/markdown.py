"""Generates hostile Markdown, and finds the active elements in rendered Markdown."""

import re

from hypothesis import strategies as st
from markdown_it import MarkdownIt

MARKDOWN_FRAGMENTS = [
    "@owner",
    "@acme/team",
    "#12",
    "`",
    "```",
    "\n",
    "\n\n",
    "\r",
    "|",
    "\\",
    "</details>",
    "<img src=x>",
    "<!--",
    "-->",
]
MARKDOWN_FRAGMENTS += [
    "<!-- flakebot:end -->",
    "[x](http://evil.example)",
    "http://evil.example",
    "\n/retry",
    "*",
    "é",
    "\x00",
    " ",
    "~~~",
]
untrusted_text = st.lists(st.sampled_from(MARKDOWN_FRAGMENTS), min_size=1, max_size=8).map("".join)


def extract_active_elements(markdown):
    """Return the mentions, references, links and HTML tags that GitHub would interpret."""
    elements = set()
    for block in MarkdownIt().enable("table").parse(markdown):
        for token in [block, *(block.children or [])]:
            if token.type == "text":
                elements |= set(re.findall(r"@[\w/-]+|#\d+|https?://\S+", token.content))
            elif token.type in ("html_block", "html_inline"):
                elements |= set(re.findall(r"<[^>]*>?", token.content))
            elif token.type in ("link_open", "image"):
                elements.add(token.attrs.get("href", "an image"))
    return elements
