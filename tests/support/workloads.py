"""Large CI workloads, shared by the benchmarks and the tests of request counts.

A `service` is a `BotDriver` or a `Deployment`.
"""

from sqlalchemy import update

from bot import clock
from bot.db.models.repositories import Repository
from tests.support.samples import build_pytest_log, create_known_flake

JUNIT_REPORT = """<testsuite tests="1" failures="1"><testcase classname="tests.test_cart" name="test_total">
<failure message="AssertionError: assert 90 == 100">AssertionError: assert 90 == 100</failure></testcase></testsuite>"""


def build_job_names(job_count):
    return [f"test ({index})" for index in range(job_count)]


def build_mass_failure_log(failure_count):
    failures = [
        (f"tests/test_cart.py::test_case_{index}", "rate = TAX[country]", "KeyError: 'NO'")
        for index in range(failure_count)
    ]
    return build_pytest_log(*failures)


def upload_reports(run, log):
    """Upload a report of `ASSERTION_FAILURE` for each job of `run`. Return `log` with its upload step, by job."""
    logs = {}
    for index, job_name in enumerate(run.jobs):
        run.upload_artifact(f"test-results-{index}", {"junit.xml": JUNIT_REPORT})
        logs[job_name] = f"{log}Artifact test-results-{index} has been successfully uploaded!\n"
    return logs


def finish_jobs_in_turn(service, run, failed_logs=frozendict()):
    """Finish `run`, letting the service process each job's events before the next job ends, as it does in real CI."""
    for job_name in run.running_job_names:
        service.wait_until_idle()
        run.finish_job(job_name, "failure" if job_name in failed_logs else "success", log=failed_logs.get(job_name, ""))
    service.wait_until_idle()
    run.finish_attempt()
    service.wait_until_idle()


def quarantine_flake_and_use_gate(service, repository):
    """Quarantine `TIMEOUT_FAILURE`, and mark the repository as one whose jobs run `flakebot gate`."""
    create_known_flake(repository)
    service.wait_until_idle()
    repository.issues[0].add_comment("owner", "/quarantine")
    service.wait_until_idle()

    def mark_gate_seen(session):
        session.execute(update(Repository).filter_by(id=repository.id).values(gate_seen_at=clock.now()))
        session.commit()

    service.run_query(mark_gate_seen)
