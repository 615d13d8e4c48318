"""The error of a failed test whose output has no stack trace or assertion."""

import re
from collections.abc import Sequence

from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.trace import Trace

ERROR_KEYWORD_PATTERN = compile_regex(
    r"error|fail|fatal|expect|assert|\b(?:want|got|should|cannot|unable)|mismatch|timed? ?out", re.I
)


def extract_error_summary(lines: Sequence[str]) -> Trace:
    """Return the first lines that have an error keyword, or else the last lines.

    One line is not enough: it may be the same for every way in which the test fails.
    """
    text_indexes = [index for index, line in enumerate(lines) if any(map(str.isalnum, line))]
    error_indexes = [index for index in text_indexes if ERROR_KEYWORD_PATTERN.search(lines[index][:500])]
    indexes = error_indexes[:8] or text_indexes[-3:]
    return Trace(message="\n".join(lines[index].strip() for index in indexes), error_index=min(indexes, default=0))
