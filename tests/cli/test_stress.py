"""`flakebot stress`, around real processes."""

import json
import signal
import sys
from pathlib import Path

import pytest

from tests.cli.stress_project import FLAKEBOT, FLAKY_TEST, PYTEST, Project, wait_until

FAIL_EVEN_RUNS = "[ $((FLAKEBOT_STRESS_RUN % 2)) = 1 ]"
HANG_WITH_CHILD = "(trap '' TERM; exec sleep 100) & echo $! > ../pid.tmp; mv ../pid.tmp ../pid; wait"


@pytest.fixture
def project(tmp_path):
    return Project.create_in_directory(tmp_path)


def get_counts(summary):
    return summary["result"], summary["run_count"], summary["failed_run_count"]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("script", "options", "expected_status", "expected_counts"),
    [
        ("true", [], 0, ("stable", 6, 0)),
        ("echo 'Error: expected by the test'", ["--cpu-load", "1"], 0, ("stable", 6, 0)),
        (FAIL_EVEN_RUNS, [], 1, ("flaky", 6, 3)),
        (FAIL_EVEN_RUNS, ["--parallel", "3"], 1, ("flaky", 6, 3)),
        (FAIL_EVEN_RUNS, ["--fail-fast"], 1, ("flaky", 2, 1)),
        ('echo "lost item $$"; exit 3', [], 1, ("broken", 6, 6)),
        ("kill -SEGV $$", [], 1, ("broken", 6, 6)),
        ("echo '=== 1 passed, 1 rerun in 0.1s ==='", [], 1, ("broken", 6, 6)),
    ],
)
def test_plain_script(project, script, options, expected_status, expected_counts):
    status, summary = project.run_stress("--runs", "6", *options, "--", "sh", "-c", script)
    assert (status, get_counts(summary), summary["baseline"]) == (expected_status, expected_counts, None)
    assert [failure["count"] for failure in summary["failures"]] == [count for count in expected_counts[2:] if count]


def test_failures_are_grouped_and_their_output_is_kept(project):
    script = """\
import os
run_number = int(os.environ["FLAKEBOT_STRESS_RUN"])
print("seed:", 1000 + run_number, flush=True)
if run_number % 2 == 0:
    raise TimeoutError(f"no answer from 127.0.0.1:{40000 + run_number}")
if run_number == 5:
    raise KeyError("offset")
"""
    project.commit_files({"check.py": script})
    _, summary = project.run_stress("--runs", "6", "--", sys.executable, "check.py")
    failures = [(failure["error_type"], failure["count"], failure["seeds"]) for failure in summary["failures"]]
    assert failures == [("TimeoutError", 3, ["1002", "1004", "1006"]), ("KeyError", 1, ["1005"])]
    names = sorted(path.name for path in Path(summary["output_directory"]).iterdir())
    assert names == ["run-2.log", "run-4.log", "run-5.log", "run-6.log"]


def test_text_report_of_pytest(project):
    project.commit_files({"test_cart.py": FLAKY_TEST})
    result = project.run_command(FLAKEBOT, "stress", "--runs", "2", "--", *PYTEST)
    assert result.stdout.startswith("flakebot stress: flaky: 1 of 2 runs failed (50%; 95% interval 9.5% to 91%)")
    assert "In 1 of 2 runs: test_cart.py::test_total" in result.stdout
    assert "Likely cause: a timeout" in result.stdout


@pytest.mark.parametrize(
    "command",
    [[*PYTEST, "-k", "absent"], [*PYTEST, "absent.py"], PYTEST, ["absent-runner"], ["sh", "-c", "absent-runner"]],
)
def test_run_without_a_test_is_an_error(project, command):
    project.commit_files({"test_cart.py": "import pytest\n\ndef test_total(): pytest.skip()\n"})
    status, summary = project.run_stress("--", *command)
    assert (status, summary["result"]) == (2, "error")


def test_cached_result_is_an_error(project):
    status, summary = project.run_stress("--", "printf", r"ok  \texample.com/shop/cart\t(cached)\n")
    assert (status, "-count=1" in summary["error"]) == (2, True)


def test_go_cache_is_disabled_and_other_flags_are_kept(project):
    project.variables["GOFLAGS"] = "-tags=slow"
    assert project.run_stress("--runs", "1", "--", "sh", "-c", '[ "$GOFLAGS" = "-count=1 -v -tags=slow" ]')[0] == 0


def test_timeout_kills_the_process_group(project, tmp_path):
    status, summary = project.run_stress("--runs", "1", "--timeout", "1s", "--", "sh", "-c", HANG_WITH_CHILD)
    assert (status, summary["failures"][0]["error_type"]) == (1, "Timeout")
    wait_until(lambda: not is_running(int((tmp_path / "pid").read_text())))


def test_time_limit_ends_the_runs(project):
    status, summary = project.run_stress("--time-limit", "3", "--", "sleep", "0.1")
    assert (status, summary["result"]) == (0, "stable")
    assert project.run_stress("--time-limit", "0.2", "--", "sleep", "100")[0] == 2


def test_hang_until_the_time_limit_is_a_failure(project):
    _, summary = project.run_stress("--time-limit", "8", "--", "sh", "-c", f"{FAIL_EVEN_RUNS} || sleep 100")
    assert get_counts(summary) == ("flaky", 2, 1)


def test_interrupt_reports_the_finished_runs(project, tmp_path):
    script = f"if [ $FLAKEBOT_STRESS_RUN = 4 ]; then {HANG_WITH_CHILD}; fi; {FAIL_EVEN_RUNS}"
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores SIGINT.
    with project.start_stress("--", "sh", "-c", script) as process:
        signal.signal(signal.SIGINT, previous_handler)
        wait_until((tmp_path / "pid").exists)
        process.send_signal(signal.SIGINT)
        summary = json.load(process.stdout)
    assert (process.returncode, get_counts(summary), summary["interrupted"]) == (130, ("flaky", 3, 1), True)
    wait_until(lambda: not is_running(int((tmp_path / "pid").read_text())))


@pytest.mark.parametrize(
    ("baseline_script", "fixed_script", "expected_status", "expected_counts", "expected_baseline"),
    [
        (FAIL_EVEN_RUNS, "true", 0, ("fixed", 14, 0), ("flaky", 14, 7)),
        (FAIL_EVEN_RUNS, f"{FAIL_EVEN_RUNS} # edited", 1, ("not-fixed", 2, 1), ("flaky", 14, 7)),
        ("[ $FLAKEBOT_STRESS_RUN != 3 ]", "true", 0, ("inconclusive", 20, 0), ("flaky", 20, 1)),
        (
            f"echo '2 passed in 1s'; {FAIL_EVEN_RUNS}",
            "echo '1 passed, 1 skipped in 1s'",
            0,
            ("inconclusive", 14, 0),
            ("flaky", 14, 7),
        ),
    ],
)
def test_baseline(project, baseline_script, fixed_script, expected_status, expected_counts, expected_baseline):
    project.commit_files({"check.sh": baseline_script})
    project.commit_files({"check.sh": fixed_script})
    status, summary = project.run_stress("--runs", "20", "--baseline", "HEAD~", "--", "sh", "check.sh")
    assert (status, get_counts(summary)) == (expected_status, expected_counts)
    assert summary["baseline"] == dict(zip(("result", "run_count", "failed_run_count"), expected_baseline, strict=True))
    assert project.run_git("status", "--short", "--branch") == "## main"


def test_fix_of_the_same_size_does_not_run_stale_bytecode(project):
    project.commit_files({"limits.py": "LIMIT = 1\n"})
    commit = project.commit_files({"limits.py": "LIMIT = 2\n"})
    project.run_git("checkout", "--detach")
    command = [sys.executable, "-S", "-c", "import limits; assert limits.LIMIT == 2"]
    project.run_command(*command)
    assert project.run_stress("--baseline", "HEAD~", "--", *command)[1]["result"] == "fixed"
    assert (project.run_git("rev-parse", "HEAD"), project.run_git("branch", "--show-current")) == (commit, "")


def test_sigterm_restores_the_checkout_and_saves_edits(project, tmp_path):
    project.commit_files({"check.sh": f"echo edited >> notes.txt; {HANG_WITH_CHILD}", "notes.txt": "old\n"})
    project.commit_files({"check.sh": "true", "notes.txt": "new\n"})
    with project.start_stress("--baseline", "HEAD~", "--", "sh", "check.sh") as process:
        wait_until((tmp_path / "pid").exists)
        process.terminate()
        process.communicate()
    assert (process.returncode, project.run_git("status", "--short", "--branch")) == (143, "## main")
    assert "+edited" in next(tmp_path.glob("flakebot-stress-*/*.patch")).read_text()


def test_unusable_baseline_is_refused(project):
    project.commit_files({"README.md": ""})
    project.commit_files({"check.sh": "true"})

    def get_error(revision):
        status, summary = project.run_stress(f"--baseline={revision}", "--", "sh", "check.sh")
        assert (status, project.run_git("branch", "--show-current")) == (2, "main")
        return summary["error"]

    assert "not a commit" in get_error("--force")
    assert "check.sh does not exist" in get_error("HEAD~")
    (project.directory / "check.sh").write_text("false")
    assert "clean work tree" in get_error("HEAD")
    assert (project.directory / "check.sh").read_text() == "false"
