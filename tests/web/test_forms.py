"""A writer's forms on a flake's page."""

from datetime import datetime, timedelta
from functools import partial

import pytest
from lxml import html
from sqlalchemy import select

from bot import clock
from bot.db.models.repositories import Repository
from bot.db.models.tasks import Task
from tests.support.dashboard import build_timeout_failure, extract_page_text


@pytest.fixture
def flake_path(history):
    return f"/flakes/{history.add_run(build_timeout_failure('test_pay'), pull=1, rerun=False)}"


@pytest.fixture
def page_url(site, history, flake_path):
    return site.url + history.path + flake_path


def list_forms(browser, page_url):
    return html.fromstring(browser.get(page_url).text).xpath("//section[@id='actions']//form")


def click_button(site, browser, page_url, label, **fields):
    [form] = list_forms(browser, page_url)
    [button] = form.xpath(".//button[starts-with(., $label)]", label=label)
    return browser.post(site.url + button.get("formaction", form.action), dict(form.form_values()) | fields)


def fetch_remaining_days(history, flake_path):
    ends_at = history.fetch_json(flake_path)["flake"]["quarantined_until"]
    return ends_at and round((datetime.fromisoformat(ends_at) - clock.now()) / timedelta(days=1))


def test_only_an_explicit_period_shortens_a_quarantine(site, history, flake_path, page_url):
    click = partial(click_button, site, site.sign_in("maintainer"), page_url)
    click("Quarantine", days="70")
    for fields, expected_days in ({"days": ""}, 70), ({}, 70 + 14), ({}, 90), ({"days": "2"}, 2), ({"days": ""}, 14):
        click("Extend", **fields)
        assert fetch_remaining_days(history, flake_path) == expected_days


def test_writer_declares_quarantines_extends_ends_and_withdraws(site, history, flake_path, page_url):
    click = partial(click_button, site, site.sign_in("maintainer"), page_url)
    assert click("Declare").url == page_url
    assert history.fetch_json(flake_path)["status"] == "flake"
    assert "<b>slow</b> sandbox" in extract_page_text(click("Quarantine", days="3", reason="<b>slow</b>\r\nsandbox"))
    assert fetch_remaining_days(history, flake_path) == 3
    click("Extend", days="20")
    assert fetch_remaining_days(history, flake_path) == 20
    click("End quarantine")
    assert fetch_remaining_days(history, flake_path) is None
    click("Quarantine")
    assert "Withdrawn as a flake" in extract_page_text(click("Withdraw"))
    assert fetch_remaining_days(history, flake_path) is None
    events = history.fetch_json(flake_path)["events"]["items"]
    assert {event["actor"] for event in events} == {"maintainer"}
    assert [events[0]["did"], events[-1]["did"]] == ["withdrew it as a flake", "declared it a flake"]
    with history.session_factory() as session:
        task_types = set(session.scalars(select(Task.task_type).filter_by(repository_id=history.id)))
    assert {"issue", "quarantine", "fault"} <= task_types


def test_overview_links_expiring_quarantine_to_its_form(site, history, page_url):
    browser = site.sign_in("maintainer")
    click_button(site, browser, page_url, "Quarantine")
    links = html.fromstring(browser.get(site.url + history.path).text).xpath("//a[.='Extend or end']/@href")
    assert [site.url + link for link in links] == [f"{page_url}#actions"]
    history.merge_row(Repository(id=history.id, settings={"dry-run": True}))
    assert "Extend or end" not in browser.get(site.url + history.path).text


@pytest.mark.parametrize(
    ("change", "status_code"),
    [
        ({"csrf_token": ""}, 403),
        ({"csrf_token": "é"}, 403),
        *(({"days": days}, 400) for days in ("0", "-1", "9999", "soon", "9" * 30)),
        ({"reason": "x" * 501}, 400),
    ],
)
def test_invalid_form_changes_nothing(site, history, flake_path, page_url, change, status_code):
    response = click_button(site, site.sign_in("maintainer"), page_url, "Quarantine", **change)
    assert (response.status_code, "Nothing was changed" in response.text) == (status_code, True)
    assert history.fetch_json(flake_path)["events"]["total"] == 0


def test_csrf_token_is_bound_to_its_session(site, page_url):
    [form] = list_forms(site.sign_in("owner"), page_url)
    assert site.sign_in("maintainer").post(f"{page_url}/flaky", dict(form.form_values())).status_code == 403


def test_reader_gets_no_form(site, page_url):
    assert list_forms(site.sign_in("stranger"), page_url) == []


@pytest.mark.parametrize(
    ("change", "status_code"),
    [
        (lambda history: history.repo.collaborators.update(maintainer="read"), 403),
        (lambda history: history.site.github.credentials.revoke_authorization("maintainer"), 401),
        (lambda history: history.merge_row(Repository(id=history.id, settings={"dry-run": True})), 409),
        (lambda history: history.merge_row(Repository(id=history.id, archived=True)), 409),
    ],
    ids=["permission", "token", "dry_run", "archived"],
)
def test_submission_is_checked_without_cache(site, history, flake_path, page_url, change, status_code):
    browser = site.sign_in("maintainer")
    [form] = list_forms(browser, page_url)
    change(history)
    assert browser.post(site.url + form.action, dict(form.form_values())).status_code == status_code
    assert history.fetch_json(flake_path)["events"]["total"] == 0


def test_form_cannot_change_flake_of_another_repository(site, history, page_url):
    other_id = site.create_repository().add_run(build_timeout_failure("test_other"))
    browser = site.sign_in("maintainer")
    [form] = list_forms(browser, page_url)
    assert (
        browser.post(f"{site.url}{history.path}/flakes/{other_id}/flaky", dict(form.form_values())).status_code == 404
    )
