"""The demo's chapter on a workflow with shards and an aggregate job."""

from collections.abc import Callable

from bot.demo.console import DemoConsole
from bot.demo.sample_project import PROJECT_FILES, generate_test_log
from bot.fakes.github.runs import Run
from bot.fakes.github.server import FakeGitHub
from config.repository.settings import SETTINGS_PATH

WORKFLOW = """\
on: [push, pull_request]
jobs:
  test:
    strategy: {matrix: {shard: [1, 2]}, fail-fast: false}
    steps:
      - {name: Run tests, run: python -m unittest}
      - {name: Upload coverage, uses: codecov/codecov-action@v5}
  all-green:
    needs: test
    if: always()
    steps:
      - {name: Check results, if: needs.test.result != 'success', run: exit 1}
"""
JOB_NAMES = ("test (1)", "test (2)", "all-green")
PASSING_RUN_COUNT = 8


def show_sharded_pipeline(github: FakeGitHub, wait_until_idle: Callable[[], None], failing_log: bytes) -> None:
    files = PROJECT_FILES | {".github/workflows/ci.yml": WORKFLOW, SETTINGS_PATH: "required-checks: [all-green]\n"}
    repository = github.create_repository("acme/warehouse", files=files, writers=["owner", "maintainer"])
    console = DemoConsole(repository, wait_until_idle)
    console.print_step("Another project splits its tests into two shards, and requires one aggregate job, all-green.")
    passing_logs = dict.fromkeys(JOB_NAMES[:2], generate_test_log({}, should_pass=True)) | {"all-green": b""}
    for _ in range(PASSING_RUN_COUNT):
        repository.push_commit({"CHANGES.md": str(len(repository.commits))}).run_workflow(passed=passing_logs)
    console.print_step("The flake fails shard 1 on main, and so all-green too. The bot files one issue, for the test.")
    run = repository.push_commit({"NOTES.md": "To do\n"}).start_run(JOB_NAMES)
    _fail_shard(run, "test (1)", failing_log).rerun_failed_jobs().finish_attempt(passed=passing_logs)
    console.print_bot_updates()
    console.print_step("The owner comments /quarantine. In the next pull request, the test has moved to shard 2.")
    repository.issues[0].add_comment("owner", "/quarantine")
    console.print_bot_updates()
    pull_request = repository.open_pull_request(author="contributor", fork=True, files={"docs/faq.md": "# Questions\n"})
    _fail_shard(pull_request.start_run(JOB_NAMES), "test (2)", failing_log)
    console.print_bot_updates()


def _fail_shard(run: Run, job_name: str, log: bytes) -> Run:
    run.finish_job(job_name, "failure", log=log, steps={"Run tests": "failure", "Upload coverage": "skipped"})
    aggregate_log = "##[error]Process completed with exit code 1.\n"
    run.finish_job("all-green", "failure", log=aggregate_log, steps={"Check results": "failure"})
    return run.finish_attempt()
