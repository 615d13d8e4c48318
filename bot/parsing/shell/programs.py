"""Classification of a command line by its program."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from bot.parsing.lazy_regex import compile_regex


class Role(Enum):
    NO_CHECK = auto()  # echo, cp, an upload: skipping it hides no regression
    CHECK = auto()  # a linter or a build: it can fail, but runs no tests
    RUNNER = auto()  # a test runner
    TEST_WRAPPER = auto()  # `make test`, tox: it runs tests, and possibly more
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class Invocation:
    name: str  # the program and its task, without options, whose values may be secrets
    role: Role
    runner: str = ""  # the `Failure.runner` of its failures
    task: str = ""  # a make target or package script
    script: str = ""  # the argument of `sh -c`


def _split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_RUNNERS = frozendict(
    {name: name for name in _split_words("pytest unittest jest vitest mocha jasmine rspec phpunit ctest ginkgo karma")}
    | {"py.test": "pytest", "nosetests": "unittest", "_mocha": "mocha", "gotestsum": "go", "bats": "tap"}
    | {"go test": "go", "cargo test": "cargo", "cargo nextest": "nextest", "dotnet test": "dotnet"}
    | {"mix test": "exunit", "bazel test": "bazel", "bazelisk test": "bazel", "playwright test": "playwright"}
    | {"cypress run": "mocha", "rails test": "minitest", "node --test": "node:test"}
    | {"ava": "ava", "pest": "pest", "robot": "robot", "lit": "lit", "llvm-lit": "lit", "wdio": "webdriverio"}
    | {"bun test": "bun", "deno test": "deno", "dart test": "dart", "flutter test": "dart"}
    | {"mvn": "maven", "mvnw": "maven", "gradle": "gradle", "gradlew": "gradle"}
)
LINTERS = _split_words(
    "mypy pyright ty ruff flake8 pylint black isort bandit codespell pre-commit lint-imports sphinx-build diff-cover "
    "eslint tsc prettier stylelint biome oxlint golangci-lint staticcheck gofmt rubocop phpstan psalm phpcs shellcheck"
)
_MAKE_PROGRAMS = _split_words("make gmake run-s npm-run-all rake just")  # Each argument is a task, run in order.
_PACKAGE_MANAGERS = _split_words("npm yarn pnpm pn bun composer turbo lerna")
_TEST_WRAPPERS = _split_words("tox nox")
_SHELLS = _split_words("sh bash zsh dash")
_LAUNCHERS = _SHELLS | _split_words(
    "env time timeout sudo exec nice xvfb-run xvfb-maybe cross-env dotenv npx bunx uvx nyc c8 python node ruby php "
    "xargs flakebot"
)
_LAUNCHER_SUBCOMMANDS = _split_words("run exec dlx")
_TOOLCHAINS = _split_words(
    "uv poetry pipenv pdm hatch pipx conda mamba micromamba pixi bundle coverage docker docker-compose podman "
    "go cargo dotnet mix bazel bazelisk playwright cypress rails cmake"
)
_UTILITIES = _split_words(
    ": . source true false exit return break continue set unset export shopt trap wait sleep shift read cd pushd "
    "popd pwd echo printf cat tee head tail ls tree find du df free ps date which type printenv uname ulimit umask "
    "cp mv rm rmdir mkdir mktemp ln touch chmod chown install tar zip unzip gzip xz sed awk cut sort uniq wc tr jq "
    "dirname basename kill pkill killall apt apt-get brew pip gem nvm rustup ccache sccache gh aws gsutil rsync scp "
    "codecov codecovcli coveralls goveralls lcov genhtml grcov cc-test-reporter go-junit-report gocover-cobertura "
    "rimraf venv deactivate write-host write-output copy-item remove-item new-item set-location git curl wget"
)
CHECKING_PROGRAMS = (
    {name.split()[0] for name in _RUNNERS} | LINTERS | _TEST_WRAPPERS | _SHELLS | _PACKAGE_MANAGERS
) | _split_words("python node npx uv poetry bundle coverage")
_KNOWN_PROGRAMS = CHECKING_PROGRAMS | _MAKE_PROGRAMS | _TOOLCHAINS | _LAUNCHERS

_OPTIONS_WITH_VALUE = _split_words("-C -f -F -w --workspace --filter --prefix --cwd --dir --directory --file --scope")
_NAME = compile_regex(r"[A-Za-z_][\w:./@-]{0,59}")
_SCRIPT_FILE = compile_regex(r"[^-].*\.(?:sh|bash|py|[cm]?[jt]s|rb|php|ps1)")
_TEST_TASK = compile_regex(r"test|spec|e2e|unit|integration|jest|mocha|playwright|cypress", re.IGNORECASE)
_BUILD_TASK = compile_regex(r"(?:build|compile|lint|format|fmt|type|vet|clippy|docs?|generate|assemble|restore)")
# A name such as `test:lint` or `start-test-server.sh` does not say that tests run.
_SUPPORT_TASK = compile_regex(r"build|lint|type|format|setup|prepare|start|wait|init|create|install|db\b|data|server")
_NO_CHECK_TASK = compile_regex(
    r"(?:install|setup|clean(?:up)?|teardown|stop|upload|codecov|coveralls)"
    r"(?:[:_.-](?!.*(?:test|check|lint|v[ae][rl]i)).*)?"
    r"|sync|add|activate|config|cache|down|up|logs|rm|cp|ps|pull|push|login|publish|env|version|list"
)
_CHECK_OPTION = compile_regex(r"--(?:fail-under|exit-code|check)\b|--quiet$|--fail$")
_SKIPS_TESTS = compile_regex(r"-DskipTests(?:=true)?|-Dmaven\.test\.skip=true|--no-run|--collect-only|--version")
_JVM_TEST_GOAL = compile_regex(r"(?i:test)|(?:^|:)(?:check|build|verify|install|package|deploy)$")


def classify_command(words: Sequence[str]) -> list[Invocation]:
    """Return the invocations that the command line `words` makes: several for `make lint test`, otherwise one."""
    program, arguments = _get_program_name(words[0]), words[1:]
    operands = _get_operands(arguments)
    subcommand = operands[0] if operands else ""
    if program in _SHELLS and (script := _get_inline_script(arguments)):
        return [Invocation(program, Role.UNKNOWN, script=script)]
    if program in _SHELLS and re.match(r"<\(.*(?:codecov|codacy|coveralls)", " ".join(arguments)):
        return [Invocation("coverage upload", Role.NO_CHECK)]
    if program in ("nyc", "c8") and subcommand == "report" and "--check-coverage" not in arguments:
        return [Invocation(f"{program} report", Role.NO_CHECK)]
    if program == "node" and "--test" in arguments:
        subcommand = "--test"
    if runner := _RUNNERS.get(program) or _RUNNERS.get(f"{program} {subcommand}"):
        name = program if program in _RUNNERS else f"{program} {subcommand}"
        return [Invocation(name, Role.RUNNER if _is_test_invocation(runner, arguments) else Role.CHECK, runner)]
    if _is_launcher(program, operands) and (index := _find_launched_command(arguments)) is not None:
        return classify_command(arguments[index:])
    if program == "npm" and subcommand in ("ci", "i"):  # Unlike `npm run ci`, these only install.
        return [Invocation("npm install", Role.NO_CHECK)]
    if program in _MAKE_PROGRAMS and operands:
        tasks = operands[:1] if {"-k", "--keep-going", "-c", "-p"} & set(arguments) else operands
        return [_classify_task(program, task) for task in tasks]
    if program in _PACKAGE_MANAGERS or program in _TOOLCHAINS:
        tasks = [word for word in operands if word not in ("run", "run-script", "workspaces", "compose", "tool")]
        invocation = _classify_task(program, tasks[0] if tasks else "")
    else:
        invocation = Invocation(program, _get_program_role(program, subcommand))
    is_check = invocation.role is Role.NO_CHECK and program in ("git", "curl", "coverage")
    return [
        Invocation(invocation.name, Role.CHECK) if is_check and any(map(_CHECK_OPTION.match, words)) else invocation
    ]


def _get_program_name(word: str) -> str:
    """Return `word` without its directory, interpreter version and Windows extension."""
    name = re.split(r"[/\\]", word)[-1].lower()
    name = re.sub(r"\.(?:exe|cmd|bat)$|(?<=.)@.*|(?:(?<=^python)|(?<=^pip))[\d.]+$", "", name)
    return re.sub(r"\d{3,}", "N", name) if _NAME.fullmatch(name) or name in _UTILITIES else "command"


def _get_operands(arguments: Sequence[str]) -> list[str]:
    """Return the `arguments` that can name a task or subcommand."""
    return [
        word
        for previous, word in pairwise(("", *arguments))
        if _NAME.fullmatch(word) and previous not in _OPTIONS_WITH_VALUE
    ]


def _get_inline_script(arguments: Sequence[str]) -> str:
    pairs = pairwise(arguments)
    return next((script for option, script in pairs if re.fullmatch(r"-[a-z]*c", option)), "")


def _is_test_invocation(runner: str, arguments: Sequence[str]) -> bool:
    if any(map(_SKIPS_TESTS.fullmatch, arguments)):
        return False
    return runner not in ("maven", "gradle") or any(map(_JVM_TEST_GOAL.search, _get_operands(arguments)))


def _is_launcher(program: str, operands: Sequence[str]) -> bool:
    if program in _PACKAGE_MANAGERS:
        return bool({"exec", "dlx"} & set(operands[:1]))
    return program in _LAUNCHERS or (program in _TOOLCHAINS and bool(_LAUNCHER_SUBCOMMANDS & set(operands[:2])))


def _find_launched_command(arguments: Sequence[str]) -> int | None:
    """Return the index of the program that a launcher such as `uv run` starts.

    A word after an option may be its value, as in `uv run --with pytest tox`, so any other known program is preferred.
    """
    known: list[int] = []
    after_option: list[int] = []
    unknown: list[int] = []
    for index, (previous, word) in enumerate(pairwise(("", *arguments))):
        if word.startswith("-") or "=" in word or word in _LAUNCHER_SUBCOMMANDS or word == "gate":
            continue
        is_first_operand = not (known or after_option or unknown or re.match(r"--\w", previous))
        if is_first_operand and _get_program_name(word) in _UTILITIES:
            return index
        may_be_value = previous.startswith("-") and previous not in ("-m", "--") and "=" not in previous
        if _get_program_name(word) in _KNOWN_PROGRAMS or _SCRIPT_FILE.fullmatch(word) or previous == "-m":
            (after_option if may_be_value else known).append(index)
        elif not may_be_value and _NAME.search(word) and not word[0].isdigit():
            unknown.append(index)
    if after_option and _SCRIPT_FILE.fullmatch(arguments[after_option[0]]):
        return min(after_option[:1] + known)
    return next(iter(known + after_option + unknown), None)


def _classify_task(program: str, task: str) -> Invocation:
    if _NO_CHECK_TASK.fullmatch(task) or (program == "coverage" and task != "report"):
        role = Role.NO_CHECK
    elif _TEST_TASK.search(task):
        role = Role.UNKNOWN if _SUPPORT_TASK.search(task) else Role.TEST_WRAPPER
    else:
        role = Role.CHECK if _BUILD_TASK.match(task) or program == "coverage" else Role.UNKNOWN
    return Invocation(f"{program} {task}".strip(), role, task=task)


def _get_program_role(program: str, subcommand: str) -> Role:
    if program in _UTILITIES or (_NO_CHECK_TASK.fullmatch(program) and program != "setup.py"):
        return Role.NO_CHECK
    if program in LINTERS or program in ("test", "grep", "diff", "cmp"):
        return Role.CHECK
    is_test_script = _TEST_TASK.search(program) and not _SUPPORT_TASK.search(program)
    return Role.TEST_WRAPPER if is_test_script or program in _TEST_WRAPPERS or subcommand == "test" else Role.UNKNOWN
