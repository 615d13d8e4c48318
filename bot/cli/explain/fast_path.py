"""Running `explain` without Typer, which takes a quarter of the start-up time, and without the other commands."""

import os
import signal
import sys
from pathlib import Path

lazy from bot.cli.explain.command import run_explain_command


def run_explain_if_simple(arguments: list[str]) -> None:
    """Run `explain` and exit if `arguments` are only readable paths and `--json`. Otherwise return."""
    paths = [argument for argument in arguments if argument != "--json"]
    if paths and all(path == "-" or (not path.startswith("-") and os.access(path, os.R_OK)) for path in paths):
        sys.set_lazy_imports("all")  # One log needs few of the parsers' modules and libraries.
        for signal_number in {signal.SIGINT, getattr(signal, "SIGPIPE", signal.SIGINT)}:
            signal.signal(signal_number, signal.SIG_DFL)  # Ctrl-C or a closed pipe then prints no traceback.
        run_explain_command(list(map(Path, paths)), as_json="--json" in arguments)
