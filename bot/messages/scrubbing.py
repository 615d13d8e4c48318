"""Removes secrets and private output from Markdown that the bot has published, without rendering it again."""

import re
from bisect import bisect_left
from collections.abc import Iterable

from bot.domain.failure import Failure
from bot.messages.markdown import ZERO_WIDTH_SPACE, escape_table_cell, render_code_span, truncate_to_line
from bot.parsing.masks import find_masked_values, get_test_title
from bot.parsing.redaction import REDACTION_PLACEHOLDER, redact_secrets

# Templates put a failure's text only in code blocks and code spans.
_CODE = re.compile(
    r"^(?P<fence>`{3,})\w*\r?\n(?P<block>(?s:.*?))\r?\n(?P=fence)|(?<![`\\])(?P<ticks>`+)(?P<span>.+?)(?<!`)(?P=ticks)(?!`)",
    re.MULTILINE,
)
_MIN_PREFIX_LENGTH = 12


class Scrubber:
    def __init__(self, versions: Iterable[tuple[Failure, Failure]]) -> None:
        """Take each stored failure paired with the version of it that may be quoted."""
        self.masked_values: dict[str, str] = {}
        self._test_names: dict[str, str] = {}
        self._replacements: dict[str, str] = {}
        quotable_lines: set[str] = set()
        for stored, quotable in versions:
            quotable_lines.update(
                map(_normalize_line, (quotable.headline, quotable.test or "", *quotable.excerpt.split("\n")))
            )
            if stored == quotable:
                continue
            self.masked_values |= find_masked_values(quotable, stored, is_same_job=True)
            self._replacements |= dict.fromkeys(map(_normalize_line, stored.excerpt.split("\n")), REDACTION_PLACEHOLDER)
            self._replacements[_normalize_line(stored.headline)] = quotable.headline or REDACTION_PLACEHOLDER
            if stored.test and quotable.test and stored.test != quotable.test:
                self._replacements[_normalize_line(stored.test)] = quotable.test
                # A command spells the outer parts of the name in the runner's own way.
                self._test_names[get_test_title(stored.test)] = get_test_title(quotable.test)
        for line in quotable_lines | {""}:
            self._replacements.pop(line, None)
        self._quotable_lines, self._private_lines = quotable_lines, sorted(self._replacements)

    def scrub_markdown(self, text: str) -> str:
        return _CODE.sub(self._scrub_code, text)

    def scrub_title(self, title: str) -> str:
        prefix, separator, subject = title.partition("[FLAKY] ")
        scrubbed = self._scrub_line(subject, is_truncated=subject.endswith("…"))
        if scrubbed == subject:
            return redact_secrets(prefix) + separator + subject
        return prefix + separator + truncate_to_line(scrubbed, 200).replace("@", f"@{ZERO_WIDTH_SPACE}")

    def _scrub_code(self, code: re.Match[str]) -> str:
        if code["fence"]:
            block = "\n".join(self._scrub_line(line, is_truncated=True) for line in code["block"].split("\n"))
            return code[0].replace(code["block"], block)
        scrubbed = self._scrub_line(code["span"], is_truncated=code["span"].rstrip().endswith("…"))
        return code[0] if scrubbed == code["span"] else escape_table_cell(render_code_span(scrubbed))

    def _scrub_line(self, line: str, is_truncated: bool) -> str:
        scrubbed = line = redact_secrets(line)
        for old, new in (*self.masked_values.items(), *self._test_names.items()):
            scrubbed = scrubbed.replace(old, new)
        key = _normalize_line(line).removesuffix("…")
        if self._quotable_lines.isdisjoint((key, _normalize_line(scrubbed))):
            index = bisect_left(self._private_lines, key)
            for private_line in self._private_lines[index : index + 1]:
                is_prefix = is_truncated and len(key) >= _MIN_PREFIX_LENGTH and private_line.startswith(key)
                if is_prefix or private_line == key:
                    return self._replacements[private_line]
        return scrubbed


def _normalize_line(text: str) -> str:
    """Undo what rendering changes in a line of code."""
    return " ".join(re.sub(r"\\*\|", "|", text).replace(ZERO_WIDTH_SPACE, "").split())
