"""The commands that run the service. Imports are lazy, so that other commands start quickly."""

import gc
import signal
import threading

import typer

from bot.cli.runtime import open_runtime
lazy from bot.services.upgrade import upgrade_database
lazy from bot.web.setup import ensure_setup_token
lazy from config.environment.settings import Settings
lazy from workers.logs import configure_logging
lazy from workers.processes import Component, run_components

app = typer.Typer()
HELP_PANEL = "Running the service"


@app.command("serve", rich_help_panel=HELP_PANEL)
def run_serve_command() -> None:
    """Run everything in one process: the web app, a worker and the schedule."""
    run_release_command()
    _run_until_signal("web", "worker", "beat")


@app.command("web", rich_help_panel=HELP_PANEL)
def run_web_command() -> None:
    """Run only the web app."""
    _run_until_signal("web")


@app.command("worker", rich_help_panel=HELP_PANEL)
def run_worker_command() -> None:
    """Run only a worker."""
    _run_until_signal("worker")


@app.command("beat", rich_help_panel=HELP_PANEL)
def run_beat_command() -> None:
    """Run only the schedule."""
    _run_until_signal("beat")


@app.command("release", rich_help_panel=HELP_PANEL)
def run_release_command() -> None:
    """Bring the database to this version's schema and signatures."""
    with open_runtime() as runtime:
        upgrade_database(runtime)


def _run_until_signal(*components: str) -> None:
    stop_requested = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop_requested.set())

    with open_runtime(needs_broker=len(components) == 1) as runtime:
        configure_logging(runtime.settings)
        with run_components(runtime, list(map(Component, components))) as stopped:
            gc.freeze()  # A collection of the libraries' objects would stall a request for about 0.1 s.
            if "web" in components:
                _print_startup_message(runtime.settings)
            while not stop_requested.is_set():
                if stopped.wait(0.2):
                    raise typer.Exit(1)
        if "worker" in components:
            runtime.metrics.flush_metrics()


def _print_startup_message(settings: Settings) -> None:
    typer.echo(f"flakebot is listening on {settings.host}:{settings.port}")
    if not settings.load_credentials():
        typer.echo(f"Create its GitHub App at {settings.public_url}/setup?token={ensure_setup_token(settings)}")
