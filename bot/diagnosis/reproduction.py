"""Builds the shell commands that run one failed test again."""

import re
import shlex
from dataclasses import dataclass

from bot.classification.fix_verification import compute_baseline_run_count, compute_required_run_count
from bot.diagnosis.runner_commands import RUNNER_COMMANDS, RunnerCommand
from bot.domain.failure import Failure
from bot.parsing.lazy_regex import compile_regex

_MAX_ARGUMENT_LENGTH = 180  # A message truncates longer lines.
_MAX_LINE_LENGTH = 120
_MIN_STRESS_RUN_COUNT = 10  # A very high rate usually comes from very few runs.
_SEED = compile_regex(r"(?:(?P<variable>[A-Z]\w*)=|(?P<option>-[\w.-]+)=)?(?P<value>-?[\w:]+)", re.ASCII)


@dataclass(frozen=True, slots=True)
class ReproductionCommands:
    unseeded: str
    seeded: str | None  # None unless the failed run's seed and its option are known

    def format_stress_command(self, failure_rate: float = 0, baseline: str | None = None) -> str:
        """Return the `flakebot stress` command that reproduces the flake or, with `baseline`, verifies its fix.

        It has the run count that `failure_rate` calls for, or the default one if that is 0.
        """
        words = ["flakebot stress", f"--baseline {shlex.quote(baseline)}" if baseline else "--fail-fast"]
        if failure_rate:
            compute_run_count = compute_baseline_run_count if baseline else compute_required_run_count
            words.append(f"--runs {max(compute_run_count(failure_rate), _MIN_STRESS_RUN_COUNT)}")
        return _join_arguments([" ".join([*words, "--"]), self.unseeded])


def build_reproduction_commands(failure: Failure) -> ReproductionCommands | None:
    """Build the commands that run the test of `failure`.

    Return None if its name could be parsed as an option, or would change when it is displayed and pasted.
    """
    test, file, runner = failure.test or "", _get_relative_path(failure.file or ""), _find_runner_command(failure)
    if not runner or not test or any(name.startswith(("-", "@")) for name in (test, file)):
        return None
    arguments = [shlex.quote(word) for word in runner.build_arguments(test, file) if word]
    if not arguments or not all(word.isprintable() and len(word) <= _MAX_ARGUMENT_LENGTH for word in arguments):
        return None
    words = [runner.command, *arguments]
    return ReproductionCommands(_join_arguments(words), _build_seeded_command(words, failure.seed or "", runner))


def _find_runner_command(failure: Failure) -> RunnerCommand | None:
    """Return the command of the failure's runner, or pytest for a Python test whose runner is unknown."""
    is_python = ".py::" in (failure.test or "") or (failure.file or "").endswith(".py")
    return RUNNER_COMMANDS.get(failure.runner) or (RUNNER_COMMANDS["pytest"] if is_python else None)


def _get_relative_path(file: str) -> str:
    """Return `file` relative to the checkout, or an empty string if the checkout's directory cannot be identified."""
    path = file.replace("\\", "/")
    if not re.match(r"/|\w:/", path):
        return path
    match = re.search(r"/work/([^/]+)/\1/(.+)", path) or re.search(r"/()((?:tests?|specs?|src|__tests__)/.+)", path)
    return match[2] if match else ""


def _build_seeded_command(words: list[str], seed: str, runner: RunnerCommand) -> str | None:
    if not (parts := _SEED.fullmatch(seed)):
        return None
    if parts["variable"]:
        return _join_arguments([seed, *words])
    option = parts["option"] or runner.seed_option
    return _join_arguments([*words, f"{option}={parts['value']}"]) if option else None


def _join_arguments(words: list[str]) -> str:
    return (" " if sum(map(len, words)) <= _MAX_LINE_LENGTH else " \\\n    ").join(words)
