import json
import os
import shlex
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from flask import Flask
from lxml import html

from bot.fakes.loopback import LoopbackServer
from bot.web.setup import create_setup_blueprint, ensure_setup_token
from config.environment.settings import Settings, load_settings

PUBLIC_URL = "http://localhost:8000"


@pytest.fixture
def start(github, tmp_path, monkeypatch):
    """Starts a web process."""
    for name in ("DATABASE_URL", "REDIS_URL", *(name for name in os.environ if name.startswith("GITHUB_"))):
        monkeypatch.delenv(name, raising=False)
    defaults = {"github_api_url": github.url, "home": tmp_path / "home", "public_url": PUBLIC_URL}
    return lambda **settings: Process(Settings(**defaults | settings))


class Process:
    def __init__(self, settings):
        self.settings, self.token = settings, ensure_setup_token(settings)
        self.link = f"/setup?token={self.token}"
        app = Flask("bot.web")
        app.register_blueprint(create_setup_blueprint(settings, self.token))
        self.client = app.test_client()
        self.get = self.client.get

    def get_manifest_form(self, organization=""):
        [form] = html.fromstring(self.client.post(self.link, data={"organization": organization}).text).forms
        return form

    def visit_github(self):
        """Confirms the App, and gives the address that GitHub sends the browser back to."""
        form = self.get_manifest_form()
        response = requests.post(form.action, dict(form.fields), allow_redirects=False)
        return response.headers["Location"].removeprefix(PUBLIC_URL)


def test_setup_saves_credentials_links_to_installation_and_closes(start, github):
    web = start()
    callback = web.visit_github()
    page = web.get(callback)
    saved = web.settings.load_credentials()
    assert (saved.app_id, saved.private_key) == (github.app_id, github.private_key)
    assert (saved.webhook_secret, saved.client_secret) == (github.webhook_secret, github.client_secret)
    assert stat.S_IMODE(web.settings.credentials_path.stat().st_mode) == 0o600
    assert f"/apps/{github.slug}/installations/new" in page.text
    assert github.webhook_secret not in page.text
    assert [web.get(path).status_code for path in (web.link, callback)] == [404, 404]
    assert start().get("/setup?token=").status_code == 404
    assert all(f"/apps/{github.slug}/installations/new" in process.get(callback).text for process in (web, start()))


def test_used_link_stays_invalid_when_setup_restarts(start):
    web = start()
    web.get(web.visit_github())
    web.settings.credentials_path.unlink()
    again = start()
    assert (again.get(web.link).status_code, again.get(again.link).status_code) == (403, 200)


def test_restart_before_callback_loses_nothing(start):
    callback = start().visit_github()
    assert start().get(callback).status_code == 200
    assert start().settings.load_credentials()


def test_concurrent_processes_share_one_token(start):
    with ThreadPoolExecutor(8) as pool:
        assert len({web.token for web in pool.map(lambda _: start(), range(8))}) == 1


def test_distributed_processes_show_variables_once(start, github, redis_url, tmp_path, monkeypatch):
    one, other = (start(redis_url=redis_url, home=tmp_path / name) for name in ("one", "other"))
    page = other.get(one.visit_github())
    assert page.headers["Cache-Control"] == "no-store"
    assert [web.get(one.link).status_code for web in (one, other)] == [404, 404]
    assert not list(tmp_path.rglob("credentials.json"))

    monkeypatch.setenv("FLAKEBOT_HOME", str(tmp_path))
    variables = html.fromstring(page.text).findtext(".//textarea").strip()
    for lines in shlex.split(variables), variables.splitlines():  # as a shell reads them, and `docker run --env-file`
        for line in lines:
            monkeypatch.setenv(*line.split("=", 1))
        credentials = load_settings().load_credentials()
        assert (credentials.private_key, credentials.client_id) == (github.private_key, github.client_id)
        assert (credentials.webhook_secret, credentials.client_secret) == (github.webhook_secret, github.client_secret)


def test_credentials_that_cannot_be_saved_are_shown(start, github, monkeypatch):
    def raise_disk_full(_):
        raise OSError("No space left on device")

    web = start()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    page = web.get(web.visit_github()).text
    assert "could not save" in page and github.webhook_secret in page


@pytest.mark.parametrize("query", ["", "?token=", "?token=wrong", "?token=é"])
def test_setup_page_requires_token(start, query):
    web = start()
    assert (web.get(f"/setup{query}").status_code, web.client.post(f"/setup{query}").status_code) == (403, 403)


def test_callback_without_valid_state_is_rejected(start, github, tmp_path):
    web, foreign = start(), start(home=tmp_path / "elsewhere").visit_github()
    assert [web.get(path).status_code for path in (foreign, foreign.partition("&")[0])] == [403, 403]
    assert github.manifests and web.settings.load_credentials() is None


def test_expired_state_is_rejected(start, advance_clock):
    web = start()
    callback = web.visit_github()
    advance_clock(hours=3)
    assert web.get(callback).status_code == 403


def test_expired_code_gives_instructions_and_keeps_link_valid(start, github):
    web = start()
    callback = web.visit_github()
    github.manifests.clear()
    assert "works once and for an hour" in web.get(callback).text
    assert web.get(web.visit_github()).status_code == 200


@pytest.mark.parametrize(("status", "advice"), [("503 Down", "Reload this page"), ("200 OK", "Check GITHUB_API_URL")])
def test_failed_conversion_is_not_retried(start, status, advice):
    calls = []

    def serve_api(environ, respond):
        calls.append(environ["PATH_INFO"])
        respond(status, [("Content-Type", "text/html")])
        return [b"<html>"]

    server = LoopbackServer(serve_api)
    page = start(github_api_url=f"{server.url}/api/v3").get(start().visit_github())
    server.stop_server()
    assert advice in page.text
    assert [path.startswith("/api/v3/app-manifests/") for path in calls] == [True]


@pytest.mark.parametrize("typed", ["acme", " @acme ", "https://git.example.com/acme/"])
def test_setup_for_organization_on_enterprise_server(start, typed):
    web = start(github_api_url="https://git.example.com/api/v3", public_url="https://bot.example.com")
    form = web.get_manifest_form(typed)
    manifest = json.loads(form.fields["manifest"])
    assert form.action.startswith("https://git.example.com/organizations/acme/settings/apps/new?state=")
    assert manifest["hook_attributes"]["url"] == "https://bot.example.com/webhook"
    assert manifest["callback_urls"] == ["https://bot.example.com/login/callback"]
    assert web.token not in form.action + form.fields["manifest"]


def test_organization_name_is_escaped(start):
    form = start().get_manifest_form('"><b>../x')
    assert dict(form.fields) == {"organization": '"><b>../x'}


def test_unreachable_public_url_gets_explanation_and_no_form(start):
    web = start(github_api_url="https://git.example.com/api/v3")
    for page in (web.get(web.link), web.client.post(web.link)):
        assert "PUBLIC_URL=" in page.text and "<form" not in page.text


def test_pages_load_only_their_own_files(start):
    web = start()
    for page in (web.get("/setup"), web.get(web.link), web.client.post(web.link), web.get(web.visit_github())):
        tree = html.fromstring(page.text)
        assert not tree.xpath("//script | //style | //*[@style]")
        assert {web.get(path).status_code for path in tree.xpath("//link/@href | //@src")} == {200}
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
