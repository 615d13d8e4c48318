"""The service's settings, from the environment."""

import os
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from platformdirs import user_data_path
from pydantic import Field, ValidationError, model_validator
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, SettingsConfigDict

from config.environment.channels import read_channel_urls, validate_channel_urls
from config.environment.credentials import AppCredentials, load_saved_credentials
from config.environment.fields import (
    DEFAULT_GITHUB_API_URL,
    ApiUrl,
    DatabaseUrl,
    DirectoryPath,
    LogLevel,
    PrivateKey,
    RedisUrl,
    WebUrl,
)

SQLITE_FILE_NAME = "flakebot.db"
DEPENDENT_FIELD_GROUPS = (
    ("github_app_id", "github_private_key", "github_webhook_secret"),
    ("github_client_id", "github_client_secret"),
    ("jenkins_user", "jenkins_token"),
)
FIXES_BY_VARIABLE = {
    "GITHUB_APP_ID": "Use the number shown as App ID on the App's settings page.",
    "GITHUB_PRIVATE_KEY": "Use the whole text of the App's .pem file, not its path.",
    "GITHUB_API_URL": "Use https://HOST/api/v3 for Enterprise Server, and leave it unset for github.com.",
    "PORT": "Use a number from 1 to 65535.",
    "PUBLIC_URL": "Use the address at which GitHub reaches flakebot, such as https://flakebot.example.com.",
    "DATABASE_URL": "Use postgresql://USER:PASSWORD@HOST/NAME, or leave it unset for SQLite.",
    "REDIS_URL": "Use redis://HOST:6379/0, or leave it unset for the in-process broker.",
    "REDIS_VERIFY_TLS": "Use true or false.",
    "JENKINS_URL": "Use Jenkins's front page, such as https://ci.example.com/jenkins, with no login in it.",
    "LOG_LEVEL": "Use debug, info, warning or error.",
}


class SettingsError(Exception):
    """The service cannot start; the message names each variable and its fix."""


class Settings(BaseSettings):
    # Case matters, or the field `home` would be filled from HOME.
    model_config = SettingsConfigDict(
        alias_generator=str.upper, case_sensitive=True, populate_by_name=True, frozen=True, hide_input_in_errors=True
    )

    github_app_id: int | None = Field(default=None, gt=0)
    github_private_key: PrivateKey | None = Field(default=None, repr=False)
    github_webhook_secret: str | None = Field(default=None, repr=False)
    github_client_id: str | None = None
    github_client_secret: str | None = Field(default=None, repr=False)
    github_api_url: ApiUrl = DEFAULT_GITHUB_API_URL
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    public_url: WebUrl = Field(default_factory=lambda fields: f"http://localhost:{fields.get('port', 8000)}")
    home: DirectoryPath = Field(default_factory=lambda: user_data_path("flakebot"), validation_alias="FLAKEBOT_HOME")
    database_url: DatabaseUrl = Field(
        default_factory=lambda fields: f"sqlite:///{fields['home']}/{SQLITE_FILE_NAME}", repr=False
    )
    redis_verify_tls: bool = True  # separate from REDIS_URL, which hosts such as Heroku rewrite
    redis_url: RedisUrl | None = Field(default=None, repr=False)
    jenkins_url: WebUrl | None = None
    jenkins_user: str | None = None
    jenkins_token: str | None = Field(default=None, repr=False)
    log_level: LogLevel = "INFO"
    # By channel name. The variables' names vary, so pydantic cannot read them.
    notify_urls: dict[str, str] = Field(
        default_factory=lambda: read_channel_urls(os.environ), validation_alias="NOTIFY_URL_<NAME>", repr=False
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_values(cls, values: dict[str, Any]) -> dict[str, Any]:
        trimmed = {name: value.strip() if isinstance(value, str) else value for name, value in values.items()}
        return {name: value for name, value in trimmed.items() if value != ""}

    @model_validator(mode="after")
    def _check_related_fields(self) -> Self:
        for group in DEPENDENT_FIELD_GROUPS:
            missing = [name.upper() for name in group if getattr(self, name) is None]
            if 0 < len(missing) < len(group):
                names = ", ".join(group).upper()
                raise ValueError(f"No value for {' and '.join(missing)}. Set all of {names}, or none of them.")
        if self.jenkins_token and not self.jenkins_url:
            raise ValueError("No value for JENKINS_URL. Set it, or unset JENKINS_USER and JENKINS_TOKEN.")
        validate_channel_urls(self.notify_urls)
        return self

    @property
    def github_web_url(self) -> str:
        """The web address of the GitHub at `github_api_url`."""
        api = urlsplit(self.github_api_url)
        if api.path.endswith("/api/v3"):
            return self.github_api_url.removesuffix("/api/v3")
        return api._replace(netloc=api.netloc.removeprefix("api.")).geturl()

    @property
    def is_enterprise_host(self) -> bool:
        """Whether GitHub is Enterprise Server or GHE.com, where even a public repository may need a sign-in."""
        api = urlsplit(self.github_api_url)
        return bool(api.path) or api.hostname not in ("api.github.com", "localhost", "127.0.0.1", "::1")

    @property
    def is_distributed(self) -> bool:
        """Whether other processes may be running that do not share this one's disk."""
        return self.redis_url is not None or not self.database_url.startswith("sqlite")

    @property
    def credentials_path(self) -> Path:
        return self.home / "credentials.json"

    def load_credentials(self) -> AppCredentials | None:
        """Return the credentials from the environment, or else those that the setup page saved."""
        if self.github_app_id and self.github_private_key and self.github_webhook_secret:
            sign_in = self.github_client_id, self.github_client_secret
            return AppCredentials(self.github_app_id, self.github_private_key, self.github_webhook_secret, *sign_in)
        return load_saved_credentials(self.credentials_path)

    def list_secrets(self) -> list[str]:
        """List the secret values that no redaction pattern would recognize in a log."""
        passwords = [urlsplit(url or "").password or "" for url in (self.database_url, self.redis_url)]
        app = self.load_credentials()
        secrets = [*passwords, *map(unquote, passwords), self.jenkins_token, *self.notify_urls.values()]
        secrets += [app.webhook_secret, app.client_secret] if app else []
        return [secret for secret in secrets if secret]


def load_settings() -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        causes = [details for details in error.errors() if details["type"] != "default_factory_not_called"]
        raise SettingsError("\n".join(map(_format_validation_error, causes))) from None
    _prepare_data_directory(settings)
    return settings


def _format_validation_error(validation_error: ErrorDetails) -> str:
    problem = str(validation_error["ctx"]["error"]) if validation_error["type"] == "value_error" else "is not valid"
    if not validation_error["loc"]:
        return problem
    variable = str(validation_error["loc"][0]).upper()
    return f"{variable} {problem}. {FIXES_BY_VARIABLE.get(variable, '')}".strip()


def _prepare_data_directory(settings: Settings) -> None:
    try:
        if settings.database_url.startswith("sqlite"):
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        settings.load_credentials()
    except OSError as error:
        fix = "Set FLAKEBOT_HOME to a directory that this user can write."
        raise SettingsError(f"Cannot use {error.filename}: {error.strerror}. {fix}") from None
    except ValueError as error:
        problem = f"{settings.credentials_path} does not hold the App's credentials ({_describe_file_error(error)})."
        raise SettingsError(f"{problem} Restore it, or delete it to get the setup page again.") from None


def _describe_file_error(error: ValueError) -> str:
    """Return the cause of `error` without the file's text, which is secret."""
    if not isinstance(error, ValidationError):
        return "it is not UTF-8"
    first_error = error.errors()[0]
    return ": ".join(map(str, (*first_error["loc"], first_error["msg"])))
