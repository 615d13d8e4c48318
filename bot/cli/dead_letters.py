"""`flakebot parked` and `flakebot unpark`: dead-lettered tasks."""

from typing import Annotated

import typer

from bot.cli.runtime import exit_with_error, open_runtime
lazy from bot.domain.text import replace_unprintable
lazy from bot.parsing.redaction import redact_secrets
lazy from bot.tasks.dead_letters import list_dead_letters, requeue_dead_letters


def run_parked_command() -> None:
    """List the tasks that failed on every attempt, each with its last error."""
    with open_runtime() as runtime, runtime.session_factory() as session:
        dead_letters = list_dead_letters(session)
    for task, repository in dead_letters:
        task_key = task.task_key.removeprefix(f"{task.repository_id}/")
        error = replace_unprintable(redact_secrets(task.error or ""))
        typer.echo(f"{task.id}\t{repository or '-'}\t{task.task_type} {task_key}\t{error}")
    typer.echo(
        "Run it again with `flakebot unpark ID...` or `--all`." if dead_letters else "Nothing is parked.", err=True
    )


def run_unpark_command(
    ids: Annotated[list[int] | None, typer.Argument(metavar="ID...", min=1, max=2**63 - 1, show_default=False)] = None,
    requeue_all: Annotated[bool, typer.Option("--all", help="Requeue all parked tasks.")] = False,
) -> None:
    """Requeue parked tasks."""
    if requeue_all == bool(ids):
        exit_with_error("Give either the ids that `flakebot parked` lists, or --all.")
    with open_runtime() as runtime, runtime.session_factory.begin() as session:
        requeued_ids = requeue_dead_letters(session, ids or None)
    typer.echo(f"{len(requeued_ids)} will be tried again.")
    if unknown_ids := sorted(set(ids or ()) - set(requeued_ids)):
        exit_with_error(f"Not parked: {', '.join(map(str, unknown_ids))}.")
