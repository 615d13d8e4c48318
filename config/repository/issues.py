"""The `issues` section of a repository's settings."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field
from pydantic_core import PydanticCustomError

from config.repository.fields import OneOrMany, SettingsSection, SingleLineText, Wildcards


def _normalize_owner(owner: str) -> str:
    """Return `owner` as a mention. The @ is optional, because an unquoted YAML scalar cannot start with it."""
    if not re.fullmatch(r"@?[\w-]{1,39}(/[\w.-]{1,100})?", owner, re.ASCII):
        raise PydanticCustomError("owner", "Name a person or a team, as `octocat` or `acme/storage`")
    return f"@{owner.removeprefix('@')}"


LabelName = Annotated[SingleLineText, Field(max_length=50)]  # GitHub's limit
OwnerList = Annotated[tuple[Annotated[SingleLineText, AfterValidator(_normalize_owner)], ...], OneOrMany]


class OwnershipRule(SettingsSection):
    tests: Wildcards  # names or files
    by: OwnerList


class IssueSettings(SettingsSection):
    enabled: bool = True
    labels: Annotated[tuple[LabelName, ...], OneOrMany] = ("flaky-test",)
    daily_limit: int = Field(default=5, ge=0, le=100)
    owned: tuple[OwnershipRule, ...] = ()
    fallback_owners: OwnerList = ()
    reminders: int = Field(default=3, ge=0, le=10)
    quiet_label: LabelName = "flakebot-quiet"
