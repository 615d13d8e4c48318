"""Injects API errors and process failures during a soak test."""

import threading
import time
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from bot.db.models.tasks import Task
from bot.github.connection import TIMEOUT_SECONDS

TRICKLE_BYTES_PER_SECOND = 200
WRITE_ROUTES = ("POST .*/comments$", "PATCH .*/comments/", "POST .*/issues$", "PATCH .*/issues/", "POST .*/rerun")
WRITE_ROUTES += ("POST .*/check-runs$", "PATCH .*/check-runs/", "POST .*/reactions$", "POST .*/assignees$")
READ_ROUTES = (
    "GET .*/logs$",
    "GET .*/jobs$",
    "GET .*/artifacts$",
    "GET .*/files$",
    "GET .*/comments$",
    "GET .*/contents/",
    "POST .*_tokens$",
)


class FailureInjector:
    def __init__(self, deployment, random):
        self.deployment, self.random, self.pending_failures = deployment, random, []
        self.recovery_seconds = []  # For each kill of the workers, the time until all of their leases were taken over.

    def inject_api_errors(self):
        """Inject this round's server errors, rate limits and slow downloads."""
        injector, choose = self.deployment.github.error_injector, self.random.choice
        injector.inject_error(choose(WRITE_ROUTES), choose((500, 502, 503)), after_write=True)
        injector.inject_error(choose(WRITE_ROUTES + READ_ROUTES), choose((500, 502, 503)))
        injector.inject_error("GET .*/attempts/[0-9]+/logs$", choose((404, 500, 502)))
        injector.inject_error("GET .*/files$", choose((422, 500)))
        injector.inject_large_page_error("GET .*/jobs$")
        injector.inject_slow_download("GET .*/logs$", TRICKLE_BYTES_PER_SECOND)
        if self.random.random() < 0.3:
            choose((injector.inject_rate_limit, injector.inject_secondary_rate_limit))(
                choose(WRITE_ROUTES + READ_ROUTES[:-1]), 2, status=choose((403, 429))
            )

    def exhaust_rate_limit(self, repositories):
        """Use up the hourly limit of one installation, which is then reset after a few seconds."""
        self.random.choice(repositories).installation.quota.exhaust_requests(seconds=2)

    def inject_process_failure(self):
        """Inject a process or server failure. Every type occurs once before any repeats."""
        if not self.pending_failures:
            self.pending_failures = [
                self.kill_web,
                self.kill_workers,
                self.kill_workers,
                self.kill_beat,
                self.inject_timeout,
            ]
            self.pending_failures += [self.deployment.redis.delete_all_keys, self.restart_redis, self.restart_postgres]
            self.random.shuffle(self.pending_failures)
        self.pending_failures.pop()()
        self.deployment.start_stopped_processes()

    def kill_web(self):
        self._kill_processes("web")

    def kill_beat(self):
        self._kill_processes("beat")

    def kill_workers(self):
        self._kill_processes("worker")
        threading.Thread(target=self._measure_recovery, args=(self._list_lease_tokens(),), daemon=True).start()

    def inject_timeout(self):
        self.deployment.github.error_injector.inject_delay("POST .*/comments$", TIMEOUT_SECONDS + 1)

    def restart_redis(self):
        self._restart_server(self.deployment.redis)

    def restart_postgres(self):
        self._restart_server(self.deployment.postgres)

    def _restart_server(self, server):
        server.kill_server()
        time.sleep(1)
        server.start_server()

    def _kill_processes(self, command):
        for index, process_command in enumerate(self.deployment.commands):
            if process_command == command:
                self.deployment.kill_process(index)

    def _list_lease_tokens(self):
        return self.deployment.run_query(
            lambda session: set(session.scalars(select(Task.lease_token).where(Task.lease_token.is_not(None))))
        )

    def _measure_recovery(self, lease_tokens):
        start = time.monotonic()
        while lease_tokens:
            time.sleep(0.25)
            with suppress(DBAPIError):
                lease_tokens &= self._list_lease_tokens()
        self.recovery_seconds.append(time.monotonic() - start)
