"""One service and one fake GitHub for all scenarios. Each test creates its own repository.

Deliveries, tasks and their requests run in the test's thread while it waits for the bot, so their order is
deterministic. `--servers` uses sockets instead. The `workers` fixture uses sockets and adds Celery's concurrent
workers, and `--workers` applies it to every test.
"""

import itertools
from unittest.mock import patch

import pytest
import yaml
from sqlalchemy import delete, select

from bot.db.models.repositories import Repository
from bot.db.models.tasks import Task
from bot.fakes.github.server import FakeGitHub
from bot.fakes.jenkins.server import FakeJenkins
from bot.fakes.loopback import LoopbackServer
from bot.fakes.service_process import prepare_service_environment, wait_until_service_idle
from bot.services.runtime import Runtime
from bot.tasks.queue import is_queue_idle
from bot.web.app import create_app
from config.environment.settings import load_settings
from config.repository.settings import SETTINGS_PATH
from tests.support.github_contract import assert_requests_match_schema
from tests.support.in_process import bypass_sockets, call_wsgi_app
from tests.support.samples import REPOSITORY_FILES
from tests.support.time_travel import control_clock
from workers.dispatcher import run_due_tasks
from workers.processes import Component, run_components

MAX_BACKOFF_SECONDS = 60
WORKER_COMPONENTS = (Component.WORKER, Component.BEAT)

_repository_numbers = itertools.count(1)


@pytest.fixture(scope="package")
def advance_clock():
    """Keep one clock for the package: after a step backwards, the service's schedule would stall."""
    with control_clock() as advance_clock:
        yield advance_clock


@pytest.fixture(scope="package")
def github(advance_clock):
    with FakeGitHub() as github:
        # GitHub's timestamps have whole seconds, so runs that start within one would have no order.
        github.before_run_start = lambda: advance_clock(seconds=1)
        yield github


@pytest.fixture(scope="package")
def jenkins():
    with FakeJenkins() as jenkins:
        yield jenkins


@pytest.fixture(scope="package")
def runtime(request, github, jenkins, migrated_database_factory, tmp_path_factory):
    variables = prepare_service_environment(github, tmp_path_factory.mktemp("home"))
    variables["DATABASE_URL"] = migrated_database_factory()
    variables |= {"JENKINS_URL": jenkins.url, "JENKINS_USER": jenkins.user, "JENKINS_TOKEN": jenkins.token}
    if request.config.option.servers:
        variables["REDIS_URL"] = request.getfixturevalue("redis_server").url
    with patch.dict("os.environ", variables, clear=True):
        runtime = Runtime(load_settings())
    yield runtime
    runtime.engine.dispose()


@pytest.fixture(scope="package")
def web_server(runtime):
    app = create_app(runtime, notify_workers=lambda: None, setup_token="")
    server = LoopbackServer(app, port=runtime.settings.port)
    yield server
    server.stop_server()


@pytest.fixture
def transport(request, github, jenkins, web_server):
    """Connect the bot and the fakes in process, unless the test has to use sockets."""
    if request.config.option.servers or request.config.option.workers or "workers" in request.fixturenames:
        yield
        return

    def post_delivery(body, headers):
        if github.webhook_url != f"{web_server.url}/webhook":
            return 0  # The test simulates an outage.
        return call_wsgi_app(web_server.app, "POST", github.webhook_url, headers, body)[0]

    with (
        bypass_sockets(github.server, github.storage.server, jenkins.server),
        github.webhooks.send_on_flush(post_delivery),
    ):
        yield


class BotDriver:
    def __init__(self, github, runtime, advance_clock):
        self.github, self.runtime, self.advance_clock = github, runtime, advance_clock

    def wait_until_idle(self):
        """Run the due tasks, then assert that no task has an error."""
        self.run_due_tasks()
        assert self.list_task_errors() == []

    def wait_until_retries_succeed(self):
        """Run the due tasks, advancing the clock through the backoff of those that fail."""
        for _ in range(MAX_BACKOFF_SECONDS):
            self.run_due_tasks()
            if not self.list_task_errors():
                return
            self.advance_clock(seconds=1)
        assert self.list_task_errors() == []

    def run_due_tasks(self):
        """Run tasks until none is due or leased, including those of the events that the bot's own writes cause."""

        def drain_queue():
            run_due_tasks(self.runtime, should_stop=lambda: False)
            return self.run_query(is_queue_idle)

        wait_until_service_idle(self.github, drain_queue)

    def list_task_errors(self):
        return self.run_query(
            lambda session: session.execute(select(Task.task_type, Task.error).where(Task.error.is_not(None))).all()
        )

    def run_query(self, query):
        with self.runtime.session_factory() as session:
            return query(session)

    def list_requests(self, repository):
        """Return the requests for `repository`, without the run listings that its onboarding repeats on a timer."""
        self.wait_until_idle()
        return [request for request in repository.requests if "created" not in request.query]

    def list_comments(self, thread):
        self.wait_until_idle()
        return [comment.body for comment in thread.comments if comment.author == self.github.bot_login]

    def get_sticky_comment(self, thread):
        """Return the body of the bot's only report comment on `thread`."""
        [body] = [body for body in self.list_comments(thread) if body.startswith("<!-- flakebot:report -->")]
        return body

    def send_command(self, thread, author, text):
        """Comment `text` as `author`, and return the bot's reactions and replies, one per line."""
        self.wait_until_idle()
        command = thread.add_comment(author, text)
        self.wait_until_idle()
        later_comments = thread.comments[thread.comments.index(command) + 1 :]
        replies = [comment.body for comment in later_comments if comment.body.startswith("<!-- flakebot:reply")]
        return "\n".join([*command.reactions, *replies])


@pytest.fixture
def bot(github, jenkins, runtime, transport, advance_clock):
    bot = BotDriver(github, runtime, advance_clock)
    github.requests.clear()
    yield bot
    github.error_injector.clear_errors()
    jenkins.reset_state()
    try:
        bot.wait_until_idle()
        assert_requests_match_schema(github.requests)
    finally:
        github.installations.clear()  # A later test's global maintenance would process them, and the deliveries.
        github.webhooks.deliveries.clear()
        with runtime.session_factory.begin() as session:
            session.execute(delete(Task))
            session.execute(delete(Repository))


@pytest.fixture
def workers(bot, runtime):
    """Run Celery's workers during the test."""
    with patch("workers.processes.POLL_INTERVAL_SECONDS", 0.02), run_components(runtime, WORKER_COMPONENTS):
        bot.wait_until_idle()
        with runtime.session_factory.begin() as session:
            session.execute(delete(Task))  # A scenario that needs periodic tasks enqueues them.
        bot.github.requests.clear()
        yield


@pytest.fixture(autouse=True)
def apply_workers_option(request):
    if request.config.option.workers:
        request.getfixturevalue("workers")


@pytest.fixture
def repository_factory(github, bot):
    def create_repository(settings="", files=None, *, retrying=False, **options):
        """Create a repository. Automatic retries are off unless `retrying`: they would race with a test's re-runs."""
        settings_document = yaml.safe_load(settings) or {}
        settings_document["retry"] = {"automatic": retrying} | settings_document.get("retry", {})
        files = REPOSITORY_FILES | {SETTINGS_PATH: yaml.safe_dump(settings_document)} | (files or {})
        name = f"acme/shop-{next(_repository_numbers)}"
        return github.create_repository(name, files=files, writers=["owner", "maintainer"], **options)

    return create_repository


@pytest.fixture
def repository(repository_factory):
    return repository_factory()
