"""Operation of the service: logs, metrics, dead letters, shutdown and TLS."""

import ipaddress
import json
import logging
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from hypothesis import given, strategies
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select, update
from typer.testing import CliRunner

from bot import clock
from bot.cli.app import app
from bot.db.models.tasks import Task
from bot.fakes.github.credentials import get_app_key, get_app_key_pem
from bot.fakes.service_process import get_free_port, is_port_listening, prepare_service_environment, wait_until
from bot.services.doctor.infrastructure import check_broker
from bot.services.runtime import Runtime
from bot.tasks.queue import MAX_ATTEMPTS
from config.environment.settings import Settings, load_settings
from tests.support.samples import ASSERTION_FAILURE, REPOSITORY_FILES, TOTAL_TEST, build_pytest_log
from tests.support.servers import RedisServer
from workers.app import create_celery_app
from workers.logs import JsonLogFormatter

COMMENTING = r"POST .*/issues/\d+/comments"


@pytest.fixture
def variables(github, tmp_path, migrated_database_factory):
    return prepare_service_environment(github, tmp_path) | {
        "DATABASE_URL": migrated_database_factory(),
        "LOG_LEVEL": "debug",
    }


@pytest.fixture
def service(variables):
    service = create_runtime(variables)
    yield service
    service.engine.dispose()


def create_runtime(variables):
    with patch.dict("os.environ", variables, clear=True):
        return Runtime(load_settings())


@contextmanager
def start_logged_process(log, command, variables):
    arguments = [Path(sys.executable).with_name("flakebot"), command]
    with log.open("a") as file, subprocess.Popen(arguments, env=variables, stderr=file) as child:
        try:
            if command != "worker":
                wait_until(lambda: child.poll() is not None or is_port_listening(int(variables["PORT"])))
            assert child.poll() is None, log.read_text()
            yield child
        finally:
            child.terminate()


def run_command(variables, *arguments):
    with patch.dict("os.environ", variables, clear=True):
        return CliRunner().invoke(app, list(map(str, arguments)))


def fetch_metrics(variables):
    page = requests.get(f"{variables['PUBLIC_URL']}/metrics").text
    assert "acme" not in page and "shop" not in page
    samples = (sample for family in text_string_to_metric_families(page) for sample in family.samples)
    return {(sample.name.removeprefix("flakebot_"), *sample.labels.values()): sample.value for sample in samples}


def open_failing_pull_request(repo):
    pull = repo.open_pull_request()
    pull.run_workflow(failed={"test": build_pytest_log(ASSERTION_FAILURE)})
    return pull


def test_log_names_delivery_and_shutdown_finishes_running_task(github, service, variables, tmp_path):
    with start_logged_process(tmp_path / "log", "serve", variables) as child:
        github.error_injector.inject_error("GET .*/logs")
        github.error_injector.inject_delay(COMMENTING, 3)
        pull = open_failing_pull_request(github.create_repository("acme/shop", files=REPOSITORY_FILES))
        wait_until(lambda: pull.comments)  # The comment exists, and the worker still waits for the response.
    with service.session_factory() as session:
        assert (
            child.returncode,
            session.scalars(select(Task.task_type).where(Task.lease_token.is_not(None))).all(),
        ) == (
            0,
            [],
        )
    text = (tmp_path / "log").read_text()
    lines = list(map(json.loads, text.splitlines()))
    events = {delivery.guid: delivery.event for delivery in github.deliveries}
    [failure] = [line for line in lines if "502" in line["message"]]
    assert events[failure["delivery"]].startswith("workflow_")
    assert any(line.get("chore") == "pull" and line.get("delivery") in events for line in lines)
    assert not re.search(f"ghs_|PRIVATE KEY|{github.webhook_secret}", text)


def test_log_has_no_secret(variables):
    secrets = {"REDIS_URL": "redis://:r%40dis-pass@127.0.0.1:1", "JENKINS_TOKEN": "11aa22bb"}
    settings = create_runtime(variables | secrets | {"JENKINS_URL": "http://127.0.0.1:1", "JENKINS_USER": "u"}).settings
    leaks = ["r@dis-pass", "r%40dis-pass", "11aa22bb", settings.github_webhook_secret, "ghs_" + "a" * 40]
    error = ValueError(*leaks, settings.github_private_key)
    record = logging.LogRecord("bot", logging.ERROR, "", 0, "one\ntwo \udc80 %s", (error,), (ValueError, error, None))
    line = JsonLogFormatter(settings).format(record)
    assert [leak for leak in [*leaks, settings.github_private_key.splitlines()[1], "\n"] if leak in line] == []
    assert json.loads(line)["traceback"].startswith("ValueError")


@given(strategies.text())
def test_any_message_is_one_json_line(text):
    formatter = JsonLogFormatter(Settings.model_construct(home=Path("/nonexistent"), database_url="sqlite://"))
    [line] = formatter.format(logging.LogRecord("bot", logging.INFO, "", 0, "%s", (text,), None)).splitlines()
    assert json.loads(line)["message"] == text.replace("\0", "")


def test_web_process_reports_metrics_of_all_workers(github, service, variables, redis_url, tmp_path):
    variables |= {"REDIS_URL": redis_url}
    with start_logged_process(tmp_path / "log", "web", variables):
        repo = github.create_repository("acme/shop", files=REPOSITORY_FILES)
        pulls = [open_failing_pull_request(repo) for _ in range(3)]
        github.flush_webhooks()
        before = fetch_metrics(variables)
        with ExitStack() as stack:
            for _ in range(2):
                stack.enter_context(start_logged_process(tmp_path / "log", "worker", variables))
            wait_until(lambda: all(pull.comments for pull in pulls))
            wait_until(lambda: ("latency_seconds_count", "pull") in fetch_metrics(variables))
        after = fetch_metrics(variables)
    assert before["inbox_waiting", "live"] > 3 and before["inbox_age_seconds", "live"] > 0
    done = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines() if '"latency"' in line]
    assert after["latency_seconds_count", "delivery"] == sum(line["chore"] == "delivery" for line in done) > 0
    assert after["latency_seconds_sum", "job"] >= 3 * 0.01
    quota, installation = repo.installation.quota, str(repo.installation.id)
    assert after["github_requests_limit", installation] == quota.limit
    assert after["github_requests_remaining", installation] == quota.limit - quota.used


def test_dead_letter_is_listed_and_requeued(github, service, variables, tmp_path):
    def schedule_last_attempt():
        with service.session_factory.begin() as session:
            failing = update(Task).where(Task.error.is_not(None), Task.lease_token.is_(None), Task.due_at.is_not(None))
            session.execute(failing.values(attempt_count=MAX_ATTEMPTS - 1, due_at=clock.now()))
        return fetch_metrics(variables)["inbox_parked",]

    assert run_command(variables, "parked").output == "Nothing is parked.\n"
    with start_logged_process(tmp_path / "log", "serve", variables):
        repo = github.create_repository("acme/shop", files=REPOSITORY_FILES)
        pull = repo.open_pull_request()
        github.error_injector.inject_error(COMMENTING, times=1000)
        pull.add_comment("owner", "/flakebot help")
        wait_until(schedule_last_attempt)
        number, name, work, error = run_command(variables, "parked").stdout.split("\t")
        assert (name, work.split()[0], error) == ("acme/shop", "reply", "GitHubUnavailableError: GitHub answered 502\n")
        github.error_injector.clear_errors()
        assert "--all" in run_command(variables, "unpark").stderr
        again = run_command(variables, "unpark", number, 999)
        assert (again.exit_code, again.stdout, again.stderr) == (1, "1 will be tried again.\n", "Not parked: 999.\n")
        wait_until(lambda: len(pull.comments) == 2)
    assert run_command(variables, "unpark", "--all").stdout == "0 will be tried again.\n"


def test_service_resumes_after_move_to_postgresql(github, variables, postgres, tmp_path):
    del variables["DATABASE_URL"]
    moved = variables | {"DATABASE_URL": postgres.create_database()}
    with start_logged_process(tmp_path / "log", "serve", variables):
        repo = github.create_repository("acme/shop", files=REPOSITORY_FILES)
        first = open_failing_pull_request(repo)
        wait_until(lambda: first.comments)
        assert "Stop flakebot first" in run_command(moved, "move-database").stderr
    assert "Set DATABASE_URL" in run_command(variables, "move-database").stderr
    assert run_command(moved, "move-database").stdout.startswith("Copied")
    with start_logged_process(tmp_path / "log", "serve", moved):
        second = open_failing_pull_request(repo)
        first.push_commit({"src/cart.py": "fixed"})
        first.run_workflow(passed=["test"])
        wait_until(lambda: second.comments and TOTAL_TEST not in first.comments[0].body)
    assert len(first.comments) == 1
    assert "has rows in" in run_command(moved, "move-database").stderr


@pytest.fixture(scope="module")
def tls_redis(servers):
    """Its port for TLS, and its self-signed certificate."""
    server, port, day = RedisServer(), get_free_port(), timedelta(days=1)
    name, key = x509.Name.from_rfc4514_string("CN=redis"), get_app_key()
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, clock.now() - day, clock.now() + day)
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = draft.add_extension(host, critical=False).sign(key, hashes.SHA256())
    Path(server.directory, "cert.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    Path(server.directory, "key.pem").write_text(get_app_key_pem())
    server.command += ["--tls-port", port, "--tls-cert-file", "cert.pem", "--tls-key-file", "key.pem"]
    server.command += ["--tls-auth-clients", "no"]
    with server:
        yield {"port": port, "ca": f"{server.directory}/cert.pem"}


@pytest.mark.parametrize(
    ("url", "verify", "refusal"),
    [
        ("rediss://127.0.0.1:{port}", "", "self.signed certificate"),
        ("rediss://localhost:{port}?ssl_ca_certs={ca}", "", "Hostname mismatch"),
        ("rediss://127.0.0.1:{port}?ssl_ca_certs={ca}", "", None),
        ("rediss://127.0.0.1:{port}", "false", None),
    ],
)
def test_redis_certificate_is_verified(variables, tls_redis, url, verify, refusal):
    service = create_runtime(variables | {"REDIS_URL": url.format(**tls_redis), "REDIS_VERIFY_TLS": verify})
    problems = list(check_broker(service.settings.redis_url))
    with create_celery_app(service, lambda: True).connection_for_write() as connection:
        if refusal:
            assert re.search(refusal, problems[0])
            with pytest.raises(Exception, match=refusal):
                connection.ensure_connection(max_retries=0)
        else:
            assert (problems, connection.ensure_connection(max_retries=0).connected) == ([], True)


def test_manual_lists_every_variable():
    manual = Path("docs/deployment.md").read_text()
    names = [field.validation_alias for field in Settings.model_fields.values()]
    assert [name for name in names if f"`{name}`" not in manual] == []
