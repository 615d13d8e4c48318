"""Restoring the line breaks of output that was pasted on one line.

Only the breaks around headings, frames and labelled values can be inferred. Matching tolerates the others.
"""

import re

# What starts a line in some runner's output, and rarely occurs within one.
_LINE_STARTS = (
    r"(?<!panicked )(?<!\] )at (?:(?:async |new )?[\w$./<>@`+\[\],-]+(?: \[as \w+\])? ?\(|/|[A-Z]:\\|file:|node:)",
    r"(?<!panicked )at (?!\w+\.java)\S+:\d+:\d+|❯ \S|# \./\S+:\d+|(?<!# )\S+\.rb:\d+:in |(?<!in )/\S+\.php:\d+(?: |$)",
    r"File \"|Traceback \(|\S+\.py:\d+: (?:in \w|\w+Error)|(?:Current t|T)hread 0x|#\d+ /",
    r"(?<!Caused by: )(?<!\bE )(?<!- )(?:[\w.]+(?:Error|Exception)(?: \[\w+\])?|Error(?!: *\t)): |Caused by: ",
    r"Error Trace:|(?:Error|Test|Messages): *\t|(?:---|===) (?:FAIL:|RUN) |\w+_test\.go:\d+: |In \[\w+\] at: ",
    r"(?:Error Message|Stack [Tt]race|Call log|stack backtrace):|note: run with |Failure/Error: |Failed asserting ",
    r"(?:left|right|got|Value of|Which is|(?:Expected|Received|Actual)(?: [a-z ]{1,20})?): |(?<=[)}] )expected[: ]",
    r"\(compared using |- Expected |\+ Received ",
    r"\[(?:ERROR|WARNING|INFO)\] |\[ +(?:RUN|FAILED|OK) +\] |\S+\.(?:cc|cpp):\d+: Failure|[-=]{20,}",
)
_LINE_ENDS = (
    r"\", line \d+,? in \S+|\(most recent call (?:last|first)\):|\.py:\d+: in \w+|\w _{3,}|[-=]{70}|─{3,}",
    r"\d\) (?:Failure|Error):|^(?:Failure|Error):(?= \S+#)|\[\S+\.rb:\d+\]:|#test_\w+:|\d\) [\w\\]+::\w+(?! with data)",
    r"panicked at \S+:\d+:\d+:| stdout ----|<<< (?:FAILURE|ERROR)!(?! -)|(?:---|===) FAIL: .+? \([\d.]+s\)",
    r":\d+: Failure|(?:Error Message|Stack [Tt]race|Call log):|^\S+ > .+? FAILED|^(?:FAIL|ERROR): \w+ \([\w.]+\)",
    r"✖ .+? \([\d.]+ms\)|^ ?● .+?(?= +(?:expect\(|thrown: ))",
)
_LINE_START = re.compile(rf"(?<=\S) +(?={'|'.join(_LINE_STARTS)})")
_LINE_END = re.compile(rf"({'|'.join(_LINE_ENDS)}) (?=\s*\S)")
_PYTEST_ERROR = re.compile(r"(?:^| )E +(?:assert |[\w.]+(?:Error|Exception)\b|Failed: )")
_PYTEST_MARKER = re.compile(r"(?:^| +)(E|>(?= +[a-z_][\w.]*(?: [\w(\[]|\()(?:(?! > ).)* E ))(?: +|$)")
_CODE_FRAME = re.compile(
    r" +(?:> +)?\d+ ?\| .*?\| +\^.*?(?= +at (?:\S+ \(|\S+:\d)| +❯ |$)"
)  # Its breaks are ambiguous.
_TESTIFY_FIELD = re.compile(r" +(Error|Test|Messages): +")
_QUOTED_VALUE = re.compile(r"""(?<=[ (\[b])(['"])(?:(?!\\n\s).){0,200}?\1""")
_ESCAPES = frozendict({"\\r\\n": "\n", "\\n": "\n", "\\t": "\t", '\\"': '"'})
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))


def split_joined_lines(line: str) -> str:
    """Return `line` with the line breaks that were escaped or replaced with spaces."""
    if "\\n" in _QUOTED_VALUE.sub("", line):
        return _ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], line)
    if line.lstrip().startswith(("FAILED ", "ERROR ")):  # pytest's summary
        return line
    if _PYTEST_ERROR.search(line):
        lines = _PYTEST_MARKER.sub(r"\n\1   ", line).split("\n")
        return "\n".join(re.sub(r" +(?=\S+\.py:\d+: \w)", "\n", part) for part in lines)
    if "Error Trace:" in line:
        line = _TESTIFY_FIELD.sub(r" \1:\t", line)
    return _LINE_START.sub(lambda gap: f"\n{gap[0][1:]}", _LINE_END.sub("\\1\n", _CODE_FRAME.sub("", line)))
