"""The catalogue of errors that a job's environment causes."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import config
from bot.domain.failure import Failure, FailureKind


@dataclass(frozen=True)
class InfrastructurePattern:
    """An entry of config/infrastructure.toml, which documents the fields."""

    name: str
    patterns: Sequence[str]
    summary: str = ""
    change_could_cause: bool = True
    remote: bool = False
    ends_job: bool = False


@cache
def load_infrastructure_catalog() -> dict[str, InfrastructurePattern]:
    entries = tomllib.loads(Path(config.__file__).with_name("infrastructure.toml").read_text(encoding="utf-8"))
    return {name: InfrastructurePattern(name, **fields) for name, fields in entries.items()}


def can_be_caused_by_change(failure: Failure) -> bool:
    """Return False only for a built-in infrastructure error that no commit can cause."""
    entry = (
        load_infrastructure_catalog().get(failure.error_type) if failure.kind is FailureKind.INFRASTRUCTURE else None
    )
    return entry is None or entry.change_could_cause
