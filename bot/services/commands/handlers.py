"""Enqueues the commands in a comment, checks who may give each, and replies."""

from collections.abc import Callable
from uuid import uuid4

from bot.domain.commands import Command, CommandError, CommandRequest, Reply
from bot.github import payloads
from bot.messages.replies import render_reply
from bot.parsing.commands import parse_commands
from bot.services.commands.flakes import (
    handle_flaky_command,
    handle_not_flaky_command,
    handle_quarantine_command,
    handle_status_command,
    handle_unquarantine_command,
)
from bot.services.commands.retry import handle_retry_command
from bot.services.commands.stress import handle_stress_command
from bot.services.comments import enqueue_reply
from bot.services.context import RepositoryContext
from bot.services.pull_requests import list_open_pull_requests_at
from bot.tasks.types import TaskType

type CommandHandler = Callable[[RepositoryContext, CommandRequest], str]

WRITER_COMMANDS: frozendict[str, CommandHandler] = frozendict(
    {
        "stress": handle_stress_command,
        "quarantine": handle_quarantine_command,
        "unquarantine": handle_unquarantine_command,
        "flaky": handle_flaky_command,
        "not-flaky": handle_not_flaky_command,
    }
)
PUBLIC_COMMANDS: frozendict[str, CommandHandler] = frozendict(
    {
        "retry": handle_retry_command,
        "status": handle_status_command,
        "help": lambda *_: render_reply("help"),
    }
)
BOT_COMMANDS = ("retry", "status")


def list_comment_commands(comment: payloads.Comment) -> list[Command]:
    """Return the commands in `comment`. Of a bot's, only `BOT_COMMANDS` count, and a misspelling gets no reply."""
    commands = parse_commands(comment.body)
    if comment.user.type == "Bot":
        return [command for command in commands if command.name in BOT_COMMANDS and not command.misspelt]
    return commands


def enqueue_comment_commands(context: RepositoryContext, issue: payloads.Issue, comment: payloads.Comment) -> None:
    """Enqueue one task for each command in `comment`. A repeated delivery enqueues none again."""
    login = comment.user.login
    if comment.user.type == "Bot" and (
        login == context.runtime.app.login or not context.settings.is_bot_trusted(login)
    ):
        return
    for index, command in enumerate(list_comment_commands(comment)):
        request = CommandRequest(
            command=command,
            user=login,
            number=issue.number,
            on_pull=bool(issue.pull_request),
            comment_id=comment.id,
        )
        context.enqueue_unique_task(TaskType.COMMAND, f"{comment.id}-{index}", request)


def handle_retry_button(context: RepositoryContext, commit: str, user: str) -> None:
    """Enqueue `/retry` for a click on the check's Retry button."""
    for pull_request in list_open_pull_requests_at(context, commit)[:1]:
        request = CommandRequest(command=Command("retry"), user=user, number=pull_request.number, on_pull=True)
        context.enqueue_unique_task(TaskType.COMMAND, uuid4().hex, request)


def execute_command(context: RepositoryContext, request: CommandRequest) -> None:
    """Run the handler of `request`, and enqueue a reaction and its reply, or else the error message."""
    if context.settings.dry_run:
        context.record_activity(
            f"gave /{request.command.name}", "ignored in a dry run", actor=request.user, pull_number=request.pull_number
        )
        return
    try:
        reply_texts = ["", _run_handler(context, request)]  # An empty reply is a reaction.
    except CommandError as error:
        context.record_activity(
            f"was refused /{request.command.name}", actor=request.user, pull_number=request.pull_number
        )
        reply_texts = [str(error)]
    for text in reply_texts:
        enqueue_reply(context, Reply(number=request.number, comment_id=request.comment_id, text=text))


def _run_handler(context: RepositoryContext, request: CommandRequest) -> str:
    name = request.command.name
    if request.command.misspelt:
        raise CommandError(render_reply("misspelt", command=name, argument=request.command.argument))
    if name in WRITER_COMMANDS and not context.github.has_write_permission(request.user):
        raise CommandError(render_reply("writers_only", command=name))
    return (WRITER_COMMANDS | PUBLIC_COMMANDS)[name](context, request)
