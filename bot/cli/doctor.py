"""`flakebot doctor`."""

import typer

from bot.cli.runtime import open_runtime
lazy from bot.services.doctor.checks import list_notes, run_health_checks


def run_doctor_command() -> None:
    """Check the installation, and say how to fix each problem."""
    has_problems = False
    with open_runtime() as runtime:
        for check_name, problems in run_health_checks(runtime):
            mark = typer.style("FAULT", fg="red") if problems else typer.style("ok   ", fg="green")
            typer.echo(f"{mark} {check_name}" + "".join(f"\n      {problem}" for problem in problems))
            has_problems |= bool(problems)
            for note in list_notes(runtime) if check_name == "Settings files" else ():
                typer.echo(f"      Note: {note}")
    raise typer.Exit(int(has_problems))
