import json
from dataclasses import replace
from datetime import timedelta

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from lxml import html
from sqlalchemy import select, update
from typer.testing import CliRunner

from bot import clock
from bot.cli.app import app
from bot.db.models.failures import Occurrence
from bot.db.models.pull_requests import PullRequest
from bot.db.models.quarantines import Quarantine
from bot.db.models.repositories import Backfill, Repository
from bot.db.models.runs import Retry, Run
from bot.web.dashboard.charts import compute_axis_ticks
from tests.support.dashboard import build_timeout_failure, extract_page_text, shorten_test_names


@pytest.fixture
def ranked_history(history):
    slow = history.add_run(build_timeout_failure("test_slow"), pull=1, minutes=90, days_ago=2)
    for pull in (1, 2, 3):
        wide = history.add_run(build_timeout_failure("test_wide", 'Größe 100% "off"'), pull=pull, days_ago=1)
    history.add_run(build_timeout_failure("test_latest"), minutes=1)
    history.add_issue(slow, "@acme/Payments", "@ada")
    history.add_issue(wide)
    return history


def test_flakes_are_ranked_by_cost(ranked_history):
    assert shorten_test_names(ranked_history.fetch_flake_names()) == ["test_slow", "test_wide", "test_latest"]
    assert shorten_test_names(ranked_history.fetch_flake_names(sort="pulls")) == [
        "test_wide",
        "test_slow",
        "test_latest",
    ]
    assert shorten_test_names(ranked_history.fetch_flake_names(sort="last_seen")) == [
        "test_latest",
        "test_wide",
        "test_slow",
    ]
    overview = ranked_history.fetch_json()
    wide = overview["costliest"][1]
    assert (wide["failures"], wide["recovered"], wide["pulls"], wide["seconds"]) == (3, 3, 3, 1800)
    assert wide["daily"] == [0] * 28 + [3, 0]
    assert (overview["flakes"], overview["seconds_lost"]) == (3, 121 * 60)
    assert ranked_history.fetch_json(f"/flakes/{wide['id']}")["flake"] == wide


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"q": " SLOW shop.py "}, ["test_slow"]),
        ({"q": 'GRÖßE "off"'}, ["test_wide"]),
        ({"q": "%"}, ["test_wide"]),
        ({"q": "message"}, []),
        ({"q": "\0"}, []),
        ({"owner": "acme/payments"}, ["test_slow"]),
        ({"owner": "@ad"}, []),
        ({"owner": "nobody"}, ["test_wide", "test_latest"]),
        ({"owner": "@ada", "q": "wide"}, []),
    ],
)
def test_search_and_owner_filter(ranked_history, query, expected):
    assert shorten_test_names(ranked_history.fetch_flake_names(**query)) == expected


def test_list_contains_only_flakes(history):
    history.add_run(build_timeout_failure("test_really_broken"), pull=1, rerun=False)
    history.add_run(build_timeout_failure("test_long_ago"), days_ago=31)
    history.update_failure_group(history.add_run(build_timeout_failure("test_withdrawn")), withdrawn_at=clock.now())
    history.update_failure_group(
        history.add_run(build_timeout_failure("test_fixed"), minutes=500), fixed_at=clock.now()
    )
    history.update_failure_group(
        history.add_run(build_timeout_failure("test_declared"), rerun=False), declared_by="owner"
    )
    history.add_run(replace(build_timeout_failure("test_retried_in_job"), passed_on_retry=True), rerun=False)
    history.add_issue(history.add_run(build_timeout_failure("test_open_issue"), days_ago=40))
    history.add_issue(history.add_run(build_timeout_failure("test_closed_issue"), days_ago=40), state="closed")
    for sort in ("seconds", "last_seen"):
        assert shorten_test_names(history.fetch_flake_names(sort=sort))[2:] == ["test_open_issue", "test_fixed"]
    assert shorten_test_names(history.fetch_flake_names())[:2] == ["test_declared", "test_retried_in_job"]


def test_job_duration_is_divided_among_failures(history):
    history.add_run(build_timeout_failure("test_one"), build_timeout_failure("test_two"), minutes=10)
    assert [flake["seconds"] for flake in history.fetch_json()["costliest"]] == [300, 300]


def test_trend_requires_significant_change(history):
    for days_ago in range(0, 28, 4):
        history.add_run(build_timeout_failure("test_steady"), days_ago=days_ago)
    for _ in range(8):
        history.add_run(build_timeout_failure("test_rising"))
        history.add_run(build_timeout_failure("test_falling"), days_ago=20)
    assert [flake["trend"] for flake in history.fetch_json()["costliest"]] == ["rising", "falling", "steady"]


def test_failed_run_is_unrelated_only_if_all_failures_are(history):
    def add_classified_run(verdict, *others, **options):
        group_id = history.add_run(
            build_timeout_failure(f"test_{len(group_ids)}"), *others, pull=len(group_ids) + 1, rerun=False, **options
        )
        group_ids.append(group_id)
        with history.session_factory.begin() as session:
            session.execute(update(Occurrence).filter_by(failure_group_id=group_id).values(verdict=verdict))

    group_ids = []
    for verdict in ("flaky", "infrastructure", "broken-on-base", "new", None):
        add_classified_run(verdict)
    add_classified_run("flaky", build_timeout_failure("test_real"))
    add_classified_run("flaky", complete=False)
    history.add_run(build_timeout_failure("test_passed_later"), pull=1)
    history.add_run(build_timeout_failure("test_on_main"))
    failed_runs = history.fetch_json()["red_runs"]
    assert (failed_runs["total"], failed_runs["excused"], failed_runs["pulls"]) == (
        8,
        4,
        5,
    )  # Two more had a flake beside another failure.
    today = {"day": str(clock.now().date()), "total": 8, "not_excused": 4}
    assert failed_runs["days"][-1] == today | {"flaky": 2, "infrastructure": 1, "broken_on_base": 1}

    history.merge_row(Backfill(repository_id=history.id, started_at=clock.now() + timedelta(minutes=1)))
    assert history.fetch_json()["red_runs"]["total"] == 0


def test_overview_shows_how_many_automatic_retries_passed(history):
    for pull, requested_by in enumerate((None, None, None, "owner"), 1):
        history.add_run(build_timeout_failure("test_pay"), pull=pull)
        with history.session_factory.begin() as session:
            run = session.scalar(select(Run).filter_by(repository_id=history.id, pull_number=pull))
            session.add(Retry(run=run, attempt=1, requested_by=requested_by, requested_at=clock.now(), state="sent"))
            if pull == 1:
                run.jobs[-1].conclusion, run.jobs[-1].failure_count = "failure", 1
    overview = html.fromstring(history.site.fetch_page(history.path).text)
    assert overview.xpath("//dt[.='Automatic retries that passed']/../dd/text()") == ["2 of 3"]


def test_quarantines_are_ordered_by_end(ranked_history):
    for flake, days in zip(ranked_history.fetch_json()["costliest"], (9, 2, -1), strict=True):
        period = {"started_at": clock.now(), "ends_at": clock.now() + timedelta(days=days)}
        ranked_history.merge_row(
            Quarantine(
                repository_id=ranked_history.id, failure_group_id=flake["id"], created_by="ada", reason="", **period
            )
        )
    assert shorten_test_names(quarantine["name"] for quarantine in ranked_history.fetch_json()["expiring"]) == [
        "test_wide",
        "test_slow",
    ]
    assert shorten_test_names(ranked_history.fetch_flake_names(quarantined=1)) == ["test_slow", "test_wide"]
    overview = ranked_history.site.fetch_page(ranked_history.path)
    assert "Ends in 2 days" in extract_page_text(overview)
    [all_path] = html.fromstring(overview.text).xpath("//a[.='All 2']/@href")
    flakes = ranked_history.site.fetch_page(f"/api/repos{all_path}").json()["flakes"]["items"]
    assert shorten_test_names(flake["name"] for flake in flakes) == ["test_wide", "test_slow"]


def test_new_repository_shows_import_progress(site):
    history = site.create_repository(is_imported=False)
    assert "0 runs read, 0 of 30 days" in extract_page_text(site.fetch_page(history.path))
    history.merge_row(
        Backfill(
            repository_id=history.id, started_at=clock.now(), cursor_at=clock.now() - timedelta(12.5), run_count=1500
        )
    )
    assert "1,500 runs read, 12 of 30 days" in extract_page_text(site.fetch_page(history.path))
    assert "Learning" not in extract_page_text(site.fetch_page(site.create_repository().path))


def test_private_output_is_neither_shown_nor_searched_in_public_repository(site, history):
    group_id = history.add_run(
        replace(build_timeout_failure("test_pay", "hunter is down"), private=True), pull=1, rerun=False
    )
    history.add_issue(group_id)
    pages = ("", "/flakes", f"/flakes/{group_id}", "/activity?pull=1")
    paths = [prefix + history.path + page for prefix in ("", "/api/repos") for page in pages]
    for response in map(site.fetch_page, paths):
        assert "test_pay" in response.text and "hunter" not in response.text and "is_paid" not in response.text
    assert history.fetch_flake_names(q="hunter") == []
    history.merge_row(Repository(id=history.id, settings={"quote-private-output": True}))
    assert all("hunter" in site.fetch_page(path).text for path in paths)


def test_json_is_paginated(ranked_history):
    headers = {"Authorization": f"Bearer {ranked_history.site.github.create_personal_token('owner')}"}
    path, pages = f"/api/repos{ranked_history.path}/flakes?per_page=2&q=shop", []
    while path:
        response = requests.get(ranked_history.site.url + path, headers=headers)
        pages.append([flake["name"] for flake in response.json()["flakes"]["items"]])
        path = response.links.get("next", {}).get("url")
    assert pages == [ranked_history.fetch_flake_names()[:2], ranked_history.fetch_flake_names()[2:]]
    assert ranked_history.fetch_flake_names(page=9) == []


@pytest.mark.parametrize(
    "path",
    [
        "/flakes?page=0",
        "/flakes?per_page=101",
        "/flakes?page=x",
        "/flakes?sort=name",
        f"/flakes?q={'x' * 1001}",
        "/activity?pull=x",
        "/activity?commit=12",
    ],
)
def test_invalid_query_gets_400_with_cause(site, history, path):
    response = site.fetch_page(f"/api/repos{history.path}{path}")
    assert response.status_code == 400
    assert any(text in response.json()["error"] for text in ("must", "Give a pull request's number"))


def test_flakes_command_matches_json_api(ranked_history):
    def run_flakes_command(*arguments):
        return CliRunner().invoke(app, ["flakes", *arguments], env=ranked_history.site.variables | {"COLUMNS": "120"})

    name = ranked_history.repo.full_name
    assert (
        list(map(json.loads, run_flakes_command(name, "--json").stdout.splitlines()))
        == ranked_history.fetch_json("/flakes")["flakes"]["items"]
    )
    table = run_flakes_command(name, "--owner", "@ada").stdout
    assert all(part in table for part in ("test_slow", "1.5 h", "@acme/Payments")) and "test_wide" not in table
    assert "no such flake" in run_flakes_command(name, "--search", "absent").stdout
    assert "not installed on acme/absent" in run_flakes_command("acme/absent").stderr


@given(st.floats(0, 1e9), st.sampled_from([1, 0.001]))
def test_axis_covers_maximum_in_at_most_four_steps(maximum, unit):
    axis = compute_axis_ticks(maximum, unit)
    assert axis[0] == 0 and axis[-1] >= maximum and 2 <= len(axis) <= 5


def test_pull_request_count_includes_imported_history(ranked_history):
    ranked_history.merge_row(Backfill(repository_id=ranked_history.id, started_at=clock.now()))
    overview = ranked_history.fetch_json()
    assert overview["red_runs"]["total"] == 0
    assert overview["red_runs"]["pulls"] == max(flake["pulls"] for flake in overview["costliest"]) == 3


def test_page_past_the_end_redirects_to_last_page(ranked_history):
    text = extract_page_text(ranked_history.site.fetch_page(f"{ranked_history.path}/flakes", page=9, per_page=2))
    assert "Page 2 of 2" in text and "test_latest" in text
    assert "Page" not in extract_page_text(ranked_history.site.fetch_page(f"{ranked_history.path}/flakes", page=9))


def test_withdrawn_flake_has_consistent_statistics_and_returns_with_new_evidence(history):
    for _ in range(2):
        group_id = history.add_run(build_timeout_failure("test_pay"), pull=1, days_ago=1)
    history.update_failure_group(group_id, withdrawn_at=clock.now() - timedelta(hours=1))
    detail, text = (
        history.fetch_json(f"/flakes/{group_id}"),
        extract_page_text(history.site.fetch_page(f"{history.path}/flakes/{group_id}")),
    )
    assert (detail["status"], detail["flake"]["failures"], detail["rate"]["failures"]) == ("withdrawn", 2, 2)
    assert "Withdrawn as a flake" in text and "not seen" not in text
    history.add_run(build_timeout_failure("test_pay"), pull=2)
    detail = history.fetch_json(f"/flakes/{group_id}")
    assert (detail["status"], detail["flake"]["failures"], detail["rate"]["failures"]) == ("flake", 3, 3)
    assert history.fetch_json()["costliest"] == [detail["flake"]]


def test_real_failure_is_not_presented_as_flake(history):
    path = f"/flakes/{history.add_run(build_timeout_failure('test_pay'), pull=1, rerun=False)}"
    text = extract_page_text(history.site.fetch_page(history.path + path))
    assert history.fetch_json(path)["status"] == "unconfirmed"
    assert "Not a known flake" in text
    assert not any(word in text for word in ("Steady", "Rising", "Likely cause", "until it fails"))


def test_demo_pull_request_with_failed_head_has_verdict(demo_history):
    failed_heads = select(PullRequest.number).join(Run, Run.commit == PullRequest.head_commit)
    with demo_history.session_factory() as session:
        number = session.scalar(failed_heads.where(Run.conclusion == "failure", Run.repository_id == demo_history.id))
    body = demo_history.fetch_json("/activity", pull=number)
    assert body["failures"] and body["verdict"]
    assert (body["action"], body["next_step"]) == ("none", None)  # It is merged.
