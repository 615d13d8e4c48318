"""Surefire's formats of a test name, and the one-line failures of its results section."""

import re
from collections.abc import Iterator

from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.java import parse_java_error
from bot.parsing.traces.trace import Trace

LOG_LEVEL_PATTERN = r"(?:[\d:.,]{8,} +)?(?:\[(?:ERROR|WARNING|WARN|INFO)\] ?|(?:Error|Warning): {1,2}){0,3}+"
# A pattern that starts with any name would take a container's or package's label for part of it.
NO_LABEL_PATTERN = r"(?![\w.-]* *\| |(?!Error|Warning)[\w@/.:-]+: |\[[a-z@]\S*\] )"

_LEVEL = compile_regex(LOG_LEVEL_PATTERN)
_METHOD_FIRST = compile_regex(r"(.*)\(((?:[\w$\[\]]+\.)*[A-Z][\w$]*)\)")
_TESTNG_INSTANCE = compile_regex(r"(?<=[\w\]]) on (?:instance .*|null)(?=\([\w$.]+\)$)")
_QUALIFIED = compile_regex(r"(?:[a-z][\w$]*\.)+[A-Z]|[A-Z][\w$]*\.\w")
_ENTRY = compile_regex(
    r"\s*(?:Run \d+: )?(?P<test>[^\s(]*(?:\[.*?\])?(?: on .*?)?\([\w$.]+\)(?=:|$)"
    r"|\w[^:(]*\((?:[a-z][\w$]*\.)+[A-Z][\w$]*\)(?=:|$)"  # Spock's and Kotlin's names contain spaces.
    r"|[A-Z][\w$]*(?:>[\w$]+)?[.#][\w$]+(?:\[.*?\])?)"
    r"(?::\d+)?(?:->\S+)*:?(?: (?:\S?[»?\ufffd] (?P<type>\w+) ?)?(?P<message>.*))?$"
)
_ERROR_TYPES = compile_regex(
    r"Assertion|NoClassDefFound|OutOfMemory|StackOverflow|ExceptionInInitializer|UnsatisfiedLink"
)


def qualify_jvm_test_name(printed_name: str, suite: str = "") -> str:
    """Return `package.Class.method`, or only the class if it failed as a whole. `suite` is the running class."""
    name = _TESTNG_INSTANCE.sub("", printed_name.strip())
    parts = _METHOD_FIRST.fullmatch(name)
    if parts and ("." in parts[2] or parts[2] == suite or ("Test" in parts[2] and "." not in parts[1])):
        name, suite = parts.groups()
    elif _QUALIFIED.match(name):
        return name
    if name == suite or name.startswith(f"{suite}."):
        return name
    return ".".join(filter(None, (suite, name)))


def strip_log_level(line: str) -> str:
    return _LEVEL.sub("", line, count=1)


def parse_surefire_summary(lines: list[str]) -> Iterator[tuple[int, str, Trace]]:
    """Yield the index in `lines`, the test name and the abbreviated error of each entry."""
    for index, line in enumerate(lines):
        is_attempts_heading = "".join(lines[index + 1 : index + 2]).lstrip().startswith("Run 1: ")
        if not is_attempts_heading and (entry := _ENTRY.match(line)):
            test = qualify_jvm_test_name(re.sub(r">[\w$]+(?=[.#])", "", entry["test"]).replace("#", "."))
            message = entry["message"] or ""
            yield (
                index,
                test,
                Trace(_expand_error_type(entry["type"]), message) if entry["type"] else parse_java_error([message]),
            )


def _expand_error_type(error_type: str) -> str:
    """Restore the suffix `Exception` or `Error`, which the list omits from `error_type`."""
    if error_type.endswith(("Exception", "Error", "Failure")):
        return error_type
    return error_type + ("Error" if _ERROR_TYPES.fullmatch(error_type) else "Exception")
