import pytest

from bot.ci.registry import create_provider, list_external_providers
from config.environment.settings import Settings


@pytest.mark.parametrize("name", ["actions", "checks", "jenkins"])
def test_stored_provider_names_are_registered(name):
    assert create_provider(name, None, Settings.model_construct()).name == name


def test_unknown_provider_name_raises():
    with pytest.raises(LookupError, match="travis"):
        create_provider("travis", None, Settings.model_construct())


def test_only_configured_external_providers_are_listed():
    assert list_external_providers(Settings.model_construct()) == []
    [provider] = list_external_providers(Settings.model_construct(jenkins_url="http://127.0.0.1/ci"))
    assert provider.parse_build_url("http://127.0.0.1/ci/job/shop/7/") == "job/shop/7"
