"""The `flakebot` command."""

import atexit
import gc
import os
import sys
from pathlib import Path


def main() -> None:
    atexit.register(gc.freeze)  # The last garbage collection would take a tenth of a short command's time.
    _restore_library_path()
    # The project that flakebot runs in may have a `bot` or `config` of its own on PYTHONPATH.
    sys.path.insert(0, str(Path(__file__).parent))
    if sys.argv[1:2] == ["explain"]:
        from bot.cli.explain.fast_path import run_explain_if_simple

        run_explain_if_simple(sys.argv[2:])
    from bot.cli.app import app
    from workers.cli import app as service_commands

    app.add_typer(service_commands)
    app(prog_name="flakebot")


def _restore_library_path() -> None:
    """Undo action.yml's change to LD_LIBRARY_PATH, which would make the tests load this interpreter's library."""
    job_library_path = os.environ.pop("FLAKEBOT_JOB_LIBRARY_PATH", None)
    if job_library_path:
        os.environ["LD_LIBRARY_PATH"] = job_library_path
    elif job_library_path is not None:
        os.environ.pop("LD_LIBRARY_PATH", None)


if __name__ == "__main__":
    main()
