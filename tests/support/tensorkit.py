"""A numerical project with two flakes that users have filed. Its logs are real output of nose and pytest."""

from sqlalchemy import select

from bot.db.models.failures import Occurrence
from bot.db.models.runs import Job
from bot.fakes.jenkins.builds import Stage
from tests.support.paths import FIXTURES

FIXTURE_DIRECTORY = FIXTURES / "tensorkit"
POOLING_TEST, SOFTMAX_TEST = "test_pooling.test_average_pool", "tests/python/test_activation.py::test_softmax"
NOSE_FLAKE_LOG, NOSE_REGRESSION_LOG, PYTEST_FLAKE_LOG, PYTEST_PASSING_LOG = (
    (FIXTURE_DIRECTORY / f"{name}.log").read_text() for name in ("nose", "nose-bug", "pytest", "pytest-green")
)

GPU_FLAKY_STAGE = Stage("gpu", NOSE_FLAKE_LOG, "FAILURE")
GPU_REGRESSION_STAGE = Stage("gpu", NOSE_REGRESSION_LOG, "FAILURE")
CPU_FLAKY_STAGE = Stage("cpu", PYTEST_FLAKE_LOG, "FAILURE")
GPU_PASSING_STAGE, CPU_PASSING_STAGE = Stage("gpu"), Stage("cpu", PYTEST_PASSING_LOG)


def create_repository_with_issues(bot, repository_factory, settings="", **options):
    """Create a repository whose issues #1 and #2 predate the installation."""
    repository = repository_factory(settings, install=False, **options)
    repository.open_issue(f"Flaky test: {POOLING_TEST}", (FIXTURE_DIRECTORY / "pooling-issue.md").read_text())
    repository.open_issue(
        "[FLAKY] test_softmax fails now and then", (FIXTURE_DIRECTORY / "softmax-issue.md").read_text()
    )
    repository.install_app()
    bot.wait_until_idle()
    return repository


def build_jenkins_test_case(name, status, error):
    """Return a test case in the format of Jenkins's test report."""
    trace = f"{error}\n\tat com.acme.OrderTest.{name}(OrderTest.java:31)\n"
    details = {"errorDetails": error.partition(": ")[2], "errorStackTrace": trace}
    return {"className": "com.acme.OrderTest", "name": name, "status": status, **details}


def list_recorded_failures(bot):
    """Return the job name, attempt and `recovered` flag of each stored occurrence."""
    bot.wait_until_idle()
    failures = select(Job.name, Job.attempt, Occurrence.recovered).join(Occurrence).order_by(Job.attempt, Job.name)
    return [tuple(row) for row in bot.run_query(lambda session: session.execute(failures).all())]
