"""Normalization of the messages that libraries and runtimes word differently from one version to the next."""

import re

from bot.parsing.lazy_regex import compile_regex

# A substring that the message must contain, a pattern, and its replacement.
_REWRITES = [
    (keyword, compile_regex(pattern, re.MULTILINE), replacement)
    for keyword, pattern, replacement in (
        ("npm ERR!", r"^npm ERR!", "npm error"),
        ("by: Caused", r"(?:Caused by: )+", "Caused by: "),
        ("CIRCULAR", r"\[CIRCULAR REFERENCE: ?(.*?)\]?$", r"\1"),
        # Awaitility
        ("Assertion condition", r"(?<=Assertion condition) defined as a (?:lambda expression in )?\S+", ""),
        ("Assertion condition", r"(?<=Assertion condition) that uses [\w.$]+(?:, ?[\w.$]+)*", ""),
        (" was not fulfilled", r"Condition (?:with (?!alias)(?:lambda expression in )?)?([\w.]+)(?:\$\S*)?"
                               r"(?: that uses .{1,300}?)?(?= was not fulfilled)", r"Condition with \1"),
        ("ambda", r"(?:Lambda expression in ([\w.]+)(?: that uses [^:]{1,300})?:|([\w.]+)\$\$Lambda\S*)", r"\1\2"),
        # AssertJ
        ("Expecting", r"\bExpecting(?: actual)?:", "Expecting:"),
        ("Expecting", r"^ *<(.*)>\.? *$", r"\1"),
        ("same order", r"(?s)(?<=but not in the same order), at index .*", ""),
        # Node.js prints the throw site of an uncaught error, and then its own version.
        ("^", r"^.{1,300}:\d+\n.*\n *\^+ *(?:\n|\Z)", ""),
        ("Node.js v", r"^Node\.js v\S+$", ""),
        ("(node:", r"^\((?:node:\d+\) |Use `node --trace-).*", ""),
        ("read property", r"Cannot read property ('.*?') of (\w+)", r"Cannot read properties of \2 (reading \1)"),
        ("Input A", r"Input A expected to strictly (\S*equal) input B", r"Expected values to be strictly \1"),
        # Jest and Playwright
        ("imeout", r"\n *(?:Add a timeout value to this test|Use jest\.setTimeout\(|Timeout: +\d+ms$).*", ""),
        ("expect(", r"Timed out \d+ms waiting for (expect\(.*)|(expect\(.*\)) failed$", r"\1\2"),
        ("not found", r"^(?:Received: <element\(s\) not found>|Error: element\(s\) not found)", "element not found"),
        ("Expected", r"^(Expected|Received) (?:string|substring|pattern): +", r"\1: "),
        # pytest-xdist and pytest-timeout
        ("crashed while", r"^worker '\w+' crashed while running .*", "the Python process crashed"),
        ("pytest-timeout", r"Timeout \((>[\d.]+s)\) from pytest-timeout\.", r"Timeout \1"),
        # Ruby
        ("`", r"(?<= )`(\S+)'", r"'\1'"),
        ("undefined ", r"(?<=' for )(?:(nil|true|false):\w+Class|#<([\w:]+?)(?::0x| ).*|an instance of )", r"\1\2"),
    )
]  # fmt: skip


def normalize_wording(message: str) -> str:
    """Rewrite each version-specific wording in `message` to one form."""
    for keyword, pattern, replacement in _REWRITES:
        if keyword in message:
            message = pattern.sub(replacement, message)
    return message
