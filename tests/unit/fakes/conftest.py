import pytest
import requests
from github import Auth, Github

from bot.fakes.github.server import FakeGitHub
from tests.support.app_auth import create_app_auth


@pytest.fixture(scope="module")
def fake_github():
    with FakeGitHub() as github:
        yield github


@pytest.fixture
def repository(fake_github):
    return fake_github.create_repository(f"acme/shop-{len(fake_github.repositories)}", files={"src/a.py": "one"})


@pytest.fixture
def app_auth(fake_github):
    return create_app_auth(fake_github.app_id)


@pytest.fixture
def client(fake_github, repository):
    token, _ = fake_github.credentials.create_installation_token(repository.installation)
    no_throttling = {"seconds_between_requests": None, "seconds_between_writes": None}
    with Github(base_url=fake_github.url, auth=Auth.Token(token), retry=None, **no_throttling) as client:
        yield client


@pytest.fixture
def remote_repository(client, repository):
    """The repository as a PyGithub object."""
    return client.get_repo(repository.full_name)


@pytest.fixture
def http_session(client):
    with requests.Session() as session:
        session.headers["Authorization"] = f"token {client.requester.auth.token}"
        yield session
