"""Helpers for runs whose jobs and steps follow a workflow file."""

from tests.support.samples import ASSERTION_FAILURE, EXIT_CODE_LINE, TIMEOUT_FAILURE, build_pytest_log

WORKFLOW_PATH = ".github/workflows/ci.yml"
FLAKE_LOG = build_pytest_log(TIMEOUT_FAILURE)
REGRESSION_LOG = build_pytest_log(ASSERTION_FAILURE)
SKIPPED = {"outcome": "skipped"}


def build_step_log(title, output=EXIT_CODE_LINE):
    return f"##[group]Run {title}\n{title}\n##[endgroup]\n{output}"


def build_failed_job(log=FLAKE_LOG, failed=("Test",), skipped=()):
    steps = dict.fromkeys(failed, "failure") | dict.fromkeys(skipped, "skipped")
    return {"outcome": "failure", "log": log, "steps": steps}


def run_jobs(target, jobs, **options):
    """Start and finish a run. `jobs` maps each name to the arguments of `finish_job`; empty ones mean a pass."""
    run = target.start_run(jobs, **options)
    for name, arguments in jobs.items():
        run.finish_job(name, **arguments)
    return run.finish_attempt()


def create_flake_history(bot, repository, passing_jobs, failing_jobs, pass_count=4):
    """Run `passing_jobs` on main `pass_count` times, then fail `failing_jobs` once and pass them on a re-run."""
    with repository.github.webhooks.emit_only_completions():
        for _ in range(pass_count):
            run_jobs(repository.push_commit({"CHANGES.md": str(len(repository.commits))}), passing_jobs)
    run_jobs(
        repository.push_commit({"NOTES.md": "1"}), passing_jobs | failing_jobs
    ).rerun_failed_jobs().finish_attempt()
    bot.wait_until_idle()


def get_check_conclusion(bot, commit):
    bot.wait_until_idle()
    return [check for check in commit.check_runs if check.name == "flakebot"][-1].conclusion or "pending"
