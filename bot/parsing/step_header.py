"""The header that GitHub Actions prints before the output of a `run` step."""

import shlex
from collections.abc import Mapping, Sequence

from bot.parsing.lazy_regex import compile_regex

# Environment variables from which a runner takes options, such as the one that stops it at the first failure.
OPTION_VARIABLE = compile_regex(r"\w*(?:FLAGS|OPTS|OPTIONS|ARGS|FAIL_?FAST|BAIL)")


def format_step_header(command: Sequence[str], environment: Mapping[str, str]) -> str:
    """Return the header of a step that runs `command`, so that its output is parsed like that of a job."""
    script = shlex.join(command)
    variables = [
        f"  {name}: {' '.join(value.split())}" for name, value in environment.items() if OPTION_VARIABLE.fullmatch(name)
    ]
    title = script.partition("\n")[0]
    return "\n".join([f"##[group]Run {title}", script, "shell: bash -e {0}", "env:", *variables, "##[endgroup]", ""])
