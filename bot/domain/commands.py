"""Slash commands and their replies. The fields are stored in the payloads of pending tasks."""

from dataclasses import dataclass

from pydantic import BaseModel

from bot.domain.digests import compute_digest


@dataclass(frozen=True)
class Command:
    name: str
    argument: str = ""
    misspelt: bool = False  # `name` is then the closest command


class CommandRequest(BaseModel, frozen=True):
    """A command, with its author and the issue or pull request that it was given on."""

    command: Command
    user: str
    number: int
    on_pull: bool
    comment_id: int | None = None  # None for the check's button

    @property
    def pull_number(self) -> int | None:
        return self.number if self.on_pull else None


class CommandError(Exception):
    """The command cannot be executed. The message is the reply."""


class Reply(BaseModel, frozen=True):
    number: int
    comment_id: int | None  # None where a button gave the command
    text: str = ""  # empty for a reaction

    @property
    def key(self) -> str:
        return f"{self.comment_id}-{compute_digest(self.text)}"
