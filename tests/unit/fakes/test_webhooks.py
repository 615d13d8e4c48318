import hmac

import pytest
import requests
from flask import Flask, request

from bot.fakes.loopback import LoopbackServer


@pytest.fixture
def received(fake_github, repository):
    """The actions of the received deliveries whose signature is valid."""
    actions, app = [], Flask(__name__)

    @app.post("/")
    def receive_delivery():
        digest = hmac.new(fake_github.webhook_secret.encode(), request.data, "sha256").hexdigest()
        if request.headers["X-Hub-Signature-256"] == f"sha256={digest}":
            actions.append(request.json["action"])
        return "", 202

    server = LoopbackServer(app)
    fake_github.webhook_url = server.url
    yield actions
    fake_github.webhook_url = None
    server.stop_server()


def test_app_writes_emit_webhooks_in_order(fake_github, remote_repository, received):
    remote_repository.create_issue("Flaky").create_comment("hi").edit("hello")
    assert fake_github.flush_webhooks() == 3
    assert received == ["opened", "created", "edited"]


def test_held_deliveries_are_duplicated_and_shuffled_by_seed(fake_github, repository, received):
    for _ in range(2):
        with fake_github.webhooks.hold_deliveries(duplicate=True, shuffle_seed=1):
            repository.open_issue("Flaky", labels=["flaky"]).close_issue()
            assert fake_github.flush_webhooks() == 0
        fake_github.flush_webhooks()
    in_order = ["opened", "opened", "labeled", "labeled", "closed", "closed"]
    assert received[:6] == received[6:] != in_order
    assert sorted(received[:6]) == sorted(in_order)


def test_dropped_delivery_is_listed_and_redelivered(fake_github, repository, received, app_auth):
    with fake_github.webhooks.drop_deliveries("issues"):
        repository.open_issue("Flaky").add_comment("owner", "hi")
    fake_github.flush_webhooks()
    log_url, app_headers = f"{fake_github.url}/app/hook/deliveries", {"Authorization": f"Bearer {app_auth.token}"}
    newest = requests.get(f"{log_url}?per_page=1", headers=app_headers)
    (dropped,) = requests.get(newest.links["next"]["url"], headers=app_headers).json()
    assert (newest.json()[0]["status_code"], dropped["status_code"]) == (202, 0)

    requests.post(f"{log_url}/{dropped['id']}/attempts", headers=app_headers)

    fake_github.flush_webhooks()
    assert received == ["created", "opened"]
    assert fake_github.deliveries[-1].guid == dropped["guid"]
