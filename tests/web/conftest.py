"""The web app over HTTP, a fake GitHub for signing in, and repositories whose history is written to the database."""

import itertools
from datetime import timedelta

import pytest
import requests

from bot import clock
from bot.db.models.failures import FailureGroup
from bot.db.models.issues import Issue, IssueImport
from bot.db.models.pull_requests import PullRequest
from bot.db.models.repositories import Backfill, Repository
from bot.db.models.runs import Run
from bot.demo.generated_history import DEMO_REPOSITORY_NAME, generate_history
from bot.domain.ci import JobInfo
from bot.domain.failure import ParseResult
from bot.fakes.github.server import FakeGitHub
from bot.fakes.loopback import LoopbackServer
from bot.fakes.service_process import prepare_service_environment
from bot.history.recording import create_job, record_job_result
from bot.services.runtime import Runtime
from bot.web.app import create_app
from config.environment.settings import Settings

_numbers = itertools.count(1)


class DashboardServer:
    def __init__(self, github, home, database_url, **changes):
        self.github, self.server = github, LoopbackServer(lambda *request: self.app(*request))
        self.url = self.server.url
        variables = prepare_service_environment(github, home) | {"DATABASE_URL": database_url, "PUBLIC_URL": self.url}
        self.variables, github.webhook_url = variables | changes, None
        self.runtime = Runtime(Settings.model_validate(self.variables))
        self.app = create_app(self.runtime, lambda: None, "")

    def stop_server(self):
        self.server.stop_server()
        self.runtime.engine.dispose()

    def sign_in(self, login, next_path="/"):
        browser = requests.Session()
        authorization = browser.get(f"{self.url}/login", params={"next": next_path}, allow_redirects=False)
        callback = browser.get(authorization.headers["Location"], params={"login": login}, allow_redirects=False)
        browser.redirect_path = browser.get(callback.headers["Location"], allow_redirects=False).headers["Location"]
        return browser

    def fetch_page(self, path, login="owner", **query):
        headers = {"Authorization": f"Bearer {self.github.create_personal_token(login)}"}
        return requests.get(self.url + path, query, headers=headers)

    def create_repository(self, name=None, *, private=False, is_imported=True):
        return DashboardHistoryBuilder(self, name or f"acme/shop-{next(_numbers)}", private, is_imported)


class DashboardHistoryBuilder:
    def __init__(self, site, name, private, is_imported):
        self.site, self.path, self.session_factory = site, f"/{name}", site.runtime.session_factory
        self.repo = site.github.create_repository(name, private=private, writers=["owner", "maintainer"])
        self.id, long_ago = self.repo.id, clock.now() - timedelta(days=60)
        fields = {"full_name": name, "default_branch": "main", "url": self.repo.html_url}
        self.merge_row(Repository(id=self.id, installation_id=self.repo.installation.id, private=private, **fields))
        if is_imported:
            self.merge_row(
                Backfill(repository_id=self.id, started_at=long_ago, cursor_at=long_ago, finished_at=long_ago)
            )
            self.merge_row(IssueImport(repository_id=self.id, state="all", since=long_ago, page=1, ended_at=long_ago))

    def merge_row(self, row):
        with self.session_factory.begin() as session:
            session.merge(row)

    def fetch_json(self, path="", **query):
        response = self.site.fetch_page(f"/api/repos{self.path}{path}", **query)
        assert response.status_code == 200, response.text
        return response.json()

    def fetch_flake_names(self, **query):
        return [flake["name"] for flake in self.fetch_json("/flakes", **query)["flakes"]["items"]]

    def add_run(self, *failures, pull=None, rerun=True, minutes=10, days_ago=0, job="test", url="", complete=True):
        """Record a run that fails with `failures` and passes on a re-run. Return the first failure's group id."""
        number, finished_at = next(_numbers), clock.now() - timedelta(days=days_ago)
        run = Run(repository_id=self.id, provider="actions", external_id=str(number), workflow=job, url=url, fork=False)
        run.event, run.trigger, run.branch, run.on_base = "push", "pull" if pull else "push", "main", not pull
        run.commit = run.tested_revision = f"a{number:06x}".ljust(40, "0")
        run.pull_number, run.author, run.attempt, run.created_at = pull, f"dev{number}", 1, finished_at
        with self.session_factory.begin() as session:
            session.add(run)
            session.flush()
            jobs = []
            for attempt, attempt_failures in enumerate([failures, ()] if failures and rerun else [failures], 1):
                run.conclusion = (
                    "failure" if any(not failure.passed_on_retry for failure in attempt_failures) else "success"
                )
                jobs.append(
                    create_job(run, JobInfo(str(attempt), job, attempt, run.conclusion, url, finished_at, minutes * 60))
                )
                record_job_result(session, jobs[-1], ParseResult(attempt_failures, complete))
            return jobs[0].occurrences[0].failure_group_id if failures else None

    def add_pull_request(self, number, branch="change", **fields):
        commits = {"head_commit": f"{number:040x}", "base_commit": "b" * 40, "base_branch": "main"}
        defaults = {"author": "dev", "open": True, "head_branch": branch, "updated_at": clock.now()} | commits
        self.merge_row(PullRequest(repository_id=self.id, number=number, **defaults | fields))

    def add_issue(self, group_id, *owners, **fields):
        with self.session_factory.begin() as session:
            issue = Issue(repository_id=self.id, number=next(_numbers), marker="", owners=list(owners), **fields)
            session.get_one(FailureGroup, group_id).issue = issue

    def update_failure_group(self, group_id, **fields):
        self.merge_row(FailureGroup(id=group_id, **fields))


@pytest.fixture(scope="session")
def site(migrated_database_factory, tmp_path_factory):
    with FakeGitHub() as github:
        site = DashboardServer(github, tmp_path_factory.mktemp("home"), migrated_database_factory())
        yield site
        site.stop_server()


@pytest.fixture
def web_process_factory(site, tmp_path):
    """Start another web process of the same service, with some variables changed."""
    started = []

    def start_server(**changes):
        started.append(DashboardServer(site.github, tmp_path, site.variables["DATABASE_URL"], **changes))
        return started[-1]

    yield start_server
    for other in started:
        other.stop_server()


@pytest.fixture
def history(site):
    return site.create_repository()


@pytest.fixture(scope="session")
def demo_history(site):
    history = site.create_repository(DEMO_REPOSITORY_NAME)
    with history.session_factory.begin() as session:
        generate_history(session, history.id, clock.now(), pull_requests_per_day=5)
    return history
