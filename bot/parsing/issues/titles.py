"""Extracting test names from an issue's title or prose."""

import re

from bot.parsing.names import tokenize_test_name

_URL = re.compile(r"https?://\S+")
_IDENTIFIER = re.compile(
    r"""(?<![\w/.:$-])(?:
      \w+\ \((?:[\w$]+\.)+[A-Z][\w$]*(?:\.\w+)?\)                             # test_x (module.Class)
    | [\w/.-]+\.py(?:::\w+)+(?:\[[^\]\n]*\])?                                 # pytest
    | (?:\w+::)*tests?(?:::\w+)+                                              # Rust
    | (?:[\w$]+[.\\/]|\w+::)*(?:[A-Z]\w*(?:Tests?|IT|Spec|Suite|Case)|Test[A-Z]\w*)(?:[.\#]|::)\w+
    | (?:[\w$]+[.\#])*(?:test_|test(?=[A-Z0-9]))\w+(?:\[[^\]\n]*\])?          # test_x, testX
    | (?:[\w/-]+\.)?Test[A-Z_0-9]\w*(?:/[\w=.-]*\w)*                          # Go
    )(?![\w/]|\.\w|::)""",
    re.VERBOSE,
)
_CLASS_AND_METHOD = re.compile(
    r"\b([A-Z]\w*(?:Tests?|IT))(?:\.| >|:)? (?!is\b|fail|flak|test\b)([a-z]\w*[A-Z_]\w*|test\w+)"
)
_WORDLIKE = re.compile(
    r"(?<![\w/.])(?:\w+(?:\.|::|#))*(?:[A-Za-z][a-z\d]+(?:[A-Z][a-z\d]*){2,}|[a-z\d]+(?:_\w+){2,})(?![\w/]|\.\w)"
)
_FILE = re.compile(
    r"\S*[\w*]\.(?:py|go|rs|rb|java|kts?|scala|groovy|[cf]s|php|exs?|cc|cpp|h|swift|dart|xml|[cm]?[jt]sx?)"
)
_NOT_A_TEST = re.compile(  # a file, a class, an error or a command
    rf"`?(?:{_FILE.pattern}|(?:\w+\.)*[A-Z]\w*(?:Tests?|IT|Spec|Suite)|.*(?:Error|Exception)|\S*(?:Error|Exception): .*"
    r"|assert .*|(?:cargo|go|npm|yarn|make|dotnet|bazel|mix) test.*)`?"
)
_BAZEL_TARGET = re.compile(r"(?<![\w:/])//[\w./-]*:[\w./+-]*\w")
_SCRIPT_TEST = re.compile(r"(?<![\w/.-])(?:\w+/)?test-[a-z\d]+(?:-[a-z\d]+)+(?![\w/-])")  # Node.js's own
_STACK_FRAME = re.compile(r"\bat \S+ ?\(.*|File \".*|(?<!\S)\S+(?:<anonymous>.*|\.func[\d.]+\(.*)")
_SUITE_PREFIX = re.compile(r".*\[It\] |\w[\w ]* Tests\.\S+ - ")  # Ginkgo's, and that of Kibana's reports
_FLAKY = r"(?:flak(?:e|e?y|iness|ing)|unstable|spurious|sporadic|intermittent|failing|failure|disabled)"
_KIND = r"(?:[ -](?:[\w-]+ )?(?:test|spec)s?(?: case| failure)?)"
_FLAKY_PREFIX = re.compile(
    rf"(?:\[[\w /-]+\] ?)*(?:\[[\w ]*{_FLAKY}[\w ]*\]:?"
    rf"|(?:[\w-]+:? ){{0,2}}{_FLAKY}(?:{_KIND}?(?::| [-–—])|{_KIND} (?!(?:in|on|for|with|when|due|after) ))) *(.+)",
    re.IGNORECASE,
)
_FLAKY_SUFFIX = re.compile(
    rf"(?: test| spec)? (?:(?:is|are) (?:\w+ )?{_FLAKY}|\(?{_FLAKY}\)?|flakes|(?:sometimes|randomly|occasionally) fails"
    r"|fails (?:randomly|intermittently|sometimes|occasionally))(?: (?:on|in|under|with) [\w .-]+)?\.?$",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"[`\"“]([^`\"”]+)[`\"”]|(?<!\w)'(.+?)'(?!\w)")


def extract_test_names(title: str, body: str = "") -> list[str]:
    """Return the tests that an issue is about, from the most explicit source that names any.

    A file, a class or a job is not a test.
    """
    title = " ".join(title[:1000].split())
    prefixed = _FLAKY_PREFIX.match(title)
    sentence = _SUITE_PREFIX.sub("", _FLAKY_SUFFIX.sub("", prefixed[1] if prefixed else title), count=1)
    quoted_names = ["".join(groups) for groups in _QUOTED.findall(title)]
    body_tests = extract_test_identifiers(body)
    sources = (
        [sentence] if sentence != title and re.search(r" [›>] |\[It\] ", title) and sentence[0] not in "`\"“'" else [],
        [name for name in quoted_names if " " in name and (name == sentence[1:-1] or name.count(" ") > 1)],
        extract_test_identifiers(title),
        body_tests[:1] if len({tokenize_test_name(name)[-1] for name in body_tests}) == 1 else [],
        _BAZEL_TARGET.findall(title) + _SCRIPT_TEST.findall(title),
        [name for name in quoted_names if _looks_like_test_name(name) or name == sentence[1:-1]],
        list(filter(_looks_like_test_name, [sentence] if prefixed else _WORDLIKE.findall(title))),
        [sentence] if sentence != title and _looks_like_test_name(sentence) and not quoted_names else [],
    )
    return next(filter(None, ([name for name in names if not _NOT_A_TEST.fullmatch(name)] for names in sources)), [])


def extract_test_identifiers(text: str) -> list[str]:
    """Return the identifiers in `text` that can only be tests. In `test_gate: test_wait()`, the first is a module."""
    text = _CLASS_AND_METHOD.sub(r"\1.\2", _STACK_FRAME.sub("", _URL.sub("", text)).replace("\\_", "_"))
    names = [
        match[0]
        for match in _IDENTIFIER.finditer(text)
        if not re.match(r": test_", text[match.end() : match.end() + 7])
    ]
    return list(dict.fromkeys(name for name in names if not _FILE.fullmatch(name)))


def _looks_like_test_name(name: str) -> bool:
    return len(name.split()) > 2 or (" " not in name and bool(re.search(r"[a-z][A-Z]|_|::", name)))
