"""A repository's own settings. A new key is one more field."""

import json
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Literal

from pydantic import Field, ValidationError

from config.repository.errors import InvalidSettingsError, SettingsValidationError, convert_pydantic_error
from config.repository.fields import SettingsSection, Wildcards
from config.repository.issues import IssueSettings
from config.repository.notifications import NotificationRule
from config.repository.patterns import CustomPattern
from config.repository.yaml_document import YamlDocument

SETTINGS_PATH = ".github/flakebot.yml"
MAX_QUARANTINE_DAYS = 90
DEFAULT_BASE_BRANCHES = ("main", "master", "trunk", "develop", "release*", "stable*", "*.x")


class RetrySettings(SettingsSection):
    author_limit: int = Field(default=3, ge=0, le=50)  # GitHub re-runs a run 50 times at most
    automatic: bool = True
    daily_minutes: int | None = Field(default=None, ge=0)  # None scales with the repository's job time
    whole_pipelines: bool = False
    push_workflows: Wildcards = ()
    never: Wildcards = ("*deploy*", "*release*", "*publish*")


class QuarantineSettings(SettingsSection):
    days: int = Field(default=14, ge=1, le=MAX_QUARANTINE_DAYS)
    automatic: bool = False
    optional_steps: Wildcards = ()
    automatic_limit: int = Field(default=5, ge=1)


class RepositorySettings(SettingsSection):
    comments: Literal["on-failure", "when-excused", "never"] = "on-failure"
    dry_run: bool = False
    base_branches: Wildcards = DEFAULT_BASE_BRANCHES
    ignore_checks: Wildcards = ()
    required_checks: Wildcards = ()
    required_if_run: Wildcards = ()
    block_new_flakes: bool = False
    quote_private_output: bool = False
    trusted_bots: Wildcards = ()
    issues: IssueSettings = IssueSettings()
    retry: RetrySettings = RetrySettings()
    quarantine: QuarantineSettings = QuarantineSettings()
    patterns: tuple[CustomPattern, ...] = ()
    notifications: tuple[NotificationRule, ...] = (NotificationRule(),)

    def is_bot_trusted(self, login: str) -> bool:
        """Return whether `trusted-bots` lists the bot `login`, with or without its `[bot]` suffix."""
        app_slug = login.removesuffix("[bot]")
        return app_slug != login and any(matches_any_wildcard(name, self.trusted_bots) for name in (login, app_slug))

    @property
    def has_check(self) -> bool:
        """Whether the `flakebot` check is published."""
        return bool(self.check_patterns) or self.block_new_flakes

    @property
    def check_patterns(self) -> tuple[str, ...]:
        """The patterns of all jobs that the `flakebot` check covers."""
        return self.required_checks + self.required_if_run

    def is_check_ignored(self, name: str) -> bool:
        return matches_any_wildcard(name, self.ignore_checks) and not matches_any_wildcard(name, self.check_patterns)

    @property
    def custom_infrastructure_patterns(self) -> tuple[tuple[str, str], ...]:
        return tuple((pattern.name, pattern.match) for pattern in self.patterns if pattern.kind == "infrastructure")


def matches_any_wildcard(name: str, wildcards: tuple[str, ...]) -> bool:
    """Return whether `name` matches, ignoring case. Only * and ? are special, because job names hold brackets."""
    return any(fnmatchcase(name.lower(), wildcard.lower().replace("[", "[[]")) for wildcard in wildcards)


def parse_repository_settings(data: bytes) -> RepositorySettings:
    """Parse a settings file. Raises `InvalidSettingsError` with all of its errors."""
    document = YamlDocument(data)
    errors = document.duplicate_key_errors
    try:
        settings = RepositorySettings.model_validate(document.value)
    except ValidationError as error:
        errors += [
            convert_pydantic_error(details, document.get_line_number(details["loc"]), RepositorySettings)
            for details in error.errors()
        ]
    if errors:
        raise InvalidSettingsError(*errors)
    return settings


def list_validation_errors(data: bytes | None) -> tuple[SettingsValidationError, ...]:
    """List the errors of the settings file `data`, which is None if there is no file."""
    try:
        parse_repository_settings(data or b"")
    except InvalidSettingsError as error:
        return tuple(error.errors)
    return ()


def deserialize_repository_settings(stored: dict[str, Any] | None) -> RepositorySettings:
    """Build the settings from the JSON object that the database stores."""
    return _parse_settings_json(json.dumps(stored or {}))


_parse_settings_json = lru_cache(1024)(RepositorySettings.model_validate_json)
