"""Download deadlines, pagination and the reserve, against the fake GitHub."""

import gzip
import json
from datetime import timedelta

import pytest
import requests
from flask import Flask, Response

from bot import clock, downloads
from bot.fakes.loopback import LoopbackServer
from bot.fakes.service_process import prepare_service_environment
from bot.github.app import GitHubApp
from bot.github.connection import GitHubConnection
from bot.github.errors import GitHubResourceError, GitHubUnavailableError, RateLimitReservedError
from bot.github.reserve import MAX_CREATIONS_PER_WINDOW, CreationCounter, reserved_fraction
from config.environment.settings import load_settings


@pytest.fixture
def repository(github):
    return github.create_repository("acme/shop", files={"README.md": ""})


@pytest.fixture
def api(github, repository, tmp_path, monkeypatch):
    for name, value in prepare_service_environment(github, tmp_path).items():
        monkeypatch.setenv(name, value)
    settings = load_settings()
    app = GitHubApp(settings.github_api_url, settings.load_credentials())
    return app.get_repository_api(repository.installation.id, repository.full_name)


@pytest.fixture
def job_id(repository, monkeypatch):
    monkeypatch.setattr(downloads, "BASE_TIMEOUT_SECONDS", 0.2)
    return repository.head.run_workflow(failed={"test": ("x" * 999 + "\n") * 300}).jobs["test"].id


def test_trickling_download_times_out(github, api, job_id):
    github.error_injector.inject_slow_download("/logs", 200)
    with pytest.raises(GitHubUnavailableError, match="DownloadTimeoutError"):
        list(api.actions.download_log(job_id))


def test_progress_extends_the_deadline_except_during_shutdown(github, api, job_id, monkeypatch):
    monkeypatch.setattr(downloads, "MIN_BYTES_PER_SECOND", 1000)
    github.error_injector.inject_slow_download("/logs", 400_000, times=2)
    assert b"".join(api.actions.download_log(job_id)).count(b"x" * 999) == 300
    with downloads.shutdown_check.set(lambda: True), pytest.raises(GitHubUnavailableError):
        list(api.actions.download_log(job_id))


@pytest.fixture
def serve_view():
    servers = []

    def serve_view(view):
        app = Flask(__name__)
        app.get("/items")(view)
        servers.append(LoopbackServer(app))
        return servers[-1].url

    yield serve_view
    for server in servers:
        server.stop_server()


def test_compressed_chunked_body_is_decoded(serve_view):
    body = b"0123456789" * 300_000
    data = gzip.compress(body)
    url = serve_view(lambda: Response(iter([data[:5], data[5:]]), headers={"Content-Encoding": "gzip"}))
    assert b"".join(downloads.stream_body(requests.get(f"{url}/items", stream=True))) == body


def test_truncated_body_is_an_error(serve_view):
    url = serve_view(lambda: Response(iter([b"abc"]), headers={"Content-Length": "9"}))
    with pytest.raises(requests.ConnectionError):
        list(downloads.stream_body(requests.get(f"{url}/items", stream=True, timeout=1)))


@pytest.mark.parametrize("delivered_count", [0, 100])
def test_failing_page_is_fetched_in_smaller_pages(github, api, repository, delivered_count):
    names = [f"test {index}" for index in range(130)]
    run = repository.head.run_workflow(passed=names)
    jobs = api.actions._api.fetch_all_pages(f"/repos/acme/shop/actions/runs/{run.id}/attempts/1/jobs", "jobs")
    first_jobs = [next(jobs) for _ in range(delivered_count)]
    github.error_injector.inject_large_page_error("/jobs")
    assert [job["name"] for job in (*first_jobs, *jobs)] == names


def test_invalid_escapes_in_a_response_are_sanitized(serve_view):
    url = serve_view(lambda: json.dumps(["a\0b\ud83d"]))
    assert GitHubConnection(url, lambda: "token").get("/items") == ["ab\ufffd"]


@pytest.mark.parametrize(("route", "expected"), [("/jobs/", GitHubResourceError), ("/repos/", GitHubUnavailableError)])
def test_broken_resource_is_distinguished_from_an_outage(github, api, job_id, route, expected):
    github.error_injector.inject_error(route, times=100)
    with pytest.raises(expected):
        api.retry_resource_read(lambda: api.actions.fetch_job(job_id))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_codeowners_is_decoded(api, repository, encoding):
    text = "# Équipe\r\n/тесты/ @owner\r\n"
    repository.push_commit({"CODEOWNERS": text.encode(encoding)})
    assert api.contents.fetch_codeowners("main") == text


def test_reserved_requests_are_not_sent_until_the_reset(api, repository, advance_clock):
    quota = repository.installation.quota
    quota.limit = 10
    with reserved_fraction.set(0.5), pytest.raises(RateLimitReservedError):
        for _ in range(10):
            api.fetch_repository()
            repository.default_branch += "x"  # An unchanged response may cost nothing.
    assert (quota.used, api.is_rate_limit_low) == (5, True)
    api.fetch_repository()
    advance_clock(minutes=61)
    with reserved_fraction.set(0.5):
        api.fetch_repository()
    assert not api.is_rate_limit_low


def test_content_creation_is_reserved(advance_clock):
    counter = CreationCounter()
    with reserved_fraction.set(0.5):
        for _ in range(MAX_CREATIONS_PER_WINDOW // 2):
            counter.admit_creation()
        with pytest.raises(RateLimitReservedError) as caught:
            counter.admit_creation()
    counter.admit_creation()
    assert timedelta(minutes=59) < caught.value.retry_at - clock.now() <= timedelta(hours=1)
    advance_clock(minutes=61)
    with reserved_fraction.set(0.5):
        counter.admit_creation()
