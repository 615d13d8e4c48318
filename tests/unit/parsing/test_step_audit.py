"""Whether a step with a failed test is complete."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.failure import FailureKind
from bot.parsing.shell.parser import MAX_SCRIPT_LENGTH
from tests.support.step_logs import (
    FAILED_GO_RUN,
    FAILED_MOCHA_RUN,
    FAILED_RUN,
    PASSED_RUN,
    load_log,
    parse_failed_step,
    parse_gate_output,
    parse_log,
)


@pytest.mark.parametrize("prefix", ["", "2026-03-02T10:00:00.1234567Z "])
@pytest.mark.parametrize(
    ("name", "is_complete", "hidden_error"),
    [
        ("coverage", True, None),
        ("make-test", True, None),
        ("make-nested", True, None),
        ("npm-nested", True, None),
        ("npm-workspaces", True, None),
        ("nx-one-failure", True, None),
        ("pnpm-one", True, None),
        ("turbo-continue", True, None),
        ("yarn-workspaces", True, None),  # Only a reference run shows the skipped workspace.
        ("npm-chain", False, None),
        ("lerna-stopped", False, None),
        ("pnpm-stopped", False, None),
        ("pnpm-skipped-dependent", False, None),
        ("turbo-stopped", False, None),
        ("make-keep-going", False, "no licence header"),
        ("nox", False, "no licence header"),
        ("npm-workspaces-second-failure", False, "icons are unused"),
        ("nx-second-failure", False, "icons are unused"),
        ("turbo-second-failure", False, "icons are unused"),
    ],
)
def test_real_tool_output(name, is_complete, hidden_error, prefix):
    result = parse_log("".join(f"{prefix}{line}\r\n" for line in load_log(name).splitlines()))
    assert result.complete == is_complete
    assert [failure.kind for failure in result.failures] == [FailureKind.TEST] + [FailureKind.OTHER] * bool(
        hidden_error
    )
    assert not hidden_error or hidden_error in result.failures[1].excerpt


@pytest.mark.parametrize(
    "script",
    [
        "pytest unit\npytest integration",
        "pytest && mypy .",
        "uv run --with pytest-cov pytest \\\n  -q unit\nuv run ruff check",
        "coverage run -m pytest\ncoverage report",
        "pytest\ncoverage xml --fail-under=90",
        "pytest\n./verify-schema",
        "pytest\ngit diff --exit-code",
        "pytest\ntest -f dist/app.whl",
        "pytest\npython setup.py sdist",
        "pytest\nmake html",
        'pytest\nif [ "$OS" = Linux ]; then mypy .; fi',
        "pytest || { cat server.log; exit 1; }\nmypy .",
        "pytest 2>&1 | tee out.log\nnpm run build",
        "find . -name 'test_*.py' | xargs pytest\nmypy .",
        "for suite in unit integration; do pytest $suite; done",
        "for suite in packages/*; do (cd $suite && pytest); done",
        "run_all() { pytest; mypy .; }\nrun_all",
        "docker compose run --rm app sh -c 'pytest && mypy .'",
        "make test lint",
        "make test\npytest integration",
        "./check-schema.sh || status=1\npytest\nexit $status",
        "set +e\n./check-schema.sh\nstatus=$?\npytest",
        "pytest || status=1\nrobot acceptance\nexit $status",
        "pytest\n" + "echo padding\n" * (MAX_SCRIPT_LENGTH // 13 + 1),
        "pytest" + " && echo" * 1000,
    ],
    ids=lambda script: script[:60],
)
def test_script_with_an_unaccounted_check_is_incomplete(script):
    assert not parse_failed_step(script).complete


@pytest.mark.parametrize(
    "script",
    [
        "pytest",
        "pip install -e .\nruff check\nmypy .\npython -m pytest",
        "sudo -E apt-get install make gcc\n./prepare-test-db.sh\npytest",
        "pytest\necho 'mypy && done'\ncp out.xml reports/\ncd ..\nrm -rf build # then mypy",
        "coverage run -m pytest\ncoverage xml\ncodecov\ndocker compose down",
        "pytest\nbash <(curl -s https://codecov.io/bash)",
        "pytest\ncat <<EOF\nmypy .\nEOF",
        "pytest 2>&1 | tee out.log | grep -v DEBUG",
        "pytest\nmypy . || true",
        "pytest || ./dump-diagnostics.sh",
        "if ! pytest; then ./dump-diagnostics.sh; exit 1; fi",
        'if [ "$FULL" ]; then pytest; else pytest unit; fi',
        "case $SUITE in unit) pytest;; lint) mypy .;; esac",
        "for attempt in 1 2 3; do pytest && break; done",
        "./server &\npytest\nkill %1",
        "make build\nmake test",
    ],
)
def test_script_whose_other_commands_passed_or_check_nothing_is_complete(script):
    assert parse_failed_step(script).complete


def test_summaries_identify_the_failed_command():
    script = "pytest unit\npytest integration"
    assert parse_failed_step(script, PASSED_RUN + FAILED_RUN).complete
    assert not parse_failed_step(f"{script}\npytest e2e", PASSED_RUN + FAILED_RUN).complete
    assert parse_failed_step("for suite in a b; do pytest $suite; done", PASSED_RUN + FAILED_RUN).complete


def test_make_error_identifies_the_failed_target():
    script, error = "make test-unit\nmake test-e2e", "make: *** [Makefile:2: {}] Error 1\n"
    assert parse_failed_step(script, FAILED_RUN + error.format("test-e2e")).complete
    assert not parse_failed_step(script, FAILED_RUN + error.format("test-unit")).complete


def test_later_command_is_accounted_for_by_its_own_result():
    script = "pytest || status=1\nmypy .\nexit $status"
    assert parse_failed_step(script, FAILED_RUN + "Success: no issues found in 3 source files\n").complete
    assert not parse_failed_step(script).complete
    assert not parse_failed_step("pytest a || pytest a --lf\npytest b", FAILED_RUN + FAILED_RUN).complete


def test_pytest_cov_table_is_not_the_result_of_a_later_coverage_report():
    output = FAILED_RUN.replace("1 failed", "TOTAL   10   1   90%\n1 failed")
    assert not parse_failed_step("pytest --cov\ncoverage report", output).complete


def test_powershell_continuation_is_one_command():
    shell = "C:\\Program Files\\PowerShell\\7\\pwsh.EXE -command \". '{0}'\""
    assert parse_failed_step(".venv\\Scripts\\pytest.exe `\n  unit\nWrite-Host done", shell=shell).complete


@pytest.mark.parametrize(
    ("echo", "is_complete"),
    [
        ("pytest unit && mypy .\n", False),
        ("cd api && pytest \\\n\tunit && \\\n\tmypy .\n", False),
        ("pytest unit && rm -r build\n", True),
        ("> shop@1.0.0 test\n> pytest && eslint .\n\n", False),
        ("> test\n> pytest && eslint .\n\n", False),
        ("$ pytest && eslint .\n", False),
        ("> shop@1.0.0 test\n> npm run seed && pytest\n\n> shop@1.0.0 seed\n> ./a && ./b\n\n", True),
    ],
)
def test_echoed_recipe_or_package_script(echo, is_complete):
    assert parse_failed_step("make test", echo + FAILED_RUN).complete == is_complete


def test_jenkins_check_traced_after_the_failure_has_an_unknown_status():
    log = "[Pipeline] sh\n+ pytest\n" + FAILED_RUN + "{}ERROR: script returned exit code 1\n"
    assert not parse_log(log.format("+ ./verify-schema\n")).complete
    assert parse_log(log.format("+ rm -r build\n[Pipeline] sh\n+ ./notify\n")).complete


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("Coverage failure: total of 81 is less than fail-under=90", FailureKind.OTHER),
        ("3 tests, 2 passed, 1 failed", FailureKind.OTHER),
        ("[info] *** 2 TESTS FAILED ***", FailureKind.OTHER),
        ("/src/CartTests.cs(4,2): error xUnit1031: Do not block [/src/Cart.csproj]", FailureKind.BUILD),
        ("/src/CartTests.cs(4,2): error NUnit2005: Use Assert.That [/src/Cart.csproj]", FailureKind.BUILD),
    ],
)
def test_second_failure_inside_a_wrapper_is_listed(line, kind):
    result = parse_failed_step("./ci.sh", f"{FAILED_RUN}{line}\n")
    assert [failure.kind for failure in result.failures] == [FailureKind.TEST, kind]


@pytest.mark.parametrize(
    ("script", "environment", "output"),
    [
        ("go test \\\n  -failfast ./...", {}, FAILED_GO_RUN),
        ("go test ./...", {"GOFLAGS": "-mod=mod -failfast"}, FAILED_GO_RUN),
        ("export GOFLAGS=-failfast\nmake test", {}, FAILED_GO_RUN),
        ("go test $EXTRA ./...", {"EXTRA": "-failfast"}, FAILED_GO_RUN),
        ("make test TESTARGS=-failfast", {}, FAILED_GO_RUN),
        ("npx mocha \\\n  -b", {}, FAILED_MOCHA_RUN),
        ("npx mocha", {"MOCHA_OPTIONS": "--bail"}, FAILED_MOCHA_RUN),
        ("pytest", {"PYTEST_ADDOPTS": "-q -x"}, FAILED_RUN),
    ],
)
def test_indirect_fail_fast_option_is_incomplete(script, environment, output):
    assert parse_failed_step("make test", output).complete
    assert not parse_failed_step(script, output, environment=environment).complete


def test_gate_header_shows_inline_script_and_environment():
    assert parse_gate_output(["pytest", "-k", "a && b"], FAILED_RUN).complete
    assert not parse_gate_output(["sh", "-c", "pytest\nmypy ."], FAILED_RUN).complete
    assert not parse_gate_output(["go", "test"], FAILED_GO_RUN, {"GOFLAGS": "-failfast"}).complete


SHELL_TOKENS = (
    "pytest mypy make test && || | & ; \n ( ) { } if then else fi for in do done ' \" $( $x ` <<E f() f sh -c é"
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(SHELL_TOKENS.split(" ")), max_size=25))
def test_any_script_keeps_the_test_failure(tokens):
    assert parse_failed_step(" ".join(tokens)).failures[0].test == "unit/test_cart.py::test_refund"
