"""Resolution of a failed test to its file, from the printed paths or each language's naming conventions."""

import re
from collections.abc import Collection
from posixpath import basename, dirname, normpath

from bot.domain.failure import Failure

MAX_NAME_LENGTH = 1000
MAX_FRAME_COUNT = 30
MAX_STRIPPED_SEGMENTS = 6  # of an absolute path, for the directory of the checkout

# A workspace of Actions is named after the repository twice, and often so is a directory inside it.
_WORKSPACE = re.compile(r"^.*?/(?:work|_work|__w|a)/([^/]+)/\1(?=/)")
_INSTALLED = re.compile(r"^.*/(?:site|dist)-packages/")
_GO_MODULE = re.compile(r"^github\.com/[^/]+/[^/]+(?:/v\d+(?=/|$))?/?")
_GO_TEST = re.compile(r"([\w.~/-]+?)[. ](?:Test|Example|Fuzz|Benchmark)")
_DOTTED = r"[\w$+]+(?:\.[\w$+]+)*"
_CLASS_AFTER_METHOD = re.compile(rf"(\w+)(?:\[.*?\])? ?\((\w+\.{_DOTTED})\)")  # unittest and JUnit 4


def find_test_file(failure: Failure, paths: Collection[str]) -> str | None:
    """Return the one of `paths` that defines the test of `failure`.

    An ambiguous result is None, so that no owner is notified on a guess.
    """
    candidates = _list_candidates(failure, paths)
    if len(candidates) > 1:
        candidates = _narrow_candidates(candidates, failure)
    return candidates.pop() if len(candidates) == 1 else None


def list_printed_paths(failure: Failure) -> list[str]:
    """List the repository paths that the printed path of the test's file may denote, longest first."""
    path = _normalize_path(failure.file or re.split(r"::| [>›] ", failure.test or "")[0])
    if not re.fullmatch(r"[^\s]+\.\w{1,5}", path) or not (failure.file or "/" in path):
        return []
    segments = path.lstrip("/").split("/")
    start_count = min(len(segments), MAX_STRIPPED_SEGMENTS) if path.startswith("/") else 1
    return ["/".join(segments[start:]) for start in range(start_count)]


def is_path_suffix(suffix: str, path: str) -> bool:
    """Return whether `path` ends with the whole segments of `suffix`."""
    return f"/{path}".endswith(f"/{suffix}")


def filter_paths_by_suffix(paths: Collection[str], *suffixes: str) -> set[str]:
    delimited_suffixes = tuple(f"/{suffix}" for suffix in suffixes)
    return {path for path in paths if path.endswith(suffixes) and f"/{path}".endswith(delimited_suffixes)}


def find_files_by_test_name(test: str, runner: str, paths: Collection[str]) -> set[str]:
    """Return the `paths` that the module or class in the name `test` may denote."""
    if re.fullmatch(r"[a-z_]\w*(?:::\w+)+", test) and (files := _find_rust_module_files(test.split("::")[:-1], paths)):
        return files
    method_first = _CLASS_AFTER_METHOD.match(test)
    dotted_name = re.match(_DOTTED, method_first[2] if method_first else test)
    # GoogleTest's Suite.Name looks like a class and its method, but implies no file.
    if not dotted_name or runner in ("gtest", "googletest"):
        return set()
    parts = dotted_name[0].split(".")[:20]
    return _find_python_module_files(parts, paths) or _find_class_files(parts, paths)


def _list_candidates(failure: Failure, paths: Collection[str]) -> set[str]:
    test = (failure.test or "")[:MAX_NAME_LENGTH]
    if (go_match := _GO_TEST.match(test)) and (files := _find_go_test_files(go_match[1], failure, paths)) is not None:
        return files
    if failure.file:
        resolved = _resolve_path(failure.file, paths)
        # In Java, only the test's name has the package.
        return find_files_by_test_name(test, failure.runner, resolved) or resolved
    leading_path = re.split(r"::| [>›] |:\d|\[\d", test)[0]
    return (
        _resolve_path(leading_path, paths)
        or find_files_by_test_name(test, failure.runner, paths)
        or _find_test_frame_files(test, failure, paths)
    )


def _normalize_path(printed_path: str) -> str:
    path = normpath(
        re.sub(r"^(?:file://)?/?[A-Za-z]:(?=/)|^file://", "", printed_path[-MAX_NAME_LENGTH:].replace("\\", "/"))
    )
    return re.sub(r"^(?:\.\./)+", "", _INSTALLED.sub("", _WORKSPACE.sub("", path)))


def _resolve_path(printed_path: str, paths: Collection[str]) -> set[str]:
    """Return the `paths` that `printed_path` may denote."""
    path = _normalize_path(printed_path)
    if not path.startswith("/"):
        return filter_paths_by_suffix(paths, path)  # The runner may have started in any directory.
    suffixes = [
        candidate for candidate in filter_paths_by_suffix(paths, basename(path)) if is_path_suffix(candidate, path)
    ]
    return {max(suffixes, key=len)} if suffixes else set()


def _narrow_candidates(candidates: set[str], failure: Failure) -> set[str]:
    """Prefer the `candidates` that a frame identifies, and then the one that equals the printed path."""
    files_by_frame = [_resolve_path(frame.path, candidates) for frame in failure.frames[:MAX_FRAME_COUNT]]
    unambiguous = {path for files in files_by_frame if len(files) == 1 for path in files}
    printed_path = _normalize_path(failure.file or (failure.test or "").partition("::")[0])
    return unambiguous or (candidates & {printed_path} if "/" in printed_path else candidates)


def _find_test_frame_files(test: str, failure: Failure, paths: Collection[str]) -> set[str]:
    """Return the files of the frame of the test function. Other frames may be shared helpers."""
    function_names = re.findall(r"\w+", re.split(r"[\[(]", test)[0])[-1:]
    frame = next((frame for frame in failure.frames if frame.function.split(".")[-1:] == function_names), None)
    return _resolve_path(frame.path, paths) if frame else set()


def _find_go_test_files(package: str, failure: Failure, paths: Collection[str]) -> set[str] | None:
    """Return the test files of `package`, or None if `failure` is not from Go.

    Go prints the package's import path, and a file name without its directory.
    """
    printed_paths = [failure.file or "", *(frame.path for frame in failure.frames)]
    name = next((basename(_normalize_path(path)) for path in printed_paths if path.endswith("_test.go")), None)
    if not name and (failure.file or "/" not in package):
        return None
    test_files = [path for path in paths if path.endswith("_test.go")]
    relative_package = _GO_MODULE.sub("", package)
    directories = {directory for directory in map(dirname, test_files) if is_path_suffix(directory, relative_package)}
    directory = max(directories, key=len, default=None)
    return (
        {path for path in test_files if dirname(path) == directory and name in (None, basename(path))}
        if test_files
        else None
    )


def _find_python_module_files(parts: list[str], paths: Collection[str]) -> set[str]:
    """Return the files of the module, which is the part of the name before the class or else the function."""
    end = next((index for index, part in enumerate(parts) if part[0].isupper()), len(parts) - 1)
    modules = ["/".join(parts[:length]) for length in (end + 1, end) if length]
    return next((files for module in modules if (files := filter_paths_by_suffix(paths, f"{module}.py"))), set())


def _find_class_files(parts: list[str], paths: Collection[str]) -> set[str]:
    for index, part in enumerate(parts):
        name = re.split(r"[$+]", part)[0]  # A nested class is in its outer class's file.
        if name[:1].isupper() and (files := _find_package_class_files(parts[:index], name, paths)):
            return files
    return set()


def _find_package_class_files(package: list[str], name: str, paths: Collection[str]) -> set[str]:
    named_files = filter_paths_by_suffix(
        paths, *(f"{name}.{extension}" for extension in ("java", "groovy", "scala", "kt", "cs"))
    )
    # A C# project's directory is often named with dots.
    stems = {path: path.rpartition(".")[0].replace(".", "/") for path in named_files}
    in_package = {path for path, stem in stems.items() if is_path_suffix("/".join((*package, name)), stem)}
    # Kotlin and C# do not tie directories to packages.
    return in_package or {path for path in named_files if path.endswith((".kt", ".cs"))}


def _find_rust_module_files(modules: list[str], paths: Collection[str]) -> set[str]:
    """Return the files of `modules`. A `tests` module is either a file or inline in its parent."""
    inline = [modules[:-1]] if modules[-1] in ("test", "tests") else []
    for module in map("/".join, (modules, *inline)):
        suffixes = (f"src/{module}.rs", f"src/{module}/mod.rs") if module else ("src/lib.rs", "src/main.rs")
        if files := filter_paths_by_suffix(paths, *suffixes):
            return files
    return set()
