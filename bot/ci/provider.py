"""The interface of a CI provider. Register an implementation in `registry`."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Protocol

from bot.domain.ci import BuildInfo, BuildReference, JobReference, RunReference
from bot.domain.failure import ParseResult

type InfrastructurePatterns = Sequence[tuple[str, str]]  # The name and regular expression of each custom pattern.


class RerunScope(StrEnum):
    FAILED_JOBS = "failed_jobs"
    ALL_JOBS = "everything"
    NONE = "nothing"


class OutputNotFoundError(Exception):
    """The job's output does not exist. The message gives the reason, to follow "Its output could not be read: "."""


class OutputPendingError(OutputNotFoundError):
    """The job's output does not exist yet."""


class ProviderUnavailableError(Exception):
    """The provider is down or denies access. The message is shown like `OutputNotFoundError`'s; the task is retried."""


class RerunRefusedError(Exception):
    """The provider will not re-run the jobs. The message gives the reason."""


class Provider(Protocol):
    name: str  # Stored in `Run.provider`.
    rerun_scope: RerunScope

    def fetch_job_output(self, job: JobReference, custom_patterns: InfrastructurePatterns) -> ParseResult:
        """Download and parse the log and test reports of `job`."""

    def rerun_jobs(self, run: RunReference, job: JobReference | None = None) -> None:
        """Re-run `job`, or else the failed jobs of `run`. Do nothing if a later attempt exists, to be idempotent."""


class ExternalProvider(Provider, Protocol):
    """A provider with an API of its own, whose builds are discovered through commit statuses or check runs."""

    display_name: str
    is_configured: bool

    def parse_build_url(self, url: str) -> str | None:
        """Return the canonical path, `PIPELINE/NUMBER`, of the build at `url`, or None if it is not this provider's."""

    def is_pipeline_url(self, url: str) -> bool:
        """Return whether `url` names a pipeline but no build, as the status of a queued build does."""

    def is_duplicate_check(self, name: str) -> bool:
        """Return whether the check run `name` only repeats the result of the build that it links to."""

    def is_partial_check(self, name: str) -> bool:
        """Return whether the check run `name` covers only a part of the build that it links to."""

    def fetch_build(self, build: BuildReference) -> BuildInfo:
        """Describe `build`, with its jobs if both GitHub and the provider report it as finished."""

    def check_connection(self) -> list[str]:
        """Return the problems with the configured URL and credentials, each with its fix."""
