import os
import stat

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from sqlalchemy import create_engine

from config.environment.credentials import AppCredentials, save_credentials
from config.environment.reachability import is_reachable_from_github
from config.environment.settings import Settings, SettingsError, load_settings

PEM = (
    rsa.generate_private_key(65537, 2048)
    .private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    .decode()
)
APP = {"GITHUB_APP_ID": "7", "GITHUB_PRIVATE_KEY": PEM, "GITHUB_WEBHOOK_SECRET": "hunter2"}


@pytest.fixture
def load_with_variables(monkeypatch, tmp_path):
    def load_with_variables(**variables):
        monkeypatch.setattr(os, "environ", {"FLAKEBOT_HOME": str(tmp_path / "home"), **variables})
        return load_settings()

    return load_with_variables


def test_defaults_give_sqlite_in_private_data_directory(load_with_variables, tmp_path):
    settings = load_with_variables(PORT="9000", DATABASE_URL="", REDIS_URL=" ")
    assert (settings.public_url, settings.redis_url, settings.load_credentials()) == (
        "http://localhost:9000",
        None,
        None,
    )
    create_engine(settings.database_url).connect().close()
    assert (tmp_path / "home/flakebot.db").exists()
    assert stat.S_IMODE(settings.home.stat().st_mode) == 0o700
    assert not settings.is_distributed


def test_flakebot_home_is_independent_of_home(load_with_variables, tmp_path):
    home = load_with_variables(FLAKEBOT_HOME="", HOME=str(tmp_path)).home
    assert home.name == "flakebot"
    assert tmp_path in home.parents


def test_arguments_override_environment(load_with_variables, tmp_path):
    load_with_variables(PORT="9000")
    settings = Settings(port=1234, home=tmp_path)
    assert (settings.port, settings.home) == (1234, tmp_path)


@pytest.mark.parametrize(
    ("variable", "given", "expected"),
    [
        ("DATABASE_URL", "postgres://u:p@db/x", "postgresql+psycopg://u:p@db/x"),
        ("REDIS_URL", "rediss://cache", "rediss://cache?ssl_cert_reqs=required"),
        ("REDIS_URL", "rediss://cache?ssl_cert_reqs=none", "rediss://cache?ssl_cert_reqs=none"),
        ("REDIS_URL", "rediss://cache/1?ssl_cert_reqs=CERT_NONE", "rediss://cache/1?ssl_cert_reqs=none"),
        ("LOG_LEVEL", "Warning\r\n", "WARNING"),
        ("PUBLIC_URL", " HTTPS://Bot.example.com/ci/\r\n", "https://bot.example.com/ci"),
    ],
)
def test_urls_are_normalized(load_with_variables, variable, given, expected):
    assert getattr(load_with_variables(**{variable: given}), variable.lower()) == expected


@pytest.mark.parametrize(
    ("api", "web"),
    [
        ("", "https://github.com"),
        ("https://api.corp.example/api/v3/", "https://api.corp.example"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("http://127.0.0.1:9", "http://127.0.0.1:9"),
    ],
)
def test_web_url_is_derived_from_api_url(load_with_variables, api, web):
    assert load_with_variables(GITHUB_API_URL=api).github_web_url == web


@pytest.mark.parametrize("line_end", ["\n", "\r\n", r"\n", r"\r\n", "\n\n"])
def test_private_key_accepts_any_line_ending(load_with_variables, line_end):
    settings = load_with_variables(**APP | {"GITHUB_PRIVATE_KEY": PEM.replace("\n", line_end)})
    assert settings.load_credentials() == AppCredentials(7, PEM, "hunter2")


@pytest.mark.parametrize(
    ("variable", "value", "fix"),
    [
        ("GITHUB_WEBHOOK_SECRET", "", "Set all of"),
        ("GITHUB_WEBHOOK_SECRET", " \n", "Set all of"),
        ("GITHUB_CLIENT_SECRET", "hunter2", "No value for GITHUB_CLIENT_ID"),
        ("GITHUB_PRIVATE_KEY", "hunter2.pem", "not its path"),
        ("GITHUB_APP_ID", "Iv1.hunter2", "App ID"),
        ("GITHUB_API_URL", "https://github.com", "leave it unset"),
        ("PORT", "70000", "1 to 65535"),
        ("PUBLIC_URL", "bot.example.com", "https://"),
        ("PUBLIC_URL", "https://me:hunter2@bot.example.com", "holds a login"),
        ("DATABASE_URL", "mysql://me:hunter2@db/x", "postgresql://"),
        ("DATABASE_URL", "postgres://me:hunter2/x", "malformed"),
        ("REDIS_URL", "hunter2@cache", "redis://"),
        ("REDIS_URL", "redis://:hunter2@cache?ssl_ca_certs=ca.pem", "rediss://"),
        ("REDIS_URL", "rediss://:hunter2@cache?ssl_cert_reqs=no", "required, optional or none"),
        ("REDIS_VERIFY_TLS", "maybe", "true or false"),
        ("LOG_LEVEL", "loud", "debug, info"),
        ("FLAKEBOT_HOME", __file__, "can write"),
    ],
)
def test_invalid_variable_is_reported_with_fix_and_no_secret(load_with_variables, variable, value, fix):
    with pytest.raises(SettingsError) as raised:
        load_with_variables(**APP | {variable: value})
    message = str(raised.value)
    assert variable in message and fix in message
    assert "hunter2" not in message and "\n" not in message


def test_repr_has_no_secret(load_with_variables):
    urls = {"DATABASE_URL": "postgres://u:hunter2@db/x", "REDIS_URL": "redis://:hunter2@cache"}
    settings = load_with_variables(**APP, **urls, GITHUB_CLIENT_ID="Iv1", GITHUB_CLIENT_SECRET="hunter2")
    shown = f"{settings!r} {settings} {settings.load_credentials()!r}"
    assert "hunter2" not in shown and "PRIVATE KEY" not in shown


def test_saved_credentials_are_private_reloaded_and_overridden_by_environment(load_with_variables):
    settings = load_with_variables()
    for app_id in (1, 2):
        save_credentials(settings.credentials_path, AppCredentials(app_id, PEM, "s"))
        assert settings.load_credentials().app_id == app_id
    assert [stat.S_IMODE(path.stat().st_mode) for path in settings.home.iterdir()] == [0o600]
    assert load_with_variables(**APP).load_credentials().app_id == 7


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "Invalid JSON"),
        (b"[]", "should be an object"),
        (b'{"private_key": "hunter2",\n}', "trailing comma at line 2"),
        (b'{"private_key": "hunter2"}', "app_id: Field required"),
        (b'{"app_id": 1, "private_key": "hunter2", "webhook_secret": ""}', "the webhook secret is empty"),
        ('{"private_key": "hunter2"}'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_corrupt_saved_credentials_prevent_startup(load_with_variables, data, cause):
    load_with_variables().credentials_path.write_bytes(data)
    with pytest.raises(SettingsError, match=rf"credentials\.json does not hold .*{cause}") as caught:
        load_with_variables()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("api", "public", "reachable"),
    [
        ("", "", False),
        ("", "http://[::1]:8000", False),
        ("", "http://bot.localhost.", False),
        ("", "http://192.168.1.4", False),
        ("", "http://buildbox:8000", False),
        ("", "https://bot.example.com", True),
        ("https://git.example.com/api/v3", "http://192.168.1.4", True),
        ("https://git.example.com/api/v3", "http://0.0.0.0", False),
        ("http://127.0.0.1:9", "", True),
    ],
)
def test_reachability_from_github(load_with_variables, api, public, reachable):
    assert is_reachable_from_github(load_with_variables(GITHUB_API_URL=api, PUBLIC_URL=public)) is reachable
