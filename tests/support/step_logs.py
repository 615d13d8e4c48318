"""Logs of single workflow steps.

The logs in fixtures/steps are the output of the real tools under `bash -e`, after the header that Actions would print.
"""

from bot.parsing.logs import parse_log as parse_log_chunks
from bot.parsing.step_header import format_step_header
from tests.support.paths import FIXTURES

LOG_DIRECTORY = FIXTURES / "steps"
FAILED_RUN = "FAILED unit/test_cart.py::test_refund - TimeoutError: locked\n1 failed, 199 passed in 0.02s\n"
PASSED_RUN = "200 passed in 0.02s\n"
FAILED_GO_RUN = "--- FAIL: TestRefund (0.00s)\n    cart_test.go:9: locked\nFAIL\nFAIL\tshop/cart\t0.010s\nFAIL\n"
FAILED_MOCHA_RUN = "  0 passing (3ms)\n  1 failing\n\n  1) refunds:\n     Error: locked\n      at a.js:1:2\n\n"
EXIT_LINE = "##[error]Process completed with exit code 1.\n"


def format_step(script, output, environment=None, shell="/usr/bin/bash -e {0}"):
    variables = "".join(f"  {name}: {value}\n" for name, value in (environment or {}).items())
    title = script.partition("\n")[0]
    return f"##[group]Run {title}\n{script}\nshell: {shell}\nenv:\n{variables}##[endgroup]\n{output}"


def parse_log(log):
    return parse_log_chunks([log.encode()])


def parse_failed_step(script, output=FAILED_RUN, **options):
    result = parse_log(format_step(script, output, **options) + EXIT_LINE)
    assert any(failure.test for failure in result.failures)
    return result


def parse_gate_output(command, output, environment=None):
    return parse_log_chunks([(format_step_header(command, environment or {}) + output).encode()], has_failed=True)


def load_log(name):
    return (LOG_DIRECTORY / f"{name}.log").read_text(encoding="utf-8")
