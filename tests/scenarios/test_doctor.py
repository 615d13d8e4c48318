"""`flakebot doctor`, on the running service's database and a GitHub of its own."""

from datetime import timedelta
from unittest.mock import patch

import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from bot import clock
from bot.cli.app import app
from bot.db.models.tasks import Task
from bot.fakes.github.installations import DEFAULT_PERMISSIONS
from bot.fakes.github.server import FakeGitHub
from bot.fakes.service_process import get_free_port, prepare_service_environment
from bot.tasks.queue import enqueue_global_task
from bot.tasks.types import TaskType


@pytest.fixture
def isolated_github():
    with FakeGitHub() as isolated_github:
        yield isolated_github


@pytest.fixture
def doctor(bot, workers, isolated_github, jenkins, runtime, tmp_path):
    variables = prepare_service_environment(isolated_github, tmp_path) | {"DATABASE_URL": runtime.settings.database_url}
    variables |= {"JENKINS_URL": jenkins.url, "JENKINS_USER": jenkins.user, "JENKINS_TOKEN": jenkins.token}
    isolated_github.webhook_url = None
    isolated_github.create_repository("acme/shop")
    isolated_github.webhooks.deliveries.clear()

    def run_doctor(**changes):
        """Run the command, and return the problems by component."""
        with patch.dict("os.environ", variables | changes, clear=True):
            result = CliRunner().invoke(app, ["doctor"], catch_exceptions=False)
        components = result.output.replace("\n      ", "|").splitlines()
        problems = dict(
            component.removeprefix("FAULT ").split("|", 1) for component in components if component.startswith("FAULT")
        )
        assert result.exit_code == bool(problems)
        return problems

    return run_doctor


def get_only_problem(problems, component):
    assert list(problems) == [component]
    return problems[component]


def build_closed_url(scheme, path=""):
    return f"{scheme}://127.0.0.1:{get_free_port()}{path}"


def test_healthy_installation_has_no_problems(doctor, redis_url):
    assert doctor(REDIS_URL=redis_url) == {}


def test_credentials(doctor):
    unset = dict.fromkeys(["GITHUB_APP_ID", "GITHUB_PRIVATE_KEY", "GITHUB_WEBHOOK_SECRET"], "")
    assert "no GitHub App yet" in get_only_problem(doctor(**unset), "Credentials")
    assert "Check GITHUB_APP_ID" in get_only_problem(doctor(GITHUB_APP_ID="1"), "Credentials")
    assert "Check GITHUB_API_URL" in get_only_problem(doctor(GITHUB_API_URL=build_closed_url("http")), "Credentials")


def test_missing_app_permissions(doctor, isolated_github):
    isolated_github.webhooks.events.remove("status")
    with patch("bot.fakes.github.api.apps.DEFAULT_PERMISSIONS", DEFAULT_PERMISSIONS | {"checks": "read"}):
        assert "The App lacks checks: write, the status event." in get_only_problem(doctor(), "Permissions and events")


def test_unapproved_permissions(doctor, isolated_github):
    [installation] = isolated_github.installations.values()
    del installation.permissions["actions"]
    assert "acme has not approved actions: write" in get_only_problem(doctor(), "Permissions and events")
    installation.suspend_app()
    assert "acme has suspended the App" in doctor()["Permissions and events"]
    installation.uninstall_app()
    assert "not installed anywhere" in doctor()["Permissions and events"]


def test_failed_deliveries_are_reported_until_redelivered(doctor, isolated_github, github, runtime):
    isolated_github.repositories["acme/shop"].push_commit(branch="side")
    assert "1 of the last 1 failed, the latest with: failed to connect" in get_only_problem(doctor(), "Deliveries")
    isolated_github.webhook_url = github.webhook_url
    for secret, expected_text in (("wrong", "GITHUB_WEBHOOK_SECRET"), (github.webhook_secret, None)):
        isolated_github.webhooks.secret = secret
        isolated_github.webhooks.resend_delivery(isolated_github.deliveries[0])
        isolated_github.flush_webhooks()
        assert expected_text in doctor()["Deliveries"] if expected_text else doctor() == {}


def test_unreachable_or_unmigrated_database_is_reported(doctor, database_factory):
    assert "Check DATABASE_URL" in get_only_problem(
        doctor(DATABASE_URL=build_closed_url("postgresql", "/flakebot")), "Database"
    )
    assert "flakebot release" in get_only_problem(doctor(DATABASE_URL=database_factory()), "Database")


def test_unreachable_broker_is_reported(doctor):
    assert "Check REDIS_URL" in get_only_problem(doctor(REDIS_URL=build_closed_url("redis")), "Broker")


def test_no_workers(doctor, migrated_database_factory, monkeypatch):
    monkeypatch.setattr("bot.services.doctor.infrastructure.PROBE_TIMEOUT_SECONDS", 1)
    url = migrated_database_factory()
    assert "Start `flakebot serve`" in get_only_problem(doctor(DATABASE_URL=url), "Workers")


def test_queue_backlog(doctor, engine, session, monkeypatch):
    monkeypatch.setattr("bot.services.doctor.infrastructure._probe_workers", lambda _: True)  # Workers would clear it.
    enqueue_global_task(session, TaskType.INSTALLATION, 1, clock.now() - timedelta(minutes=6))
    session.commit()
    url = engine.url.render_as_string(hide_password=False)
    assert "Run more of `flakebot worker`" in get_only_problem(doctor(DATABASE_URL=url), "Workers")


def test_dead_letters(doctor, runtime):
    with runtime.session_factory.begin() as session:
        enqueue_global_task(session, TaskType.INSTALLATION, 1, clock.now() + timedelta(days=1))
        session.execute(
            update(Task).filter_by(task_type=TaskType.INSTALLATION, task_key="1").values(due_at=None, error="Oops")
        )
    assert "`flakebot parked`" in get_only_problem(doctor(), "Workers")
    with runtime.session_factory.begin() as session:
        session.execute(update(Task).values(error=None))


def test_jenkins(doctor, jenkins):
    assert "does not let flakebot in" in get_only_problem(doctor(JENKINS_TOKEN="wrong"), "Jenkins")
    assert "front page" in get_only_problem(doctor(JENKINS_URL=f"{jenkins.url}/job/shop"), "Jenkins")
    assert "not answering" in get_only_problem(doctor(JENKINS_URL=build_closed_url("http")), "Jenkins")
