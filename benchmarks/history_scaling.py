"""Time from a failed job to its comment, by history size: `python benchmarks/history_scaling.py [JOB_COUNT]...`.

GitHub responds instantly here, so that the database's share is visible.
"""

import sys
from collections.abc import Iterator
from statistics import median

from deployments import create_repository, measure_seconds_to_comment, run_measurements
from large_history import JOB_NAMES, build_failure, insert_history

from tests.support.deployment import Deployment
from tests.support.samples import build_pytest_log

JOB_COUNTS = [int(argument) for argument in sys.argv[1:]] or [100_000, 1_000_000]
SAMPLE_COUNT = 30


def measure_history_scaling(deployment: Deployment) -> Iterator[str]:
    """Fail with the repository's most frequent flake, which has the most history to load."""
    flake = build_failure(0)
    log = build_pytest_log((flake.test, flake.statement, flake.headline))
    for job_count in JOB_COUNTS:
        repository = create_repository(deployment)
        insert_history(deployment.engine, repository.id, job_count)
        durations = []
        for _ in range(SAMPLE_COUNT):
            pull_request = repository.open_pull_request()
            run = pull_request.start_run(JOB_NAMES[:1])
            deployment.wait_until_idle()
            durations.append(measure_seconds_to_comment(pull_request, run, {JOB_NAMES[0]: log}))
            assert "known flake" in pull_request.comments[0].body
        yield f"verdict and comment after {job_count:,} jobs: median {median(durations):.2f} s"


if __name__ == "__main__":
    run_measurements([measure_history_scaling])
