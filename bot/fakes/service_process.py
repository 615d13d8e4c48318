"""Runs a real flakebot process against the fake GitHub."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bot.fakes.github.server import FakeGitHub

# No other variable is inherited, so none can point the service at a real database, GitHub or Jenkins.
INHERITED_VARIABLES = ("PATH", "LANG", "TMPDIR", "SYSTEMROOT")
POLL_INTERVAL_SECONDS = 0.01


def prepare_service_environment(github: FakeGitHub, data_directory: Path) -> dict[str, str]:
    """Return the environment of a service on a free port, and point the webhooks of `github` at that port."""
    port = get_free_port()
    github.webhook_url = f"http://127.0.0.1:{port}/webhook"
    return {
        "GITHUB_API_URL": github.url,
        "GITHUB_APP_ID": str(github.app_id),
        "GITHUB_PRIVATE_KEY": github.private_key,
        "GITHUB_WEBHOOK_SECRET": github.webhook_secret,
        "GITHUB_CLIENT_ID": github.client_id,
        "GITHUB_CLIENT_SECRET": github.client_secret,
        "LOG_LEVEL": "warning",
        "FLAKEBOT_HOME": str(data_directory),
        "PORT": str(port),
        "PUBLIC_URL": f"http://127.0.0.1:{port}",
    }


def start_service_process(command: str, variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    inherited = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
    arguments = [sys.executable, "-P", "-m", "flakebot", command]
    return subprocess.Popen(arguments, env=inherited | dict(variables), stdout=subprocess.DEVNULL)


@contextmanager
def run_service_process(command: str, variables: Mapping[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    with start_service_process(command, variables) as process:
        try:
            if command in ("serve", "web"):
                wait_until(lambda: process.poll() is not None or is_port_listening(int(variables["PORT"])))
            yield process
        finally:
            process.terminate()


def wait_until_service_idle(github: FakeGitHub, is_idle: Callable[[], bool], timeout_seconds: float = 60) -> None:
    """Wait until the service has processed every event, including those that its own writes cause."""
    github.flush_webhooks()
    wait_until(lambda: is_idle() and not github.flush_webhooks() and is_idle(), timeout_seconds)


def wait_until(condition: Callable[[], object], timeout_seconds: float = 60) -> None:
    """Poll `condition` until it is true. Counts polls instead of reading a clock, which tests may move."""
    for _ in range(int(timeout_seconds / POLL_INTERVAL_SECONDS)):
        if condition():
            return
        time.sleep(POLL_INTERVAL_SECONDS)
    raise TimeoutError(f"the condition was still false after timeout_seconds={timeout_seconds}")


def get_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_port_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
