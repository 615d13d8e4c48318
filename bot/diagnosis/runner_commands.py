"""The command and arguments with which each runner runs one test, given its parsed name and its file."""

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class RunnerCommand:
    command: str
    build_arguments: Callable[[str, str], list[str]]  # from a test name and file; empty if they are insufficient
    seed_option: str = ""


def _escape_pattern(text: str) -> str:
    """Escape `text` for the regular expression dialect of any runner."""
    return re.sub(r"[\\^$.*+?()\[\]{}|/]", r"\\\g<0>", text)


def _strip_parameters(test: str) -> str:
    return re.split(r"[\[(]| with data set", test)[0].strip()


def _get_title(test: str) -> str:
    return re.split(" [›>] ", test)[-1]


def _build_pytest_arguments(test: str, file: str) -> list[str]:
    """Return the node id. A report's dotted name has the classes between the module and the function."""
    if "::" in test or test.endswith(".py"):
        return [file + test[test.index("::") :] if file and test.startswith("/") and "::" in test else test]
    *scopes, function = _strip_parameters(test).split(".")
    classes = [scope for scope in scopes if scope[:1].isupper()]
    return ["::".join([file, *classes, function]) + test.removeprefix(_strip_parameters(test))] if file else []


def _build_unittest_arguments(test: str, file: str) -> list[str]:
    """Return the module to run and the test. A function outside a class was run by nose."""
    owner, _, function = _strip_parameters(test).rpartition(".")
    if not re.fullmatch(r"[\w.]+", owner) or not function.isidentifier():
        return []
    if not owner.rpartition(".")[2][:1].isupper():
        return ["nose", f"{owner}:{function}"]
    return ["unittest", owner if function.endswith(("UpClass", "DownClass")) else f"{owner}.{function}"]


def _build_go_arguments(test: str, file: str) -> list[str]:
    named = re.fullmatch(r"(?:(\w\S*?)\.)??((?:Test|Example|Fuzz)\w*(?:/.*)?)", test)
    steps = "/".join(f"^{_escape_pattern(step)}$" for step in named[2].split("/")) if named else ""
    return [named[1] or "./...", f"-run={steps}"] if named else []


def _build_maven_arguments(test: str, file: str) -> list[str]:
    selector = re.sub(r"\.(?=[a-z_][\w$]*$)", "#", _strip_parameters(test))
    return [f"-Dtest={selector}", "-Dsurefire.failIfNoSpecifiedTests=false"]


def _build_playwright_arguments(test: str, file: str) -> list[str]:
    project = re.match(r"\[(.+?)\] › ", test)
    return [file, f"--grep={_escape_pattern(_get_title(test))}", f"--project={project[1]}" if project else ""]


def _build_rust_arguments(test: str, file: str) -> list[str]:
    """Return an exact filter, without the binary that nextest puts before the name."""
    name = re.fullmatch(r"(?:\S+ )?(\w[\w:]*)", test)
    return ["--", "--exact", name[1]] if name else []


def _build_exunit_arguments(test: str, file: str) -> list[str]:
    return [file, "--only=test:" + re.sub(r" \([\w.]+\)$", "", test)]


RUNNER_COMMANDS = frozendict(
    {
        "pytest": RunnerCommand("pytest", _build_pytest_arguments),
        "unittest": RunnerCommand("python -m", _build_unittest_arguments),
        "go": RunnerCommand("go test -count=1", _build_go_arguments),
        "ginkgo": RunnerCommand("ginkgo -r", lambda test, _: [f"--focus={_escape_pattern(test)}"], "--seed"),
        "maven": RunnerCommand("mvn test", _build_maven_arguments),
        "gradle": RunnerCommand(
            "./gradlew cleanTest test --no-build-cache", lambda test, _: [f"--tests={_strip_parameters(test)}"]
        ),
        "dotnet": RunnerCommand(
            "dotnet test", lambda test, _: ["--filter", f"FullyQualifiedName~{_strip_parameters(test)}"]
        ),
        "jest": RunnerCommand(
            "npx jest", lambda test, file: [file, f"--testNamePattern={_escape_pattern(_get_title(test))}"], "--seed"
        ),
        "vitest": RunnerCommand(
            "npx vitest run",
            lambda test, file: [file, f"--testNamePattern={_escape_pattern(_get_title(test))}"],
            "--sequence.seed",
        ),
        "mocha": RunnerCommand("npx mocha", lambda test, file: [file, f"--fgrep={test}"]),
        "jasmine": RunnerCommand("npx jasmine", lambda test, _: [f"--filter={_escape_pattern(test)}"], "--seed"),
        "playwright": RunnerCommand("npx playwright test", _build_playwright_arguments),
        "node:test": RunnerCommand(
            "node --test", lambda test, file: [f"--test-name-pattern={_escape_pattern(_get_title(test))}", file]
        ),
        "cargo": RunnerCommand("cargo test", _build_rust_arguments),
        "nextest": RunnerCommand("cargo nextest run", _build_rust_arguments),
        "rspec": RunnerCommand("bundle exec rspec", lambda test, file: [file, f"--example={test}"], "--seed"),
        "minitest": RunnerCommand("ruby -Itest", lambda test, file: [file, f"--name={test}"] if file else [], "--seed"),
        "phpunit": RunnerCommand(
            "vendor/bin/phpunit",
            lambda test, _: [f"--filter={_escape_pattern(_strip_parameters(test))}"],
            "--order-by=random --random-order-seed",
        ),
        "gtest": RunnerCommand(
            "./TEST_BINARY", lambda test, _: [f"--gtest_filter={test}"], "--gtest_shuffle --gtest_random_seed"
        ),
        "ctest": RunnerCommand("ctest --output-on-failure", lambda test, _: ["-R", f"^{_escape_pattern(test)}$"]),
        "bazel": RunnerCommand(
            "bazel test --nocache_test_results", lambda test, _: [test] if test.startswith("//") else []
        ),
        "exunit": RunnerCommand("mix test", _build_exunit_arguments, "--seed"),
    }
)
