"""The search for flakes, and the look-up of a pull request or commit."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import update

from bot.analytics.flake_search import parse_search_terms
from bot.db.models.failures import Occurrence
from tests.support.dashboard import build_timeout_failure, extract_page_text, shorten_test_names

LATER_FAILURE = build_timeout_failure("test_pay", 'order 4711 is "on hold" at C:\\shop, 北京')


@pytest.fixture(scope="module")
def searched_history(site):
    history = site.create_repository()
    history.add_run(build_timeout_failure("test_ship", "paid is not the order"))
    group_id = history.add_run(build_timeout_failure("test_pay"), days_ago=1)
    for failure in (LATER_FAILURE, replace(build_timeout_failure("test_pay", "hunter"), private=True)):
        history.add_run(build_timeout_failure("test_pay"), pull=1)
        with history.session_factory.begin() as session:
            occurrences = session.query(Occurrence.id).filter_by(failure_group_id=group_id).all()
            session.execute(update(Occurrence).filter_by(id=max(occurrences).id).values(failure=failure))
    history.add_issue(group_id)
    return history, history.fetch_json(f"/flakes/{group_id}")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (LATER_FAILURE.headline, ["test_pay"]),
        ("北京", ["test_pay"]),
        ("order 4711 is…", ["test_pay"]),
        ("order is not paid", ["test_pay", "test_ship"]),
        ('"order is  not paid"', ["test_pay"]),
        ("“not the order” shop", ["test_ship"]),
        ("'not the order'", ["test_ship"]),
        ('"not the order', ["test_pay", "test_ship"]),
        ('"paid order"', []),
        ("hunter", []),
    ],
)
def test_text_search(searched_history, query, expected):
    assert shorten_test_names(searched_history[0].fetch_flake_names(q=query)) == expected


def test_issue_number_and_signature_search(searched_history):
    history, detail = searched_history
    number, signature = detail["flake"]["issue"], detail["signature"]
    queries = (
        f"#{number}",
        f"Issue {number}",
        f"{history.repo.html_url}/issues/{number}",
        signature,
        signature[:7].upper(),
    )
    for query in queries:
        assert shorten_test_names(history.fetch_flake_names(q=query)) == ["test_pay"], query
    assert history.fetch_flake_names(q="#999999") == []


@given(st.text())
def test_text_contains_its_own_search_terms(text):
    assert all(term in " ".join(text.casefold().split()) for term in parse_search_terms(text))


@pytest.mark.parametrize(
    "query", ["12", "#12", "PR 12", "pr#12", "Pull request #12", "pull/12", "{name}#12", "{url}/pull/12/files"]
)
def test_lookup_accepts_common_formats(history, query):
    query = query.format(name=history.repo.full_name.upper(), url=history.repo.html_url)
    assert history.fetch_json("/activity", q=query)["subject"] == 12


@pytest.mark.parametrize(("link", "target"), [("/pull/12", "pull=12"), ("/commit/abcdef1", "commit=abcdef1")])
def test_link_to_another_repository_opens_that_repository(site, history, link, target):
    other = site.create_repository(private=True)
    response = site.fetch_page(f"{history.path}/activity", q=other.repo.html_url + link)
    assert (response.status_code, response.url) == (200, f"{site.url}{other.path}/activity?{target}")
    assert site.fetch_page(f"{history.path}/activity", "stranger", q=other.repo.html_url + link).status_code == 404


def test_invalid_lookup_keeps_form_and_text(site, history):
    response = site.fetch_page(f"{history.path}/activity", q="my change")
    assert (response.status_code, 'value="my change"' in response.text) == (400, True)
    assert "Give a pull request's number" in extract_page_text(response)


def test_open_pull_requests_are_found_by_branch(history):
    for number, branch, is_open in ((1, "fix/a", True), (2, "fix/a", False), (3, "other", True), (4, "fix/a", True)):
        history.add_pull_request(number, branch, open=is_open)
    pulls = history.fetch_json("/pulls", branch="fix/a")["pulls"]
    assert [(pull["number"], pull["head_commit"]) for pull in pulls] == [(4, f"{4:040x}"), (1, f"{1:040x}")]
