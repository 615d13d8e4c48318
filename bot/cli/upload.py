"""`flakebot upload`: read a job's logs and reports, and send the failures in them to the service."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.domain.failure import ParseError, ParseResult
from bot.domain.uploads import encode_upload, truncate_upload
from bot.parsing.files import parse_file
from bot.parsing.formats import CHUNK_BYTES, is_report
from bot.parsing.merging import merge_job_results
from bot.parsing.redaction import redact_failure
lazy from bot.cli.ci_client import send_service_request
lazy from bot.cli.ci_variables import detect_ci_job, find_jenkins_head_commit
lazy from bot.parsing.archives import is_log_or_report, is_non_report_document


def run_upload_command(
    paths: Annotated[
        list[Path], typer.Argument(help="Logs, test reports, directories of them, or - for standard input.")
    ],
    commit: Annotated[
        str | None, typer.Option("--commit", help="The full SHA; for a pull request, of its head.")
    ] = None,
    branch: Annotated[str | None, typer.Option("--branch", help="The branch that was built.")] = None,
    pull: Annotated[int | None, typer.Option("--pull", help="The pull request's number.")] = None,
    job: Annotated[str | None, typer.Option("--job", help="The job's name.")] = None,
    attempt: Annotated[int | None, typer.Option("--attempt", help="1, and higher for each re-run.")] = None,
    url: Annotated[str | None, typer.Option("--url", help="The build's page.")] = None,
    check: Annotated[str, typer.Option("--check", help="The check on GitHub whose whole output this is.")] = "",
) -> None:
    """Send the failures in a CI job's logs and reports to flakebot. It never fails the job."""
    try:
        detected = detect_ci_job()
        job_fields = {
            "commit": commit or find_jenkins_head_commit(detected.commit) or detected.commit,
            "branch": branch or detected.branch,
            "pull_number": pull or detected.pull_number,
            "job": job or detected.job,
            "attempt": attempt or detected.attempt,
            "url": url or detected.url,
        }
        body = _validate_job_fields(job_fields, check)
        parsed = _parse_paths(paths)
        result = truncate_upload(body, parsed)
        send_service_request("POST", "/api/uploads", data=encode_upload(body, result), allow_redirects=False)
    except Exception as error:  # No error may fail the job.
        typer.echo(f"flakebot: nothing was uploaded: {error}", err=True)
    else:
        failures = f"{len(result.failures)} failure{'s' * (len(result.failures) != 1)}"
        failures = failures if result is parsed else f"the first {failures}"
        typer.echo(f"flakebot: uploaded {failures} of {body['job']} at {body['commit'][:7]}")


def _validate_job_fields(fields: dict[str, Any], check: str) -> dict[str, Any]:
    fields |= {"job": fields["job"] or check, "commit": fields["commit"].strip().lower(), "check_name": check}
    if missing := [f"--{name}" for name in ("commit", "job") if not fields[name]]:
        raise ParseError(f"this CI's variables do not say which job this is; give {' and '.join(missing)}")
    if not re.fullmatch("[0-9a-f]{40}", fields["commit"]):
        raise ParseError(f"{fields['commit']!r} is not a full SHA; give --commit $(git rev-parse HEAD)")
    return {name: value for name, value in fields.items() if value}


def _parse_paths(paths: list[Path]) -> ParseResult:
    logs: list[ParseResult] = []
    reports: list[ParseResult] = []
    for path in paths:
        for file in _list_output_files(path) or [path]:
            (reports if is_report(file.name, b"") else logs).append(_parse_path(file))
    result = merge_job_results(logs, reports)
    return replace(result, failures=tuple(map(redact_failure, result.failures)))


def _list_output_files(directory: Path) -> list[Path]:
    """List the logs and reports in `directory`. An empty log is skipped, but an empty report is a truncated one."""

    def is_relevant(file: Path) -> bool:
        with file.open("rb") as stream:
            head = stream.read(CHUNK_BYTES)
        return not is_non_report_document(file.name, head) and bool(head.strip() or is_report(file.name, head))

    files = sorted(file for file in directory.rglob("*") if file.is_file())
    names = {file.name for file in files}
    return [file for file in files if is_log_or_report(file.name, names) and is_relevant(file)]


def _parse_path(path: Path) -> ParseResult:
    """Parse `path`. An unreadable file makes the result incomplete, because it may hold another failure."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as stream:
            return parse_file(path.name, stream)
    except IsADirectoryError:
        problem = "the directory holds no logs or reports"
    except OSError as error:
        problem = error.strerror or "it cannot be opened"
    except ParseError as error:
        problem = str(error)
    typer.echo(f"flakebot: {path}: {problem}", err=True)
    return ParseResult(doubted=True)
