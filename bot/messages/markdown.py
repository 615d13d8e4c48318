"""Rendering Markdown from templates. Every value is escaped unless a filter has made it safe in another way."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
lazy from markdown_it import MarkdownIt

MAX_MESSAGE_BYTES = 60_000  # GitHub's limit is 65,536, sometimes counted in bytes. The rest is for users' edits.
ZERO_WIDTH_SPACE = "\u200b"
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Link:
    text: str
    url: str


def render_marker(name: str) -> Markup:
    return Markup(f"<!-- flakebot:{name} -->")


def render_markdown_template(template: str, **values: object) -> str:
    text = _templates.get_template(f"{template}.md.j2").render(values)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def render_within_size_limit(render: Callable[[int], str], max_items: int) -> str:
    """Call `render` with `max_items`, halving that until the text fits in a GitHub comment."""
    while len((text := render(max_items)).encode()) > MAX_MESSAGE_BYTES and max_items > 1:
        max_items //= 2
    return text


def truncate_to_line(text: str, max_length: int) -> str:
    text = " ".join(_neutralize_text(text).split())
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def escape_markdown(text: str, max_length: int = 300) -> Markup:
    """Return `text` as one line that has no formatting, links or mentions."""
    text = re.sub(r"[@#]|:(?=\S)|(?i:www|gh)(?=[.-])", rf"\g<0>{ZERO_WIDTH_SPACE}", truncate_to_line(text, max_length))
    return Markup(re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", text))


def render_code_span(text: str, max_length: int = 200) -> Markup:
    text = truncate_to_line(text, max_length) or " "
    ticks, padding = _build_fence(text, 1), " " * ("`" in text)
    return Markup(f"{ticks}{padding}{text}{padding}{ticks}")


def render_text_with_code_spans(text: str, max_length: int = 1000) -> Markup:
    """Return `text` with its backticks marking code spans, and everything else escaped."""
    parts = [
        (render_code_span if index % 2 else escape_markdown)(part)
        for index, part in enumerate(truncate_to_line(text, max_length).split("`"))
        if part.strip()
    ]
    return Markup(re.sub(r"` ([.,?:;])", r"`\1", " ".join(parts)))


def render_code_block(text: str, language: str = "text", max_length: int = 3000) -> Markup:
    text = "\n".join(line[:200] for line in _neutralize_text(text).splitlines())[:max_length]
    fence = _build_fence(text, 3)
    return Markup(f"{fence}{language}\n{text}\n{fence}")


def render_link(target: Link) -> Markup:
    label = render_code_span(target.text, 80)
    return Markup(f"[{label}]({escape_url(target.url)})") if target.url.startswith(("https://", "http://")) else label


def escape_url(url: str) -> Markup:
    return Markup(quote(url[:500], safe=":/?&=%#+,;~"))


def render_links(targets: Sequence[Link], max_count: int = 3) -> Markup:
    remainder = f" and {len(targets) - max_count} more" if len(targets) > max_count else ""
    return Markup(", ".join(map(render_link, targets[:max_count])) + remainder)


def escape_table_cell(markdown: Markup) -> Markup:
    """Escape each `|` in `markdown`, which ends a table cell even within a code span."""
    return Markup(re.sub(r"\\*\|", r"\\|", markdown))


def render_mention(owner: str) -> Markup:
    """Return `owner` as a mention, which no other filter produces. An e-mail address stays text."""
    return Markup(owner) if re.fullmatch(r"@[\w-]+(/[\w.-]+)?", owner) else render_code_span(owner)


def convert_markdown_to_text(markdown: str) -> str:
    """Return one line of the bot's own Markdown as plain text, with each link's URL after its label."""
    parts, url = [], ""
    for token in MarkdownIt().parseInline(markdown)[0].children or ():
        url = str(token.attrs.get("href", url))
        parts.append(f": {url}" if token.type == "link_close" else token.content)
    return "".join(parts)


def format_iso_date(timestamp: datetime) -> Markup:
    return Markup(f"{timestamp:%Y-%m-%d}")


def format_count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def _neutralize_text(text: str) -> str:
    """Remove control characters from `text`, and break up HTML comments so that it cannot forge a marker."""
    return _CONTROL_CHARACTERS.sub("", text).replace("<!--", f"<{ZERO_WIDTH_SPACE}!--")


def _build_fence(text: str, min_length: int) -> str:
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])


_templates = Environment(
    loader=PackageLoader("bot.messages"),
    autoescape=True,
    finalize=lambda value: value if isinstance(value, Markup) else escape_markdown(str(value)),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "code": render_code_span,
    "with_code": render_text_with_code_spans,
    "block": render_code_block,
    "link": render_link,
    "links": render_links,
    "url": escape_url,
    "cell": escape_table_cell,
    "mention": render_mention,
    "day": format_iso_date,
    "count": format_count,
}
_templates.globals["marker"] = render_marker
