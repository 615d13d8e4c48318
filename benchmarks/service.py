"""The running service against a realistic GitHub: `python benchmarks/service.py [--database NAME] [MEASUREMENT]...`.

Each repository is set up with instant responses, and measured with GitHub's latency, download speed and rate limits.
"""

import argparse
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from deployments import TITLE_BY_DATABASE, create_repository, measure_seconds_to_comment, run_measurements

from bot.fakes.github.rate_limits import MAX_CREATIONS_PER_HOUR
from bot.fakes.github.repository import Repository
from bot.fakes.github.state import INSTANT_PROFILE, REALISTIC_PROFILE
from bot.fakes.service_process import wait_until
from tests.support.deployment import Deployment
from tests.support.samples import ASSERTION_FAILURE, build_pytest_log
from tests.support.workloads import (
    build_job_names,
    build_mass_failure_log,
    finish_jobs_in_turn,
    quarantine_flake_and_use_gate,
    upload_reports,
)
from workers.processes import WORKER_THREAD_COUNT

FAILED_LOG = build_pytest_log(ASSERTION_FAILURE)
PASSING_OUTPUT = "".join(f"tests/test_area_{index // 40}.py::test_{index} PASSED [ 50%]\n" for index in range(63_000))
SAMPLE_COUNT = 5
WORKING_HOURS = 8


def measure_latency(deployment: Deployment) -> Iterator[str]:
    repository = create_repository(deployment)
    seconds = _measure_idle_latency(deployment, repository, PASSING_OUTPUT + FAILED_LOG)
    megabytes = len(next(reversed(repository.jobs.values())).log) / 1e6
    yield f"a failed job's webhook to its comment, {megabytes:.1f} MB log: {seconds:.2f} s"


def measure_matrix(deployment: Deployment) -> Iterator[str]:
    """Fail a 256-job matrix and then a one-job pull request of the same repository, with no pause between them."""
    repository, job_names = create_repository(deployment), build_job_names(256)
    idle_seconds = _measure_idle_latency(deployment, repository, FAILED_LOG)
    for has_artifacts in (False, True):
        small, large = repository.open_pull_request(), repository.open_pull_request()
        small_run, large_run = small.start_run(), large.start_run(job_names)
        logs = upload_reports(large_run, FAILED_LOG) if has_artifacts else dict.fromkeys(job_names, FAILED_LOG)
        with _use_realistic_github(deployment, repository):
            start = time.perf_counter()
            large_run.finish_attempt(failed=logs)
            deployment.github.flush_webhooks()
            seconds = measure_seconds_to_comment(small, small_run, {"test": FAILED_LOG})
            deployment.wait_until_idle()
        assert large.comments
        name = f"256 failed jobs {'with' if has_artifacts else 'without'} artifacts"
        yield f"a one-job pull request behind {name}: {seconds:.2f} s, {seconds / idle_seconds:.1f} times its idle time"
        yield f"  both pull requests: {len(repository.requests)} requests, done in {time.perf_counter() - start:.0f} s"


def measure_burst(deployment: Deployment) -> Iterator[str]:
    """Fail 100 pull requests at once. At 80 new comments a minute, the last one cannot come before 60 seconds."""
    repository, job_names = create_repository(deployment), build_job_names(10)
    pull_requests = [repository.open_pull_request() for _ in range(100)]
    runs = [pull_request.start_run(job_names) for pull_request in pull_requests]
    with _use_realistic_github(deployment, repository):
        start, seconds = time.perf_counter(), {}
        for run in runs:
            run.finish_attempt(failed=dict.fromkeys(job_names, FAILED_LOG))
        for count in (1, 80, 100):
            wait_until(lambda count=count: sum(bool(opened.comments) for opened in pull_requests) >= count, 900)
            seconds[count] = time.perf_counter() - start
    times = ", ".join(f"comment {count} after {elapsed:.0f} s" for count, elapsed in seconds.items())
    yield f"100 pull requests with 10 failed jobs each: {times}; {_describe_requests(repository)}"


def measure_passing_push(deployment: Deployment) -> Iterator[str]:
    job_names = ["test", *build_job_names(19)]
    repository = create_repository(deployment, jobs=job_names)
    quarantine_flake_and_use_gate(deployment, repository)
    pull_request = repository.open_pull_request()
    for name, push in (("main", repository.push_commit), ("a pull request", pull_request.push_commit)):
        with _use_realistic_github(deployment, repository):
            commit = push({"NOTES.md": name})
            finish_jobs_in_turn(
                deployment, commit.start_run(job_names, event=None if name == "main" else "pull_request")
            )
        yield f"a passing 20-job push to {name}, with the gate and a quarantine: {len(repository.requests)} requests"


def measure_broken_base(deployment: Deployment) -> Iterator[str]:
    """Compare CPU times. GitHub responds instantly here, because its latency does not affect them."""
    repository, log, cpu_seconds = create_repository(deployment), build_mass_failure_log(150), []
    for _ in range(2):
        repository.push_commit({"CHANGES.md": str(len(repository.commits))}).run_workflow(failed={"test": log})
    deployment.wait_until_idle()
    for _ in range(20):
        start = _get_cpu_seconds(deployment)
        repository.open_pull_request().run_workflow(failed={"test": log})
        deployment.wait_until_idle()
        cpu_seconds.append(_get_cpu_seconds(deployment) - start)
    first, twentieth = cpu_seconds[0], cpu_seconds[-1]
    early, late = median(cpu_seconds[1:6]), median(cpu_seconds[-5:])
    yield f"150 tests broken on main: {first:.2f} s of CPU for the first pull request, {twentieth:.2f} s for the 20th"
    yield f"  medians: {early:.2f} s for the 2nd to 6th, {late:.2f} s for the 16th to 20th"


def measure_capacity(deployment: Deployment) -> Iterator[str]:
    """Count the requests of one push by its number of failed jobs, and derive the capacity of an installation.

    A typical pull request has two passing pushes, and one with a failed job that creates its only comment.
    """
    job_names = build_job_names(20)
    for name, settings in (("without the check", ""), ("with the check", "required-checks: ['test (*)']")):
        repository, request_counts = create_repository(deployment, settings, job_names), {}
        for failed_count in (0, 1, 20):
            repository.requests.clear()
            pull_request = repository.open_pull_request()
            deployment.wait_until_idle()
            logs = dict.fromkeys(job_names[:failed_count], FAILED_LOG)
            finish_jobs_in_turn(deployment, pull_request.start_run(job_names), logs)
            request_counts[failed_count] = len(repository.requests)
            yield f"a push in which {failed_count} of 20 jobs fail, {name}: {_describe_requests(repository)}"
        request_count = 2 * request_counts[0] + request_counts[1]
        hourly_count = min(repository.installation.quota.limit // request_count, MAX_CREATIONS_PER_HOUR)
        yield f"  {request_count} requests a pull request: {hourly_count * WORKING_HOURS:,} in {WORKING_HOURS} hours"


def measure_shutdown(deployment: Deployment) -> Iterator[str]:
    """Send SIGTERM while 12 logs trickle at 200 bytes a second, which occupies every worker thread."""
    repository, injector = create_repository(deployment), deployment.github.error_injector
    injector.inject_slow_download("GET .*/logs$", 200, times=12)
    for _ in range(12):
        repository.open_pull_request().run_workflow(failed={"test": PASSING_OUTPUT[:100_000] + FAILED_LOG})
    wait_until(lambda: sum(request.path.endswith("/logs") for request in repository.requests) >= WORKER_THREAD_COUNT)
    start = time.perf_counter()
    for process in deployment.processes.values():
        process.terminate()
    for process in deployment.processes.values():
        process.wait()
    yield f"SIGTERM during trickling downloads to the last exit: {time.perf_counter() - start:.0f} s"
    injector.clear_errors()
    deployment.start_stopped_processes()


@contextmanager
def _use_realistic_github(deployment: Deployment, repository: Repository) -> Iterator[None]:
    """Apply the realistic profile in the block, and leave only the block's requests in `repository.requests`."""
    deployment.wait_until_idle()
    repository.requests.clear()
    deployment.github.set_profile(REALISTIC_PROFILE)
    yield
    deployment.github.set_profile(INSTANT_PROFILE)


def _measure_idle_latency(deployment: Deployment, repository: Repository, log: str) -> float:
    durations = []
    for _ in range(SAMPLE_COUNT):
        pull_request = repository.open_pull_request()
        run = pull_request.start_run()
        with _use_realistic_github(deployment, repository):
            durations.append(measure_seconds_to_comment(pull_request, run, {"test": log}))
    return median(durations)


def _describe_requests(repository: Repository) -> str:
    counts = Counter("rejected" if request.status == 403 else request.method for request in repository.requests)
    return f"{counts.total()} requests ({', '.join(f'{count} {name}' for name, count in sorted(counts.items()))})"


def _get_cpu_seconds(deployment: Deployment) -> float:
    """Return the CPU time of the service's processes, without the database server's. Needs Linux."""
    stats = (
        Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2] for process in deployment.processes.values()
    )
    return sum(int(ticks) for stat in stats for ticks in stat.split()[11:13]) / os.sysconf("SC_CLK_TCK")


MEASUREMENTS = frozendict(
    latency=measure_latency,
    matrix=measure_matrix,
    passing_push=measure_passing_push,
    broken_base=measure_broken_base,
    capacity=measure_capacity,
    burst=measure_burst,
    shutdown=measure_shutdown,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", action="append", choices=list(TITLE_BY_DATABASE))
    parser.add_argument("measurements", nargs="*", choices=list(MEASUREMENTS))
    arguments = parser.parse_args()
    measurements = [MEASUREMENTS[name] for name in arguments.measurements or MEASUREMENTS]
    run_measurements(measurements, arguments.database or TITLE_BY_DATABASE)


if __name__ == "__main__":
    main()
