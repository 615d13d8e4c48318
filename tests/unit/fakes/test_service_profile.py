import pytest
import requests

from bot.fakes.github.protocol import ApiError
from bot.fakes.github.rate_limits import MAX_CONCURRENT_REQUESTS, SecondaryLimits
from bot.fakes.github.state import INSTANT_PROFILE, ServiceProfile


def count_admitted_requests(limits, request_count, **options):
    for admitted_count in range(request_count):
        try:
            limits.admit_request(**options)
        except ApiError:
            return admitted_count
    return request_count


@pytest.mark.parametrize(("is_write", "expected_count"), [(False, 900), (True, 180)])
def test_points_are_limited_per_minute(advance_clock, is_write, expected_count):
    limits = SecondaryLimits()
    for _ in range(2):
        assert count_admitted_requests(limits, 1000, is_write=is_write, creates_content=False) == expected_count
        advance_clock(seconds=61)


def test_content_creation_is_limited_per_minute_and_per_hour(advance_clock):
    limits, counts = SecondaryLimits(), []
    for _ in range(8):
        counts.append(count_admitted_requests(limits, 100, is_write=True, creates_content=True))
        advance_clock(seconds=61)
    assert counts == [80] * 6 + [20, 0]


def test_concurrent_requests_are_limited():
    limits = SecondaryLimits()
    limits.active_request_count = MAX_CONCURRENT_REQUESTS
    assert count_admitted_requests(limits, 1, is_write=False, creates_content=False) == 0


def test_comment_over_creation_limit_gets_retry_after(fake_github, repository, http_session):
    issue = repository.open_issue("Flaky")
    fake_github.profile = ServiceProfile(has_secondary_limits=True)
    try:
        responses = [http_session.post(f"{issue.url}/comments", json={"body": "hi"}) for _ in range(81)]
        assert http_session.get(issue.url).status_code == 200
    finally:
        fake_github.profile = INSTANT_PROFILE
    assert (len(issue.comments), responses[-1].status_code) == (80, 403)
    assert 0 < int(responses[-1].headers["retry-after"]) <= 60
    assert repository.installation.secondary_limits.active_request_count == 0


def test_slow_download_arrives_complete(fake_github, repository, http_session):
    job = repository.head.run_workflow(failed={"test": "x" * 160}).jobs["test"]
    fake_github.error_injector.inject_slow_download("/logs$", bytes_per_second=1000)
    redirect = http_session.get(f"{repository.url}/actions/jobs/{job.id}/logs", allow_redirects=False)
    sent_before = fake_github.storage.sent_byte_count
    assert requests.get(redirect.headers["location"]).content == job.log
    assert fake_github.storage.sent_byte_count - sent_before == len(job.log)
