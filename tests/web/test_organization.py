"""The organization page, and the settings that a repository inherits."""

import pytest

from bot.db.models.repositories import Repository
from tests.support.dashboard import build_timeout_failure, extract_page_text, shorten_test_names


@pytest.fixture(scope="module")
def organization(site):
    shop, vault = site.create_repository("globex/shop"), site.create_repository("globex/vault", private=True)
    cart_id = shop.add_run(build_timeout_failure("test_cart"), pull=1, minutes=20)
    shop.update_failure_group(cart_id, owners=["@globex/web"])
    shop.add_run(build_timeout_failure("test_tax"), pull=1, minutes=5, days_ago=1)
    vault.add_issue(vault.add_run(build_timeout_failure("test_key"), pull=1, minutes=10), "@globex/web", "@globex/keys")
    site.create_repository("globex-labs/shop").add_run(build_timeout_failure("test_other"), minutes=99)


def list_ranking(body):
    names = shorten_test_names(flake["name"] for flake in body["flakes"]["items"])
    return list(zip((flake["repository"] for flake in body["flakes"]["items"]), names, strict=True))


def test_flakes_are_ranked_across_repositories_with_totals(site, organization):
    body = site.fetch_page("/api/orgs/GLOBEX").json()
    assert list_ranking(body) == [
        ("globex/shop", "test_cart"),
        ("globex/vault", "test_key"),
        ("globex/shop", "test_tax"),
    ]
    assert (body["seconds_lost"], body["pulls"], list(body["days"].values())[-3:]) == (35 * 60, 2, [0, 1, 2])
    assert body["repositories"] == [
        {"name": "globex/shop", "flakes": 2, "seconds": 25 * 60},
        {"name": "globex/vault", "flakes": 1, "seconds": 10 * 60},
    ]
    assert [(team["name"], team["seconds"]) for team in body["teams"]] == [
        ("@globex/web", 30 * 60),
        ("@globex/keys", 10 * 60),
        ("nobody", 5 * 60),
    ]
    assert list_ranking(site.fetch_page("/api/orgs/globex", per_page=1, page=2).json()) == [
        ("globex/vault", "test_key")
    ]
    assert all(
        name in extract_page_text(site.fetch_page("/orgs/globex")) for name in ("test_cart", "test_key", "35 min")
    )


def test_team_filter_applies_to_ranking_and_totals(site, organization):
    body = site.fetch_page("/api/orgs/globex", owner="globex/keys").json()
    assert (list_ranking(body), body["seconds_lost"], body["pulls"]) == ([("globex/vault", "test_key")], 600, 1)
    assert body["owners"] == ["@globex/keys", "@globex/web"]
    assert "No flake matches" in extract_page_text(site.fetch_page("/orgs/globex", owner="@globex/absent"))


def test_spellings_of_one_team_share_a_total(site):
    for name, owner in (("hooli/shop", "@hooli/Web"), ("hooli/cart", "@hooli/web")):
        history = site.create_repository(name)
        history.update_failure_group(history.add_run(build_timeout_failure("test_pay")), owners=[owner])
    body = site.fetch_page("/api/orgs/hooli").json()
    assert [(team["name"], team["flakes"]) for team in body["teams"]] == [(*body["owners"], 2)]


def test_unreadable_repository_is_in_no_statistic(site, organization):
    for response in (site.fetch_page("/orgs/globex", "stranger"), site.fetch_page("/api/orgs/globex", "stranger")):
        assert "test_cart" in response.text
        assert not any(text in response.text for text in ("vault", "test_key", "globex/keys"))
    assert site.fetch_page("/api/orgs/globex", "stranger").json()["seconds_lost"] == 25 * 60
    site.create_repository("initech/vault", private=True)
    hidden, missing = (site.fetch_page(f"/orgs/{name}", "stranger") for name in ("initech", "absent"))
    assert (hidden.status_code, hidden.text) == (404, missing.text)


def test_token_without_code_access_gets_only_public_repositories(site, organization):
    site.github.error_injector.inject_error("GET /repos/globex/vault/commits", status=403)
    assert [total["name"] for total in site.fetch_page("/api/orgs/globex").json()["repositories"]] == ["globex/shop"]


def test_writers_see_settings_with_their_sources(site):
    history = site.create_repository("umbrella/shop")
    inherited = {"dry-run": True, "quarantine": {"days": 3}}
    owner_fields = {"owner_settings": inherited, "owner_settings_source": "umbrella/.github"}
    history.merge_row(Repository(id=history.id, settings={"quarantine": {"days": 5}}, **owner_fields))
    settings = {
        row["key"]: (row["value"], row["source"]) for row in history.fetch_json("/settings")["effective_settings"]
    }
    assert (settings["dry-run"], settings["quarantine.days"]) == ((True, "organization"), (5, "repository"))
    assert settings["quote-private-output"] == (False, "default")
    text = extract_page_text(site.fetch_page(f"{history.path}/settings"))
    assert "cannot see umbrella/.github" in text and "still apply" in text
    site.create_repository("umbrella/.github", private=True)
    history.merge_row(Repository(id=history.id, invalid_owner_settings_file=b"unknown-key: 1"))
    text = extract_page_text(site.fetch_page(f"{history.path}/settings"))
    assert "unknown-key" in text and "cannot see" not in text
    responses = [site.fetch_page(history.path + path, "stranger") for path in ("/settings", "")]
    assert [(response.status_code, "unknown-key" in response.text) for response in responses] == [
        (403, False),
        (200, False),
    ]
