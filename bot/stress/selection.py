"""Selecting test files for a command, and substituting them for its `{tests}` argument.

Every argument is built from a path in the checkout and from identifiers, and each path starts with `./`. No text of
a pull request or an issue can therefore become an option, and none passes through a shell.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bot.domain.failure import Failure
from bot.domain.stress import StressError
from bot.parsing.source_files import find_test_file

PLACEHOLDER = "{tests}"
MAX_FILES_PER_TEST_NAME = 5
IGNORED_DIRECTORIES = frozenset({"node_modules", "site-packages", "vendor", "testdata", "fixtures", "__fixtures__"})

# By path: the names of the selected tests, or an empty list for the whole file.
type Selection = Mapping[str, Sequence[str]]

_PYTHON_FILE = r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$"
_JAVASCRIPT_FILE = r"[./](?:test|spec)\.[cm]?[jt]sx?$"
_JEST_FILE = rf"{_JAVASCRIPT_FILE}|(?:^|/)__tests__/.*\.[cm]?[jt]sx?$"
_RUBY_FILE = r"_(?:spec|test)\.rb$"
_PYTHON_TEST = re.compile(r"\btest\w*\s*[(=]|\bclass [^\n:]*Test|\bscenarios\(|import \*|>>> ")
_GO_TEST_FUNCTION = re.compile(r"^func ((?!TestMain\b)(?:Test|Example|Fuzz)\w*)\(", re.MULTILINE)


def _format_paths(selection: Selection) -> list[str]:
    return [f"./{path}" for path in selection]


def _format_path_patterns(selection: Selection) -> list[str]:
    """Jest and Playwright take regular expressions, which `app/[id]/page.test.js` would not match unescaped."""
    return [re.sub(r"[\\^$*+?()\[\]{}|]", r"\\\g<0>", path) for path in _format_paths(selection)]


def _format_node_ids(selection: Selection) -> list[str]:
    arguments = []
    for path, tests in selection.items():
        matches = [re.fullmatch(r"[^:]+\.py((?:::\w+)+)(?:\[.*\])?", test) for test in tests]
        suffixes = [match[1] for match in matches if match] if tests and all(matches) else [""]
        arguments += [f"./{path}{suffix}" for suffix in dict.fromkeys(suffixes)]
    return arguments


def _format_go_packages(selection: Selection) -> list[str]:
    """Go runs packages, so `-run` narrows them to the functions of the selected files."""
    functions: list[str] = []
    for path, tests in selection.items():
        defined = _GO_TEST_FUNCTION.findall(_read_source(path))
        named = [name for name in defined if any(name in re.findall(r"\w+", test) for test in tests)]
        # A file of helpers or suite methods may affect any test of its package.
        functions += named or defined or _list_package_tests(Path(path).parent)
    packages = dict.fromkeys(f"./{PurePosixPath(path).parent}".removesuffix("/.") for path in selection)
    return [*packages, f"-run=^({'|'.join(sorted(set(functions)))})$"]


def _list_package_tests(directory: Path) -> list[str]:
    return [name for file in directory.glob("*_test.go") for name in _GO_TEST_FUNCTION.findall(_read_source(file))]


@dataclass(frozen=True, slots=True)
class SelectionRule:
    command_pattern: str
    file_pattern: str
    format_arguments: Callable[[Selection], list[str]] = _format_paths


GO_RULE = SelectionRule(r"go test|gotestsum", r"_test\.go$", _format_go_packages)
SELECTION_RULES = (
    SelectionRule(r"pytest|py\.test", _PYTHON_FILE, _format_node_ids),
    GO_RULE,
    SelectionRule(r"vitest", _JAVASCRIPT_FILE),
    SelectionRule(r"jest|react-scripts", _JEST_FILE, _format_path_patterns),
    SelectionRule(r"playwright", _JAVASCRIPT_FILE, _format_path_patterns),
    SelectionRule(r"mocha|jasmine|node|bun|deno|npm|pnpm|yarn", _JAVASCRIPT_FILE),
    SelectionRule(r"rspec|rails", _RUBY_FILE),
    SelectionRule(r"phpunit|pest", r"Test\.php$"),
    SelectionRule(r"mix", r"_test\.exs$"),
    SelectionRule(r"python[\d.]*|tox|nox", _PYTHON_FILE),
)
DEFAULT_RULE = SelectionRule("", f"{_PYTHON_FILE}|{_JAVASCRIPT_FILE}|{_RUBY_FILE}")


@dataclass(frozen=True, slots=True)
class FileSelector:
    command: Sequence[str]
    include_globs: Sequence[str] = ()  # These replace the runner's naming convention.
    exclude_globs: Sequence[str] = ()

    def __post_init__(self) -> None:
        if PLACEHOLDER not in self.command[1:] or any(PLACEHOLDER in word != PLACEHOLDER for word in self.command):
            raise StressError(
                f"--changed needs {PLACEHOLDER} as a whole argument of the command, as in `pytest {PLACEHOLDER}`. "
                f"For a shell, write `sh -c 'pytest \"$@\"' sh {PLACEHOLDER}`"
            )

    def filter_test_files(self, paths: Iterable[str]) -> list[str]:
        rule = self._find_rule()
        return sorted({path for path in paths if self._is_test_file(PurePosixPath(path), rule)})

    def build_command(self, selection: Selection) -> list[str]:
        arguments = self._find_rule().format_arguments(selection)
        return [part for word in self.command for part in (arguments if word == PLACEHOLDER else [word])]

    def _find_rule(self) -> SelectionRule:
        text = " ".join([*self.command, *_list_package_scripts(self.command)])
        rules = (
            rule for rule in SELECTION_RULES if re.search(rf"(?<![\w-])(?:{rule.command_pattern})(?![\w/-])", text)
        )
        return next(rules, DEFAULT_RULE)

    def _is_test_file(self, path: PurePosixPath, rule: SelectionRule) -> bool:
        if self.include_globs:
            is_included = any(map(path.full_match, self.include_globs))
        else:
            is_included = bool(re.search(rule.file_pattern, str(path))) and IGNORED_DIRECTORIES.isdisjoint(path.parts)
        return is_included and not any(map(path.full_match, self.exclude_globs)) and _has_runnable_tests(Path(path))


def _has_runnable_tests(path: Path) -> bool:
    """Return False for a helper that is only named like a test file, and for a file of a nested Go module."""
    if not path.is_file():
        return False
    if path.suffix == ".go":
        is_nested = any((directory / "go.mod").exists() for directory in path.parents[:-1])
        return not is_nested and bool(_list_package_tests(path.parent))
    return path.suffix != ".py" or bool(_PYTHON_TEST.search(_read_source(path)))


def find_files_of_test(failure: Failure, test_files: Sequence[str]) -> list[str]:
    """Return those of `test_files` that define `failure.test`: by its path, or else by searching for its title."""
    if path := find_test_file(failure, test_files):
        return [path]
    name = failure.test or ""
    identifiers = re.findall(r"\b(?:test_|Test[A-Z_])\w+", name.partition("[")[0]) if " " not in name else []
    title = identifiers[-1] if identifiers else re.split(" [›>] ", name)[-1].strip()
    pattern = re.compile(rf"(?:def |func |[\"'`]){re.escape(title)}[(\"'`]")
    paths = [path for path in test_files if title and pattern.search(_read_source(path))]
    return paths if len(paths) <= MAX_FILES_PER_TEST_NAME else []


def _list_package_scripts(command: Sequence[str]) -> list[str]:
    """Return the `package.json` scripts that `command` names, since they show the runner behind `npm test`."""
    words = " ".join(command).split()
    if {"npm", "pnpm", "yarn", "bun"}.intersection(words):
        with suppress(OSError, ValueError, KeyError, TypeError):
            scripts = json.loads(Path("package.json").read_bytes())["scripts"]
            return [str(scripts[word]) for word in words if word in scripts]
    return []


def _read_source(path: str | Path) -> str:
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")
