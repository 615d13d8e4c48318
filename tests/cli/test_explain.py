import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from tests.support.paths import OUTPUT_FIXTURES

LOG = OUTPUT_FIXTURES / "pytest/tb_auto.log"
REPORT = OUTPUT_FIXTURES / "junit/pytest.xml"


def run_explain(*arguments, stdin=None):
    return CliRunner().invoke(app, ["explain", *map(str, arguments)], input=stdin)


def parse_json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_json_lists_failures_with_known_paths():
    result = run_explain("--json", "--known", REPORT, "--known", OUTPUT_FIXTURES / "unittest/verbose.log", LOG)
    [row] = parse_json_lines(result)
    assert (result.exit_code, row["path"], row["complete"]) == (0, str(LOG), True)
    expected = {"test": "tests/test_cart.py::test_total", "error_type": "AssertionError", "message": "assert 90 == 100"}
    expected |= {"line": 10, "passed_on_retry": False, "seed": None, "tolerance_ratio": None, "known": [str(REPORT)]}
    assert expected.items() <= row["failures"][0].items()
    assert ">       assert total == 100" in row["failures"][0]["excerpt"]


def test_standard_input_accepts_log_or_report():
    log, report = (parse_json_lines(run_explain("--json", "-", stdin=path.read_bytes()))[0] for path in (LOG, REPORT))
    assert log["failures"][0]["signature"] == report["failures"][0]["signature"]


def test_unreadable_file_is_reported_and_others_are_parsed(tmp_path):
    (tmp_path / "a.xml").write_text("not a report")
    (tmp_path / "b.log").write_bytes(LOG.read_bytes())
    result = run_explain("--json", tmp_path, tmp_path / "missing.log")
    assert [(row.get("error", "")[:7], len(row["failures"])) for row in parse_json_lines(result)] == [
        ("not XML", 0),
        ("", 3),
        ("No such", 0),
    ]
    assert result.exit_code == 1


def test_text_output_has_summary_and_failures():
    output = run_explain("--known", OUTPUT_FIXTURES / "pytest/early_stop.log", LOG).stdout
    assert output.startswith(f"{LOG}: 3 failures\n\nKNOWN FLAKE tests/test_cart.py::test_total (line 10)\n")
    assert "\nFAILED tests/test_cart.py::test_till" in output


def run_explain_process(*arguments, **options):
    command = [sys.executable, "-m", "flakebot", "explain", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_heavy_libraries_are_not_imported(options):
    imports = run_explain_process(*options, LOG, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "re2" in imported
    assert not imported & {"flask", "celery", "sqlalchemy", "github", "requests", "pydantic", "rich", "jinja2", "lxml"}
    assert not imported & {"yaml", "workers", "bot.cli.app", "typer"}


@pytest.mark.parametrize(
    "arguments", [[LOG, REPORT], [LOG, "--json"], ["-"], ["--known", REPORT, LOG], ["missing.log"], ["--json"]]
)
def test_process_and_app_give_the_same_result(arguments):
    process, expected = run_explain_process(*arguments, input=""), run_explain(*arguments, stdin="")
    assert (process.returncode, process.stdout) == (expected.exit_code, expected.stdout)


def test_tolerance_violation_is_diagnosed(tmp_path):
    log = tmp_path / "unit.log"
    log.write_text(
        "=== FAILURES ===\n___ test_rate ___\n\n>       assert rate == approx(0.3, abs=0.01)\n"
        "E       assert 0.312 == 0.3 ± 0.01\n\ntest_tax.py:4: AssertionError\n"
        "--- Captured stdout call ---\nUse TAX_SEED=77 to repeat this.\n"
        "=== short test summary info ===\nFAILED test_tax.py::test_rate\n=== 1 failed in 0.1s ===\n",
        encoding="utf-8",
    )
    [failure] = parse_json_lines(run_explain("--json", log))[0]["failures"]
    assert (failure["tolerance_ratio"], failure["seed"], failure["cause"]) == (1.2, "77", "tolerance")
    output = run_explain(log).stdout
    assert "Miss: 1.20 times the tolerance. An absolute tolerance of `0.02` would have covered it" in output
    assert "Reproduce: TAX_SEED=77 pytest test_tax.py::test_rate\n" in output
