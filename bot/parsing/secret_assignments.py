"""Finds values that are assigned to a name that denotes a secret, in any case, separator or quoting."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from bot.parsing.lazy_regex import compile_regex


class Sensitivity(Enum):
    NONE = auto()
    POSSIBLE = auto()  # Only a value that looks generated is a secret.
    CERTAIN = auto()


_SECRET_NOUN = (
    r"pass(?:word|wd|phrase|code)|secret|token|credentials?|authorization|cookie|sess(?:ion)?_?id"
    r"|(?:api|access|secret|private|account|signing|encryption|master|licen[cs]e|subscription|auth|app|client|deploy"
    r"|ssh|hmac|session|shared|service|admin|consumer|storage|write)_?key"
)
_CERTAIN_NAME = compile_regex(rf"(?:{_SECRET_NOUN}|(?:^|_)pwd|(?<=_)(?:pass|pw|pat|auth))(?:_?\d+|_value|_base|_b64)?$")
_POSSIBLE_NAME = compile_regex(rf"(?:{_SECRET_NOUN})s?(?:_|$)|^(?:pass|pw|auth|jwt|bearer)$")
_METADATA_NAME = compile_regex(
    r"^test_|^(?:max|min|num|has|is|use|no|old_?pwd$)(?:_|$)|_(?:count|len|length|size|type|kind|name|ids?|file|path|dir"
    r"|ur[il]|endpoint|index|limit|ttl|expiry|at|error|exception|tests?|spec|py|go|rs|rb|[jt]sx?|java|format|version)$"
)
# A lexer's token, or a secret that the message names because it has no value.
_NON_SECRET_CONTEXT = compile_regex(
    r"(?:expected|illegal|unrecogni[sz]ed|next|last|current|[be]os|pad|unk|stop|cancellation)[ _]?token$"
    r"|(?:missing|unknown|undefined|no such) \w+$",
    re.IGNORECASE,
)
_WORD_BOUNDARY = compile_regex(r"[ .-]|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_PREFILTER = compile_regex(r"pass|pw|secret|token|key|credential|auth|cookie|sess|jwt|bearer|pat\b", re.IGNORECASE)

_QUOTE = r"""(?:\\{0,7}["']|&quot;|%22)"""
_NAME = compile_regex(
    rf"""(?<![\w.-])(?P<option>--?)?(?P<name>(?i:(?:api|access|secret|private)[ ]key)|[\w.-]{{2,100}}+)
    (?P<separator>
        {_QUOTE}?\]?[ \t]*+(?:=>|:=|=(?![=~])|:(?!:)|%3D)[ \t]*+  # name = value, "name": value
        |(?(option)(?:[ ]++|{_QUOTE},[ ]?)|(?!))                   # --name value, ["--name", "value"]
        |>(?=[^<>\n]{{1,500}}</)                                   # <name>value</name>
    )""",
    re.VERBOSE,
)
_QUOTED_VALUE = compile_regex(rf"\[?[bru]?(?P<quote>{_QUOTE})(?P<value>(?:\\.|[^\n])*?)(?:(?P=quote)|$)", re.MULTILINE)
_BARE_VALUE = compile_regex(
    r"""(?:(?i:bearer|basic|token|digest)[ ])?+
    (?P<value>\{[^\s{}"']+\}(?=;)|(?<==)[^\s;="']++(?:[ ][^\s;="']++){1,4}(?=;[\w ]+=)  # in a connection string
    |(?:\[removed\]|(?!&[\w.-]+=|[,;][\w .-]{1,40}=|\\+[nr"']|</)[^\s"'`])++)""",
    re.VERBOSE,
)
_COOKIE_VALUE = compile_regex(r"""(?P<value>[\w.-]+=[^\s"'\\]+(?:(?<=;) [\w.-]+=[^\s"'\\]+)*)""")
_TRAILING_PUNCTUATION = ".,;:)]}>"

_PLACEHOLDER = compile_regex(
    r"\W*|\$\{?\{? ?[A-Z_a-z.]+ ?\}?\}?|\$\(.*|%\(?\w*\)?[sv%]|\{+[A-Za-z_. ]*\}+|<.*>|\[[A-Za-z]+\]"
)
_KEYWORD = compile_regex(
    r"(?i:none|null|nil|undefined|true|false|empty|unset|str|string|bytes|bool|int|optional|any|await|new|lambda"
    r"|required|missing|invalid|expired|incorrect|mismatch|revoked|denied|forbidden|unauthorized|timeout|error|failed"
    r"|notset|default|passed|expected|actual|read|write|include|omit|same-origin)"
)
_VALIDATION_MESSAGE = compile_regex(
    r"(?i)\b(?:is not|must|should|cannot|can't|may not|too|required|invalid|incorrect)\b"
)
_EXPRESSION = compile_regex(r"[<{(\[&*$@]?[A-Za-z_.:>-]*[(\[{<]|(?:self|this|cls)\.|[<{(]|\w+://|[~.]*/[a-z_.-]+/")
_IDENTIFIER = compile_regex(r"[A-Za-z_]+(?:\.[A-Za-z_]+)*")
_GENERATED = compile_regex(r"(?=.*\d)(?=.*[A-Za-z])\S{12,}")
_MIN_VALUE_LENGTH = 4
_CLASSIFIED_LENGTH = 100  # Reading the whole of every expression would take quadratic time.


def find_secret_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end index of each secret value in `text`, in order and without overlap."""
    position = 0 if _PREFILTER.search(text) else len(text)
    while assignment := _NAME.search(text, position):
        position = assignment.end()
        if span := _find_value_span(text, assignment):
            yield span
            position = span[1]


def _classify_name(name: str) -> Sensitivity:
    snake_case = _WORD_BOUNDARY.sub("_", name).lower()
    if _METADATA_NAME.search(snake_case) and not snake_case.endswith("session_id"):
        is_test_credential = name.startswith("TEST_") and _CERTAIN_NAME.search(snake_case)
        return Sensitivity.CERTAIN if is_test_credential else Sensitivity.NONE
    if _CERTAIN_NAME.search(snake_case):
        return Sensitivity.CERTAIN
    if not _POSSIBLE_NAME.search(snake_case):
        return Sensitivity.NONE
    is_environment_variable = name.isupper() and "_" in name and not name.endswith("S")
    return Sensitivity.CERTAIN if is_environment_variable else Sensitivity.POSSIBLE


def _find_value_span(text: str, assignment: re.Match[str]) -> tuple[int, int] | None:
    name = assignment["name"]
    sensitivity = _classify_name(name) if _PREFILTER.search(name) else Sensitivity.NONE
    if sensitivity is Sensitivity.NONE:
        return None
    if _NON_SECRET_CONTEXT.search(text, max(0, assignment.start() - 15), assignment.end("name")):
        sensitivity = Sensitivity.POSSIBLE
    if name.lower().endswith("cookie") and (cookies := _COOKIE_VALUE.match(text, assignment.end())):
        return cookies.span("value")
    if quoted := _QUOTED_VALUE.match(text, assignment.end()):
        start, value = quoted.start("value"), quoted["value"]
        is_ordinary = (" " in value and _VALIDATION_MESSAGE.search(value)) or value.endswith("[removed]")
        # In `input("Password: ")` the quote closes the string that holds the name.
        is_ordinary = is_ordinary or value.startswith((")", ",", " ", ";"))
    elif bare := _BARE_VALUE.match(text, assignment.end(), assignment.end() + _CLASSIFIED_LENGTH):
        if bare.end() == bare.endpos and not _EXPRESSION.match(bare["value"]):
            bare = _BARE_VALUE.match(text, assignment.end()) or bare
        start, value = bare.start("value"), _strip_punctuation(bare["value"])
        is_ordinary = _is_code_or_prose(assignment, value, text[start + len(value) : start + len(value) + 3])
    else:
        return None
    if is_ordinary or len(value) < _MIN_VALUE_LENGTH or _PLACEHOLDER.fullmatch(value) or _KEYWORD.fullmatch(value):
        return None
    if sensitivity is Sensitivity.POSSIBLE and not _GENERATED.fullmatch(value):
        return None
    return start, start + len(value)


def _strip_punctuation(value: str) -> str:
    """Remove the punctuation that ends the surrounding text, but no bracket that `value` itself opens."""
    stripped = value.rstrip(_TRAILING_PUNCTUATION)
    closes_bracket = stripped.endswith("[removed") or (stripped[:1] + value[len(stripped) :][:1]) in ("[]", "{}")
    return value[: len(stripped) + closes_bracket]


def _is_code_or_prose(assignment: re.Match[str], value: str, following: str) -> bool:
    """Return whether the unquoted `value`, followed by the text `following`, is an expression or part of a sentence."""
    separator = assignment["separator"]
    if value.startswith("[removed]") or (value.startswith("{") and following.startswith(";")):
        return False
    is_expression = _EXPRESSION.match(value) and not re.search(r"[)\]][A-Za-z\d!#]", value)
    if is_expression or (assignment["option"] and value.startswith("-")):
        return True
    if separator == ":" and not _GENERATED.fullmatch(value):  # A host and port, a file and line, an image and tag.
        return value[0].isdigit() or not value.isalnum()
    if separator == ": " and following.startswith(": "):  # A chain of wrapped errors.
        return not _GENERATED.fullmatch(value)
    if not _IDENTIFIER.fullmatch(value) or len(re.findall("[a-z][A-Z]", value)) > 3:
        return False
    is_spaced = separator.endswith(" ")
    if "." in value or "_" in value or _classify_name(value) is not Sensitivity.NONE:
        is_argument = following.startswith((",", ")"))
        is_variable = separator in (" = ", " := ") and ("." in value or value.count("_") < 2)
        if is_argument or is_variable or value.lower() == assignment["name"].lower():
            return True
    if assignment["option"]:
        return is_spaced and value.isupper()  # A metavariable in a usage message.
    return is_spaced and re.match(r" \S", following) is not None and not re.search("[-_]", assignment["name"] + value)
