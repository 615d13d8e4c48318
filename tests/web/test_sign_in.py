"""What GitHub does besides approving a sign-in, as its documentation describes it."""

import pytest
import requests
from lxml import html

from tests.support.dashboard import build_timeout_failure, extract_page_text


@pytest.fixture
def credentials(site, monkeypatch):
    """The fake's credential store, whose policies are restored after the test."""
    store = site.github.credentials
    for name, value in {"app_members": None, "denying_logins": set(), "sso_sessions": {}}.items():
        monkeypatch.setattr(store, name, value)
    return store


def open_consent_page(site, browser, login, next_path="/"):
    authorization = browser.get(f"{site.url}/login", params={"next": next_path}, allow_redirects=False)
    return browser.get(authorization.headers["Location"], params={"login": login}, allow_redirects=False)


def test_private_app_refuses_non_member_who_still_reads_pull_request_page(site, history, credentials):
    credentials.app_members = {"owner"}
    history.add_run(build_timeout_failure("test_pay"), pull=4)
    browser = requests.Session()
    assert open_consent_page(site, browser, "contributor").status_code == 404
    assert "test_pay" in extract_page_text(browser.get(f"{site.url}{history.path}/activity?pull=4"))
    assert "the App is private" in extract_page_text(browser.get(site.url))
    assert site.sign_in("owner").get(site.url).status_code == 200


def test_denied_consent_gives_no_session_and_can_be_repeated(site, credentials):
    credentials.denying_logins.add("owner")
    browser = requests.Session()
    response = browser.get(open_consent_page(site, browser, "owner").headers["Location"])
    assert (response.status_code, "not approved" in extract_page_text(response)) == (403, True)
    assert browser.get(site.url).status_code == 401
    credentials.denying_logins.clear()
    assert browser.get(open_consent_page(site, browser, "owner").headers["Location"]).status_code == 200


def test_single_sign_on_is_explained_and_works_after_signing_in_again(site, credentials):
    history = site.create_repository("sso-org/shop", private=True)
    credentials.sso_sessions["sso-org"] = set()
    browser = site.sign_in("owner")
    response = browser.get(site.url + history.path)
    assert response.status_code == 403
    assert f"{site.github.url}/orgs/sso-org/sso" in html.fromstring(response.text).xpath("//@href")
    assert "sso-org" not in extract_page_text(browser.get(site.url))
    assert browser.get(f"{site.url}/orgs/sso-org").status_code == 404
    assert "single sign-on" in site.fetch_page(f"/api/repos{history.path}").json()["error"]
    assert site.fetch_page(history.path, "stranger").status_code == 404
    credentials.sso_sessions["sso-org"].add("owner")
    assert site.sign_in("owner").get(site.url + history.path).status_code == 200


@pytest.mark.parametrize(("is_private", "status_code"), [(True, 401), (False, 200)])
def test_revoked_token_ends_session(site, credentials, advance_clock, is_private, status_code):
    url = f"{site.url}{site.create_repository(private=is_private).path}/flakes"
    browser = site.sign_in("maintainer")
    assert "Sign out" in extract_page_text(browser.get(url))
    credentials.revoke_authorization("maintainer")
    advance_clock(seconds=61)
    response = browser.get(url)
    assert (response.status_code, "Sign in" in extract_page_text(response)) == (status_code, True)
    assert not browser.cookies


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_sign_ins_in_two_tabs_both_finish(site, history, order):
    browser, paths = requests.Session(), [f"{history.path}/flakes", f"{history.path}/activity"]
    callbacks = [open_consent_page(site, browser, "owner", path).headers["Location"] for path in paths]
    for index in order:
        response = browser.get(callbacks[index])
        assert (response.status_code, response.url) == (200, site.url + paths[index])
    assert [cookie.name for cookie in browser.cookies] == ["flakebot-session"]
