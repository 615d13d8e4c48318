import json

import pytest
from typer.testing import CliRunner

from bot.cli.app import app
from tests.support.samples import TIMEOUT_FAILURE, UPLOAD_TEST, build_pytest_log

PULL = {"number": 12, "author": "ada", "fork": True, "base_commit": None, "changed_files": None}


def build_job_line(hour, **fields):
    job = {"id": str(hour), "finished_at": f"2026-03-02T{hour:02}:00:00Z", "job": "test", "attempt": 1, "commit": "a"}
    return json.dumps(
        job
        | {"conclusion": "failure", "branch": "main", "log": build_pytest_log(TIMEOUT_FAILURE), "pull": None}
        | fields
    )


HISTORY = [
    build_job_line(1),
    build_job_line(2, attempt=2, conclusion="success", log=None),
    build_job_line(3, commit="b", pull=PULL),
    build_job_line(4, commit="c", log=None),
    build_job_line(5, commit="d", conclusion="cancelled"),
]


def run_replay(text, *options):
    return CliRunner().invoke(app, ["replay", *options, "-"], input=text)


def test_failed_job_is_classified_from_preceding_lines():
    rows = [json.loads(row) for row in run_replay("\n".join(HISTORY), "--json").stdout.splitlines()]
    assert [(row["id"], row["excused"], *[(f["test"], f["verdict"]) for f in row["failures"]]) for row in rows] == [
        ("1", False, (UPLOAD_TEST, "new")),
        ("3", True, (UPLOAD_TEST, "flaky")),
        ("4", False, (None, "unknown")),
    ]
    assert "1 of 2 other runs" in rows[1]["failures"][0]["reason"]


def test_text_output_has_reasons_and_total():
    output = run_replay("\n".join(HISTORY)).stdout
    assert "3: test on pull request 12: excused" in output
    assert output.endswith("3 failed jobs, 1 excused\n")


def test_spaces_around_names_are_ignored():
    padded = [build_job_line(1, job=" test ", commit="a ", branch=" main"), *HISTORY[1:]]
    assert run_replay("\n".join(padded)).stdout == run_replay("\n".join(HISTORY)).stdout


def test_windows_file_gives_same_result():
    assert run_replay("\ufeff" + "\r\n\r\n".join(HISTORY)).stdout == run_replay("\n".join(HISTORY)).stdout


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("{", "line 2: each line must be one JSON object"),
        ("[]", "line 2: each line must be one JSON object"),
        (build_job_line(2, conclusion="red"), "line 2: conclusion: Input should be 'success', "),
        (build_job_line(2, finished_at="yesterday"), "line 2: finished_at: "),
        (build_job_line(2, pull={"number": 3, "author": "ada"}), "line 2: pull.fork: Field required"),
        (build_job_line(1), "line 2: the id '1' is on line 1 too"),
        (build_job_line(2, finished_at="2026-01-01T00:00:00Z"), "line 2: it finished long before"),
    ],
)
def test_invalid_line_is_reported_with_its_number(bad, message):
    result = run_replay(f"{build_job_line(1)}\n{bad}\n")
    assert result.exit_code == 1
    assert message in result.stderr


def test_empty_file_is_rejected():
    assert "holds no jobs" in run_replay("\n").stderr
