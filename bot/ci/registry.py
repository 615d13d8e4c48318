"""The CI providers, by the name that is stored with each run."""

from collections.abc import Callable, Mapping

from bot.ci.actions import ActionsProvider
from bot.ci.checks import ChecksProvider
from bot.ci.jenkins.provider import JenkinsProvider
from bot.ci.provider import ExternalProvider, Provider
from bot.domain.ci import GENERATED_PROVIDER
from bot.github.repository import RepositoryApi
from config.environment.settings import Settings

_GITHUB_PROVIDERS: Mapping[str, Callable[[RepositoryApi], Provider]] = frozendict(
    {ActionsProvider.name: ActionsProvider, ChecksProvider.name: ChecksProvider, GENERATED_PROVIDER: ActionsProvider}
)
_EXTERNAL_PROVIDERS: Mapping[str, Callable[[Settings], ExternalProvider]] = frozendict(
    {JenkinsProvider.name: JenkinsProvider}
)


def create_provider(name: str, github: RepositoryApi, settings: Settings) -> Provider:
    """Create the provider `name`. Raise `LookupError` if it is not registered."""
    return _GITHUB_PROVIDERS[name](github) if name in _GITHUB_PROVIDERS else create_external_provider(name, settings)


def create_external_provider(name: str, settings: Settings) -> ExternalProvider:
    """Create the external provider `name`. Raise `LookupError` if it is not registered."""
    if name not in _EXTERNAL_PROVIDERS:
        raise LookupError(f"no CI provider is registered as {name!r}")
    return _EXTERNAL_PROVIDERS[name](settings)


def list_external_providers(settings: Settings) -> list[ExternalProvider]:
    """List the external providers that `settings` configures."""
    return [provider for create in _EXTERNAL_PROVIDERS.values() if (provider := create(settings)).is_configured]
