"""The random seed that a runner, a plugin or a test prints.

A seed is kept as `NAME=value` where the output names the variable or option that sets it, and else as the bare value.
"""

import re

from bot.parsing.lazy_regex import compile_regex

_NUMBER = r"-?\d{1,40}(?!\w|\.\d)"
_SEED_CHAIN = r"[\dA-Fa-f]{1,16}(?::[\dA-Fa-f]{1,16}){0,3}"
_SEED_FORMATS = (  # The most reliable first.
    rf"(?P<name>-Dtests\.seed)=(?P<value>{_SEED_CHAIN})\b",
    rf"(?<![\w-])(?P<name>(?:[A-Z]\w{{0,30}})?SEED|-[\w.-]{{1,40}}[Ss]eed)=[\"']?(?P<value>{_NUMBER})",
    rf"(?P<name>-test\.shuffle)[ =](?P<value>{_NUMBER})",
    rf"(?i)(?:seed\b[\"']?(?: ?[=:]| is:?| was:?| of| used:?)? {{0,12}}[\"']?|@seed\()(?P<value>{_NUMBER})",
)
_PATTERNS = tuple(compile_regex(seed_format, re.ASCII) for seed_format in _SEED_FORMATS)
_RANDOMIZED_FRAME = compile_regex(
    rf"SeedInfo\.seed\(\[({_SEED_CHAIN})\]"
)  # Lucene's runner puts it on top of each stack.


def find_seed(text: str) -> str | None:
    """Return the seed that `text` names, if any."""
    lowercase_text = text.lower()
    if "seed" not in lowercase_text and "-test.shuffle" not in lowercase_text:
        return None
    if frame := _RANDOMIZED_FRAME.search(text):
        text += f"\n-Dtests.seed={frame[1]}"
    match = next(filter(None, (pattern.search(text) for pattern in _PATTERNS)), None)
    return "=".join(match.groups()) if match else None


def get_seed_value(seed: str) -> str:
    """Return `seed` without its `NAME=` prefix."""
    return seed.rpartition("=")[2]
