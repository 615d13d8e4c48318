"""The jobs and failures of the fictional project whose history the demo generates."""

from dataclasses import dataclass
from typing import Any

from bot.domain.failure import Failure, FailureKind, Frame

UNIT_JOBS = ("unit (ubuntu)", "unit (macos)", "unit (windows)")
BROWSER_JOBS = ("browser (chromium)", "browser (firefox)")
MINUTES_BY_JOB = dict.fromkeys(UNIT_JOBS, 11) | dict.fromkeys(BROWSER_JOBS, 19)
RUNNER_LOSS_PERIOD = 250  # in runs of one job


@dataclass(frozen=True)
class SimulatedFailure:
    failure: Failure
    probability_by_job: dict[str, float]  # The probability that one run of a job fails this way.
    owner: str = ""
    active_days: range = range(31)  # The days of the month on which it can occur.
    quarantine: tuple[int, str] | None = None  # The day on which a maintainer quarantines it, and the reason.


def build_pytest_failure(test: str, statement: str, error: str) -> Failure:
    (path, _, name), (error_type, _, message) = test.partition("::"), error.partition(": ")
    excerpt = f"    def {name}(shop):\n>       {statement}\nE       {error}\n\n{path}:{len(test)}: {error_type}"
    return Failure(
        test, FailureKind.TEST, "pytest", error_type, message, statement, (Frame(path, name),), path, excerpt
    )


def _build_flake(
    test: str, statement: str, error: str, jobs: tuple[str, ...], probability: float, team: str, **options: Any
) -> SimulatedFailure:
    failure = build_pytest_failure(test, statement, error)
    return SimulatedFailure(failure, dict.fromkeys(jobs, probability), team and f"@acme/{team}", **options)


RUNNER_LOST_FAILURE = Failure(
    kind=FailureKind.INFRASTRUCTURE, error_type="runner-lost", message="The runner lost communication with the server"
)
SIMULATED_FLAKES = (
    _build_flake(
        "e2e/test_checkout.py::test_pay_with_saved_card",
        'shop.page.wait_for_selector("#receipt")',
        'TimeoutError: Timeout 30000ms exceeded waiting for "#receipt"',
        *(BROWSER_JOBS, 0.04, "payments"),
        quarantine=(18, "the card sandbox is slow at peak times"),
    ),
    _build_flake(
        "tests/test_export.py::test_replaces_old_file",
        "os.replace(draft, target)",
        "PermissionError: [WinError 32] The process cannot access the file because it is being used by another process",
        *(UNIT_JOBS[2:], 0.16, "platform"),
        active_days=range(21, 31),
    ),
    _build_flake(
        "e2e/test_search.py::test_suggestions_follow_typing",
        'assert shop.suggestions("te") == ["tea", "teapot"]',
        "AssertionError: assert ['teapot', 'tea'] == ['tea', 'teapot']",
        *(BROWSER_JOBS[1:], 0.04, "search"),
        quarantine=(25, "waiting for the ranking rewrite"),
    ),
    _build_flake(
        "tests/test_webhooks.py::test_retries_after_refusal",
        'server.bind(("127.0.0.1", 8089))',
        "OSError: [Errno 98] Address already in use",
        *(UNIT_JOBS[:2], 0.025, "platform"),
        active_days=range(20),
    ),
    _build_flake(
        "tests/test_stock.py::test_two_buyers_one_item",
        "assert shop.stock(item) == 0",
        "AssertionError: assert -1 == 0",
        *(UNIT_JOBS, 0.011, "inventory"),
        quarantine=(22, "a real race, and the fix is in review"),
    ),
    _build_flake(
        "tests/test_rates.py::test_fetches_exchange_rates",
        "rates = client.get(RATES_URL)",
        "ConnectionResetError: [Errno 104] Connection reset by peer",
        *(UNIT_JOBS, 0.006, "payments"),
    ),
    _build_flake(
        "tests/test_sessions.py::test_expires_idle_cart",
        "wait_until(cart.is_expired)",
        "TimeoutError: the cart was still there after 2.01s",
        *(UNIT_JOBS[1:2], 0.015, ""),
    ),
    _build_flake(
        "tests/test_images.py::test_resizes_catalogue",
        "thumbnails = resize_all(catalogue)",
        "MemoryError: cannot allocate the image buffer",
        *(UNIT_JOBS[:1], 0.008, "catalogue"),
    ),
)
BASE_BRANCH_FAILURE = SimulatedFailure(
    build_pytest_failure("tests/test_tax.py::test_rounds_per_line", "rate = TAX[country]", "KeyError: 'NO'"),
    {UNIT_JOBS[0]: 1},
    active_days=range(10, 11),
)


def is_runner_lost(job_name: str, run_index: int) -> bool:
    """Return whether run `run_index` of `job_name` loses its runner.

    The jobs take turns. With random losses, one job would have significantly more on some dates.
    """
    offset = list(MINUTES_BY_JOB).index(job_name) * RUNNER_LOSS_PERIOD // len(MINUTES_BY_JOB)
    return (run_index + offset) % RUNNER_LOSS_PERIOD == RUNNER_LOSS_PERIOD - 1


def build_regression_failure(number: int) -> Failure:
    """Return a failure that pull request `number` really causes."""
    area = ("cart", "orders", "coupons", "shipping", "accounts")[number % 5]
    test = f"tests/test_{area}.py::test_case_{number}"
    return build_pytest_failure(test, "assert order.total == 100", "AssertionError: assert 90 == 100")
