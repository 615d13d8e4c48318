"""The actions of users and CI during a soak test. Each pull request has one scenario, so its outcome is known."""

import sys
from datetime import UTC, datetime, timedelta

import time_machine

from tests.support.samples import REPOSITORY_FILES, build_pytest_log, push_passing_commits

JOBS = ("lint", "test (linux)", "test (windows)")
TEST_JOBS = JOBS[1:]
SETTINGS = ("", "required-checks: ['test (*)']\n", "retry: {automatic: false}\n")
FLAKES = [
    (f"tests/test_upload.py::test_{name}", f"wait_until(upload.{name})", f"{error}: upload did not {name}")
    for name, error in (("resume", "TimeoutError"), ("connect", "ConnectionError"), ("finish", "EOFError"))
]


class Workload:
    def __init__(self, github, random):
        self.random, self.logs = random, {}
        self.retried_runs, self.broken_pull_requests, self.commands = [], [], []
        self.repositories = [
            github.create_repository(f"acme/shop-{index}", files=REPOSITORY_FILES | {".github/flakebot.yml": settings})
            for index, settings in enumerate(SETTINGS)
        ]
        for repository in self.repositories:
            repository.installation.quota.limit = 10**9  # The soak compresses days into minutes.
            push_passing_commits(repository, 10, JOBS)
        self.imported_repository = github.create_repository("acme/legacy", files=REPOSITORY_FILES, install=False)
        with time_machine.travel(datetime.now(UTC) - timedelta(days=1)):
            runs = [self.add_flaky_base_run(self.imported_repository, flake) for flake in FLAKES]
        self.unreadable_run = runs[-1]

    def install_with_history(self):
        """Install the App on a repository whose newest past run answers every request for its jobs with an error."""
        injector = self.imported_repository.github.error_injector
        injector.inject_error(f"GET .*/runs/{self.unreadable_run.id}/.*jobs$", 500, times=sys.maxsize)
        self.imported_repository.install_app()

    def run_random_step(self):
        weight_by_step = {
            self.add_passing_run: 8,
            self.add_flaky_base_run: 2,
            self.add_flaky_pull_request: 2,
            self.add_broken_pull_request: 2,
            self.add_help_command: 1,
            self.add_broken_matrix: 0.5,
        }
        [step] = self.random.choices(list(weight_by_step), list(weight_by_step.values()))
        step(self.random.choice(self.repositories))

    def finish_reruns(self):
        """Finish the running re-runs, and return whether there were any. Flakes pass; real failures fail again."""
        running = [
            run for repository in self.repositories for run in list(repository.runs.values()) if run.running_job_names
        ]
        for run in running:
            run.finish_attempt(failed=self.logs.get(run))
        return bool(running)

    def add_passing_run(self, repository):
        (
            self._open_pull_request(repository) if self.random.random() < 0.5 else self._push_commit(repository)
        ).run_workflow(passed=JOBS)

    def add_flaky_base_run(self, repository, flake=None):
        run, _ = self._add_failed_run(self._push_commit(repository), flake or self.random.choice(FLAKES))
        return run.rerun_failed_jobs().finish_attempt()

    def add_flaky_pull_request(self, repository):
        self._add_failed_run(self._open_pull_request(repository), self.random.choice(FLAKES))

    def add_broken_pull_request(self, repository):
        pull_request = self._open_pull_request(repository)
        run, logs = self._add_failed_run(pull_request, self._build_regression(pull_request))
        self.logs[run] = logs
        self.broken_pull_requests.append(pull_request)
        if self.random.random() < 0.5:
            self.commands.append(pull_request.add_comment(pull_request.author, "/retry"))
            self.retried_runs.append(run)

    def add_broken_matrix(self, repository):
        """Fail enough jobs that their logs come from the run's archive."""
        pull_request = self._open_pull_request(repository)
        log = build_pytest_log(self._build_regression(pull_request))
        logs = {f"test (python {version})": log for version in range(8)}
        self.logs[pull_request.run_workflow(failed=logs, passed=JOBS)] = logs
        self.broken_pull_requests.append(pull_request)

    def add_help_command(self, repository):
        self.commands.append(self._open_pull_request(repository).add_comment("visitor", "/flakebot help"))

    def _build_regression(self, pull_request):
        test = f"tests/test_cart.py::test_case_{pull_request.number}"
        return test, "assert total(cart) == 100", "AssertionError: wrong"

    def _add_failed_run(self, subject, failure):
        logs = {self.random.choice(TEST_JOBS): build_pytest_log(failure)}
        return subject.run_workflow(failed=logs, passed=[job for job in JOBS if job not in logs]), logs

    def _open_pull_request(self, repository):
        return repository.open_pull_request(author=f"dev{self.random.randrange(8)}", fork=self.random.random() < 0.3)

    def _push_commit(self, repository):
        return repository.push_commit({"CHANGES.md": str(len(repository.commits))})
