import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.diagnosis.causes import infer_cause_category
from bot.diagnosis.reproduction import build_reproduction_commands
from bot.diagnosis.runner_commands import RUNNER_COMMANDS
from bot.diagnosis.tolerance import summarize_violations
from bot.domain.failure import Failure
from bot.parsing.tolerance import ToleranceViolation
from tests.support.markdown import untrusted_text


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("AssertionError: assert 0.33 == 0.3 ± 0.01", "tolerance"),
        ("AssertionError: assert 33.0 == 0.3 ± 0.01", None),
        ("Error: Timeout of 2000ms exceeded.", "timeout"),
        ("SocketTimeoutException: Read timed out", "network"),
        ("HTTPError: 503 Server Error", "network"),
        ("Error: listen EADDRINUSE :::3000", "port"),
        ("OSError: [Errno 39] Directory not empty", "file"),
        (": WARNING: DATA RACE", "race"),
        ("RuntimeError: CUDA out of memory", "memory"),
        ("AssertionError: assert ['b', 'a'] == ['a', 'b']", "order"),
        ("AssertionFailedError: expected: <[1, 2]> but was: <[2, 1]>", "order"),
        ("AssertionError: assert [1, 2] == [1, 3]", None),
        ("AssertionError: assert config.timeout == 503", None),
        ("TypeError: get() got an unexpected keyword argument 'timeout'", None),
    ],
)
def test_cause_category_requires_supporting_text(error, cause):
    error_type, _, message = error.partition(": ")
    assert infer_cause_category(Failure(error_type=error_type, message=message)) == cause


@given(st.lists(st.tuples(st.floats(1, 10), st.floats(1e-12, 0.1)), min_size=1))
def test_suggested_tolerance_covers_all_violations_with_margin(pairs):
    tolerance = summarize_violations([ToleranceViolation(ratio, rtol, 0) for ratio, rtol in pairs]).suggested_tolerance
    assert 1.49 < tolerance.margin <= 3
    assert tolerance.rtol == pytest.approx(max(ratio * rtol for ratio, rtol in pairs) * tolerance.margin)


@pytest.mark.parametrize("large_violation", [ToleranceViolation(500, 0.01, 0), ToleranceViolation(is_non_finite=True)])
def test_large_violation_suppresses_suggested_tolerance(large_violation):
    assert summarize_violations([ToleranceViolation(1.1, 0.01, 0), large_violation]).suggested_tolerance is None


def test_rounding_error_against_zero_suggests_absolute_tolerance():
    tolerance = summarize_violations(
        [ToleranceViolation(None, 1e-7, 0, absolute_error=1e-17, is_expected_zero=True)]
    ).suggested_tolerance
    assert (tolerance.rtol, tolerance.atol) == (None, 2e-17)


@pytest.mark.parametrize(
    ("runner", "test", "file", "seed", "command"),
    [
        ("pytest", "t.py::test[a b]", None, "--randomly-seed=4", "pytest 't.py::test[a b]' --randomly-seed=4"),
        ("junit", "t.TestA.test_b[1.5]", "/home/ci/work/x/x/t.py", None, "pytest 't.py::TestA::test_b[1.5]'"),
        ("unittest", "a.Case.test_b[size=2]", None, "4", "python -m unittest a.Case.test_b"),
        ("unittest", "test_a.test_b", None, "MY_SEED=4", "MY_SEED=4 python -m nose test_a:test_b"),
        ("go", "go.example/a.TestB/c.d", None, None, r"go test -count=1 go.example/a '-run=^TestB$/^c\.d$'"),
        ("maven", "a.BTest.c[1]", None, None, "mvn test '-Dtest=a.BTest#c' -Dsurefire.failIfNoSpecifiedTests=false"),
        ("jest", "a › b (c)", "a.test.js", "-4", r"npx jest a.test.js '--testNamePattern=b \(c\)' --seed=-4"),
        ("nextest", "shop::api cart::adds", None, None, "cargo nextest run -- --exact cart::adds"),
        ("rspec", "Cart adds", "a_spec.rb", "4", "bundle exec rspec a_spec.rb '--example=Cart adds' --seed=4"),
        ("pytest", "t.py::test", None, "$(id)", "pytest t.py::test"),
        ("pytest", "--basetemp=t.py::test", None, None, None),
        ("unittest", "A docstring's first line.", None, None, None),
        ("karma", "Cart adds", None, None, None),
    ],
)
def test_reproduction_command_per_runner(runner, test, file, seed, command):
    commands = build_reproduction_commands(Failure(test, runner=runner, file=file, seed=seed))
    assert (commands and (commands.seeded or commands.unseeded)) == command


@given(st.sampled_from(sorted(RUNNER_COMMANDS)), untrusted_text | st.text("a'\"$();& .:/", min_size=1))
def test_shell_passes_test_name_to_runner_unchanged(name, test):
    runner, commands = RUNNER_COMMANDS[name], build_reproduction_commands(Failure(test, runner=name, file="a b"))
    if commands:
        arguments = commands.unseeded.removeprefix(runner.command)
        echoed = subprocess.run(["sh", "-c", f"printf '%s\\n' {arguments}"], capture_output=True, text=True, check=True)
        assert echoed.stdout.splitlines() == [word for word in runner.build_arguments(test, "a b") if word]
