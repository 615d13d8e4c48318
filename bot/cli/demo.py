"""`flakebot demo`."""

import signal
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

lazy from bot.db.engine import create_database_engine, create_session_factory
lazy from bot.demo.generated_history import DEMO_REPOSITORY_NAME, create_demo_repository
lazy from bot.demo.scenario import run_demo_scenario
lazy from bot.fakes.github.server import FakeGitHub
lazy from bot.fakes.service_process import prepare_service_environment, run_service_process, wait_until_service_idle
lazy from bot.parsing.logs import parse_log
lazy from bot.tasks.queue import is_queue_idle

LogOption = Annotated[
    Path | None, typer.Option("--log", exists=True, dir_okay=False, help="Use this CI log as the failure.")
]
DashboardOption = Annotated[bool, typer.Option("--dashboard", help="Then stay open on a generated month's dashboard.")]


def run_demo_command(log: LogOption = None, dashboard: DashboardOption = False) -> None:
    """Watch the real service at work against a fake GitHub. Needs no account or network."""
    failure_log = _read_failure_log(log) if log else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Otherwise the service would outlive the demo.
    with FakeGitHub() as github, tempfile.TemporaryDirectory() as data_directory:
        variables = prepare_service_environment(github, Path(data_directory))
        session_factory = create_session_factory(create_database_engine(f"sqlite:///{data_directory}/flakebot.db"))

        def is_idle() -> bool:
            with session_factory() as session:
                return is_queue_idle(session)

        def wait_until_idle() -> None:
            wait_until_service_idle(github, is_idle)

        with run_service_process("serve", variables) as service:
            run_demo_scenario(github, wait_until_idle, variables["PUBLIC_URL"], failure_log)
            if dashboard:
                typer.echo(f"\nGenerating a month of history for {DEMO_REPOSITORY_NAME}...")
                create_demo_repository(github, session_factory, wait_until_idle)
                dashboard_url = f"{variables['PUBLIC_URL']}/{DEMO_REPOSITORY_NAME}"
                with suppress(KeyboardInterrupt):
                    typer.echo(f"Open {dashboard_url} and press Sign in. Ctrl-C ends the demo.")
                    service.wait()


def _read_failure_log(path: Path) -> bytes:
    data = path.read_bytes()
    if not any(failure.test for failure in parse_log([data]).failures):
        raise typer.BadParameter("no test failed in it, so the bot would stay quiet", param_hint="--log")
    return data
