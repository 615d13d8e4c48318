from itertools import accumulate

from bot.demo.sample_failures import MINUTES_BY_JOB, is_runner_lost

MAX_RUN_COUNT = 1000  # The demo's month has about 700 runs of each job, depending on its weekends.


def test_runner_losses_are_spread_evenly_over_jobs_after_any_number_of_runs():
    cumulative_counts = [
        accumulate([is_runner_lost(job_name, run_index) for run_index in range(MAX_RUN_COUNT)])
        for job_name in MINUTES_BY_JOB
    ]
    rows = list(zip(*cumulative_counts, strict=True))
    assert max(max(loss_counts) - min(loss_counts) for loss_counts in rows) == 1
    assert rows[-1] == (4,) * len(MINUTES_BY_JOB)
