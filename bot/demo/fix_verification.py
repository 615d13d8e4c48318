"""The demo's last chapter: a false fix of the flaky test is caught, and a real one is verified."""

import shutil
from collections.abc import Mapping

from bot.demo.console import DemoConsole
from bot.demo.sample_project import CART_SOURCE, generate_test_log
from bot.demo.stress_job import run_stress_job
from bot.fakes.github.pull_requests import PullRequest
from bot.fakes.github.repository import Repository

FALSE_FIX_FILES = frozendict({"shop/cart.py": CART_SOURCE.replace("set(items)", "list(set(items))")})
REAL_FIX_FILES = frozendict({"shop/cart.py": CART_SOURCE.replace("set(items)", "dict.fromkeys(items)")})
FALSE_FIX_RUN_COUNT = 24  # Half of the runs fail, so this many miss the flake once in 16 million demos.
REAL_FIX_RUN_COUNT = 50  # The demo's history calls for about 40. The default of 100 would only take longer.


def show_fix_verification(repository: Repository, console: DemoConsole, service_url: str) -> None:
    if not shutil.which("git"):
        console.print_step("The rest of the demo verifies a fix with flakebot stress, which needs git.")
        return
    issue_number = repository.issues[0].number
    console.print_step(
        f'In {repository.full_name}, a "Fixes #{issue_number}" wraps the set in a list. Its tests pass once.'
    )
    pull_request = repository.open_pull_request(author="owner", files=FALSE_FIX_FILES, body=f"Fixes #{issue_number}")
    pull_request.run_workflow(passed={"test": generate_test_log(FALSE_FIX_FILES, should_pass=True)})
    console.print_bot_updates()
    console.print_step("A job with the step `flakebot stress --changed` repeats the issue's test.")
    _run_stress_workflow(console, pull_request, FALSE_FIX_FILES, service_url, FALSE_FIX_RUN_COUNT)
    console.print_step("The owner pushes a fix that keeps the order of the items. Both jobs run again.")
    pull_request.push_commit(REAL_FIX_FILES)
    pull_request.run_workflow(passed={"test": generate_test_log(REAL_FIX_FILES, should_pass=True)})
    _run_stress_workflow(console, pull_request, REAL_FIX_FILES, service_url, REAL_FIX_RUN_COUNT)


def _run_stress_workflow(
    console: DemoConsole, pull_request: PullRequest, changes: Mapping[str, str], service_url: str, run_count: int
) -> None:
    run = pull_request.start_run(["stress"], workflow="Stress")
    process = run_stress_job(pull_request, changes, service_url, run_count)
    log = process.stderr + process.stdout
    if process.returncode:
        run.finish_attempt(failed={"stress": f"{log}##[error]Process completed with exit code {process.returncode}.\n"})
    else:
        run.finish_attempt(passed={"stress": log})
    console.print_bot_updates()
