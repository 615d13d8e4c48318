from base64 import urlsafe_b64decode
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from lxml import html

from bot import clock
from bot.db.models.repositories import Repository
from tests.support.dashboard import build_timeout_failure, extract_page_text
from tests.support.github_contract import assert_requests_match_schema, assert_response_matches_schema

PAGES = ("", "/flakes", "/flakes/1", "/flakes/1/activity", "/activity", "/activity?pull=1")


@pytest.fixture
def private_history(site):
    return site.create_repository(private=True)


def test_sign_in_returns_to_requested_page_and_sign_out_revokes_token(site, private_history):
    site.github.requests.clear()
    next_path = f"{private_history.path}/activity?pull=7"
    sign_in_page = requests.get(site.url + next_path)
    assert (sign_in_page.status_code, "Sign in with GitHub" in extract_page_text(sign_in_page)) == (401, True)

    browser = site.sign_in("owner", next_path)
    assert browser.redirect_path == next_path
    assert "Pull request #7" in extract_page_text(browser.get(site.url + next_path))
    assert private_history.repo.full_name in extract_page_text(browser.get(site.url))

    copied_cookies = browser.cookies.get_dict()
    assert browser.post(f"{site.url}/logout").status_code == 401
    assert requests.get(site.url + next_path, cookies=copied_cookies).status_code == 401
    client_id = site.github.client_id  # The check takes every id for a number.
    assert_requests_match_schema(
        replace(request, path=request.path.replace(client_id, "1")) for request in site.github.requests
    )


@pytest.mark.parametrize("path", ["/user", "/user/repos"])
def test_fake_user_responses_match_schema(site, history, path):
    headers = {"Authorization": f"Bearer {site.github.create_personal_token('owner')}"}
    assert_response_matches_schema("GET", path, requests.get(site.github.url + path, headers=headers).json())


def test_unreadable_repository_is_indistinguishable_from_missing_one(site, private_history):
    not_installed = site.github.create_repository("acme/not-installed", install=False).full_name
    removed = site.create_repository()
    removed.merge_row(Repository(id=removed.id, removed_at=clock.now()))
    for prefix in ("", "/api/repos"):
        for page in PAGES:
            names = (private_history.path, "/acme/missing", f"/{not_installed}", removed.path)
            responses = [site.fetch_page(prefix + name + page, "stranger") for name in names]
            assert {(response.status_code, response.text) for response in responses} == {(404, responses[0].text)}
    signed_out = [
        requests.get(site.url + name).text.replace(name[6:], "") for name in (private_history.path, "/acme/missing")
    ]
    assert signed_out[0] == signed_out[1]
    assert site.fetch_page("/api/repos", "stranger").json()["repositories"]["items"] == []


def test_signed_in_user_can_read_public_repository_under_any_name(site, history):
    history.repo.change_name(f"{history.repo.name}-2")
    for path in (history.path, history.path.upper(), f"{history.path}-2/"):
        assert site.fetch_page(path, "stranger").status_code == 200


def test_flake_is_not_served_under_another_repository(site, history, private_history):
    group_id = private_history.add_run(build_timeout_failure("test_secret"))
    assert site.fetch_page(f"{private_history.path}/flakes/{group_id}").status_code == 200
    for page in (group_id, f"{group_id}/activity", 10**30):
        assert site.fetch_page(f"{history.path}/flakes/{page}").status_code == 404


def test_token_without_code_access_gets_404(site, private_history):
    del private_history.repo.installation.permissions["contents"]
    token, _ = site.github.credentials.create_installation_token(private_history.repo.installation)
    assert (
        requests.get(site.url + private_history.path, headers={"Authorization": f"Bearer {token}"}).status_code == 404
    )


def test_access_cache_and_session_expire(site, private_history, advance_clock):
    advance_clock(seconds=60 - clock.now().second)
    browser = site.sign_in("owner")
    assert browser.get(site.url + private_history.path).status_code == 200
    del private_history.repo.collaborators["owner"]
    assert browser.get(site.url + private_history.path).status_code == 200
    advance_clock(seconds=61)
    assert browser.get(site.url + private_history.path).status_code == 404
    cookies = browser.cookies.get_dict()
    advance_clock(hours=8)
    assert requests.get(site.url, cookies=cookies).status_code == 401


def test_session_cookie_is_encrypted_and_valid_in_every_process(site, private_history, web_process_factory):
    [cookie] = site.sign_in("owner").cookies
    assert cookie.has_nonstandard_attr("HttpOnly") and cookie.get_nonstandard_attr("SameSite") == "Lax"
    assert not any(part in urlsafe_b64decode(cookie.value) for part in (b"ghu_", b"owner"))

    def fetch_status(process, value=cookie.value):
        return requests.get(process.url + private_history.path, cookies={cookie.name: value}).status_code

    assert fetch_status(web_process_factory()) == 200
    assert fetch_status(web_process_factory(GITHUB_CLIENT_SECRET="rotated")) == 401
    assert fetch_status(site, cookie.value[:-12] + "A" * 12) == fetch_status(site, "é") == 401


def test_proxy_path_prefixes_links_and_https_makes_cookies_secure(history, web_process_factory):
    proxied = web_process_factory(PUBLIC_URL="https://tools.example/flakebot")
    start = requests.get(f"{proxied.url}/login", allow_redirects=False)
    assert start.headers["Set-Cookie"].startswith("__Host-") and "Secure" in start.headers["Set-Cookie"]
    query = parse_qs(urlsplit(start.headers["Location"]).query)
    assert query["redirect_uri"] == ["https://tools.example/flakebot/login/callback"]
    links = html.fromstring(proxied.fetch_page(history.path).text).xpath("//@href | //@src | //@action")
    assert all(link.startswith(("/flakebot/", "#")) for link in links)


@pytest.mark.parametrize(
    "next_path", ["//evil.example", "https://evil.example", "/\\evil.example", "/\t/evil.example", ""]
)
def test_sign_in_never_redirects_to_another_host(site, next_path):
    assert site.sign_in("owner", next_path).redirect_path == "/"


def test_sign_in_must_finish_in_browser_that_started_it(site):
    def start_sign_in():
        browser = requests.Session()
        authorization = browser.get(f"{site.url}/login", allow_redirects=False).headers["Location"]
        return browser, parse_qs(urlsplit(browser.get(authorization, allow_redirects=False).headers["Location"]).query)

    (browser, own_query), (_, other_query), callback = start_sign_in(), start_sign_in(), f"{site.url}/login/callback"
    assert requests.get(callback, own_query).status_code == 400
    assert browser.get(callback, params=other_query).status_code == 400
    assert "incorrect or expired" in extract_page_text(
        browser.get(callback, params=own_query | {"code": other_query["code"]})
    )
    assert "not approved" in extract_page_text(
        browser.get(callback, params={"state": own_query["state"], "error": "access_denied"})
    )
    assert browser.get(site.url).status_code == 401


def test_missing_client_secret_is_reported_and_tokens_still_work(history, web_process_factory):
    process = web_process_factory(GITHUB_CLIENT_ID="", GITHUB_CLIENT_SECRET="")
    assert "GITHUB_CLIENT_SECRET" in extract_page_text(requests.get(f"{process.url}/login"))
    assert process.fetch_page(history.path).status_code == 200


def test_github_outage_hides_private_data(site, private_history):
    site.github.error_injector.inject_error("GET /repos/.*")
    assert "it is not answering" in extract_page_text(site.fetch_page(private_history.path))
    site.github.error_injector.inject_rate_limit("GET /repos/.*")
    limited = site.fetch_page(f"/api/repos{private_history.path}")
    assert (limited.status_code, "rate limited" in limited.json()["error"]) == (503, True)


@pytest.mark.parametrize("header", ["", "Bearer wrong", "Bearer é", "Basic b3duZXI6eA=="])
def test_api_request_without_valid_token_gets_401(site, history, header):
    response = requests.get(f"{site.url}/api/repos{history.path}", headers={"Authorization": header})
    assert (response.status_code, "Bearer" in response.json()["error"]) == (401, True)
