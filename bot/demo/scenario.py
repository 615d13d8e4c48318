"""The actions of users and CI in the demo. Everything that the bot writes comes from the real service."""

from collections.abc import Callable

from bot.demo.console import DemoConsole
from bot.demo.fix_verification import show_fix_verification
from bot.demo.pipeline import show_sharded_pipeline
from bot.demo.sample_project import PROJECT_FILES, RECEIPT_REGRESSION_FILES, generate_test_log
from bot.fakes.github.repository import Repository
from bot.fakes.github.runs import Run
from bot.fakes.github.server import FakeGitHub
from config.repository.settings import SETTINGS_PATH

INITIAL_PASSING_RUN_COUNT = 20


def run_demo_scenario(
    github: FakeGitHub, wait_until_idle: Callable[[], None], service_url: str, custom_log: bytes | None
) -> None:
    repository = github.create_repository("acme/shop", files=PROJECT_FILES, writers=["owner", "maintainer"])
    console, failing_log = (
        DemoConsole(repository, wait_until_idle),
        custom_log or generate_test_log({}, should_pass=False),
    )
    with github.webhooks.emit_only_completions():
        for _ in range(INITIAL_PASSING_RUN_COUNT):
            repository.push_commit({"CHANGES.md": str(len(repository.commits))}).run_workflow()
    _show_first_failure(repository, console, failing_log)
    _show_base_branch_failure(repository, console, failing_log)
    _show_known_flake(repository, console, failing_log)
    show_quarantine(repository, console, failing_log)
    if not custom_log:
        _show_regression(repository, console)
        show_sharded_pipeline(github, wait_until_idle, failing_log)
        show_fix_verification(repository, console, service_url)


def _show_first_failure(repository: Repository, console: DemoConsole, failing_log: bytes) -> None:
    console.print_step("A maintainer opens a pull request, and its tests fail.")
    pull_request = repository.open_pull_request(author="maintainer", files={"README.md": "# Shop\n"})
    run = pull_request.run_workflow(failed={"test": failing_log})
    console.print_bot_updates()
    console.print_step("The maintainer comments /retry.")
    pull_request.add_comment("maintainer", "/retry")
    console.print_bot_updates()
    _finish_rerun(console, run)


def _show_base_branch_failure(repository: Repository, console: DemoConsole, failing_log: bytes) -> None:
    console.print_step("The same failure occurs on main, and passes on a re-run.")
    repository.push_commit({"NOTES.md": "To do\n"}).run_workflow(
        failed={"test": failing_log}
    ).rerun_failed_jobs().finish_attempt()
    console.print_bot_updates()


def _show_known_flake(repository: Repository, console: DemoConsole, failing_log: bytes) -> None:
    console.print_step("A contributor's pull request, from a fork, hits it too. The bot retries without being asked.")
    pull_request = repository.open_pull_request(author="contributor", fork=True, files={"docs/faq.md": "# Questions\n"})
    run = pull_request.run_workflow(failed={"test": failing_log})
    console.print_bot_updates()
    _finish_rerun(console, run)


def show_quarantine(repository: Repository, console: DemoConsole, failing_log: bytes) -> None:
    console.print_step("The team requires the flakebot check instead of its test job. The owner comments /quarantine.")
    repository.push_commit({SETTINGS_PATH: "required-checks: [test]\n"})
    console.print_bot_updates()
    repository.issues[0].add_comment("owner", "/quarantine for 7d until the fix is in")
    console.print_bot_updates()
    console.print_step("The next pull request hits the quarantined flake.")
    pull_request = repository.open_pull_request(author="maintainer", files={"docs/prices.md": "# Prices\n"})
    pull_request.run_workflow(failed={"test": failing_log})
    console.print_bot_updates()
    if pull_request.head.check_runs[-1].conclusion != "success":  # Only with a custom log.
        console.print_step(
            "The check does not waive this failure. That takes a complete result and, unless the log shows that the "
            "test runner was called directly, a passing run of the same tests, which the demo does not have."
        )


def _show_regression(repository: Repository, console: DemoConsole) -> None:
    console.print_step("Another pull request really breaks the quarantined test. The error differs, so it blocks.")
    pull_request = repository.open_pull_request(author="contributor", fork=True, files=RECEIPT_REGRESSION_FILES)
    pull_request.run_workflow(failed={"test": generate_test_log(RECEIPT_REGRESSION_FILES, should_pass=False)})
    console.print_bot_updates()


def _finish_rerun(console: DemoConsole, run: Run) -> None:
    if run.running_job_names:
        console.print_step("The re-run passes.")
        run.finish_attempt(passed={"test": generate_test_log({}, should_pass=True)})
        console.print_bot_updates()
