import itertools

import pytest

from bot.db.models.repositories import Repository
from bot.services.doctor.checks import check_settings_files, list_notes
from config.repository.settings import SETTINGS_PATH
from tests.support.samples import REPOSITORY_FILES, create_known_flake, list_write_requests

_owner_numbers = itertools.count(1)


@pytest.fixture
def create_organization(github, bot):
    def create_organization(owner_settings, *, install_owner_repository=True, private=True):
        """Return an owner's `.github` repository and a repository without a settings file of its own."""
        owner = f"org-{next(_owner_numbers)}"
        shared = github.create_repository(
            f"{owner}/.github", files={SETTINGS_PATH: owner_settings}, private=private, install=install_owner_repository
        )
        installation = shared.installation if install_owner_repository else True
        repository = github.create_repository(f"{owner}/shop", files=REPOSITORY_FILES, install=installation)
        bot.wait_until_idle()
        return shared, repository

    return create_organization


def get_effective_settings(bot, repository):
    bot.wait_until_idle()
    return bot.run_query(lambda session: session.get_one(Repository, repository.id).effective_settings)


def test_one_file_puts_every_repository_in_a_dry_run_until_a_push_changes_it(bot, create_organization):
    shared, repository = create_organization("dry-run: true")
    create_known_flake(repository)
    bot.wait_until_idle()
    assert list_write_requests(repository) == []
    assert list_notes(bot.runtime) == []

    shared.push_commit({SETTINGS_PATH: "issues: {labels: [ci]}"})
    bot.wait_until_idle()
    create_known_flake(repository)
    bot.wait_until_idle()
    assert [list(issue.labels) for issue in repository.issues] == [["ci"]]


def test_repository_file_overrides_and_deleting_the_shared_file_ends_inheritance(bot, create_organization):
    shared, repository = create_organization("comments: never\nquote-private-output: true\nretry: {automatic: no}")
    repository.push_commit({SETTINGS_PATH: "retry: {author-limit: 1}"})
    expected = {"comments": "never", "retry": {"automatic": False, "author-limit": 1}}
    assert get_effective_settings(bot, repository) == expected

    shared.push_commit({SETTINGS_PATH: None})
    assert get_effective_settings(bot, repository) == {"retry": {"author-limit": 1}}


def test_invalid_shared_file_gives_a_dry_run_or_its_last_valid_settings(bot, create_organization):
    shared, repository = create_organization("dry-run: true\ncoments: never")
    assert get_effective_settings(bot, repository) == {"dry-run": True}
    [problem] = check_settings_files(bot.runtime)
    assert shared.full_name in problem and "inherit" in problem and "Did you mean `comments`?" in problem

    shared.push_commit({SETTINGS_PATH: "comments: when-excused"})
    assert get_effective_settings(bot, repository) == {"comments": "when-excused"}
    shared.push_commit({SETTINGS_PATH: "comments: nevr"})
    assert get_effective_settings(bot, repository) == {"comments": "when-excused"}
    assert "Did you mean `never`?" in bot.get_sticky_comment(
        shared.open_pull_request(files={SETTINGS_PATH: "comments: nevar"})
    )


def test_doctor_names_a_shared_repository_that_the_app_cannot_see(bot, create_organization):
    shared, repository = create_organization("dry-run: true", install_owner_repository=False)
    assert get_effective_settings(bot, repository) == {}
    [note] = list_notes(bot.runtime)
    assert f"cannot see {shared.full_name}" in note

    shared.install_app(repository.installation)
    assert get_effective_settings(bot, repository) == {"dry-run": True}


def test_settings_stay_when_the_shared_repository_leaves_the_installation(bot, create_organization):
    shared, repository = create_organization("dry-run: true")
    shared.installation.remove_repository(shared)
    bot.wait_until_idle()
    repository.push_commit({SETTINGS_PATH: "comments: never"})
    assert get_effective_settings(bot, repository) == {"dry-run": True, "comments": "never"}


def test_settings_stay_when_github_refuses_the_shared_file(bot, github, create_organization):
    shared, repository = create_organization("dry-run: true")
    github.error_injector.inject_error(f"GET /repos/{shared.full_name}/contents/{SETTINGS_PATH}", status=403)
    repository.push_commit({SETTINGS_PATH: "comments: never"})
    assert get_effective_settings(bot, repository) == {"dry-run": True, "comments": "never"}
    assert not github.error_injector.pending
