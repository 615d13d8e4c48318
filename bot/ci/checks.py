"""The fallback provider for any other CI system. It parses the text and annotations of a check run."""

from dataclasses import replace

from bot.ci.provider import InfrastructurePatterns, OutputNotFoundError, RerunRefusedError, RerunScope
from bot.domain.ci import JobReference, RunReference
from bot.domain.failure import Failure, FailureKind, ParseResult
from bot.github.errors import GitHubNotFoundError
from bot.github.external_ci import Annotation
from bot.github.repository import RepositoryApi
from bot.parsing.cleaning import clean_lines
from bot.parsing.logs import parse_log
from bot.parsing.merging import merge_reports_into_log
from bot.parsing.traces.parser import parse_trace

CHECKS_PROVIDER_NAME = "checks"


class ChecksProvider:
    name = CHECKS_PROVIDER_NAME
    rerun_scope = RerunScope.NONE

    def __init__(self, github: RepositoryApi) -> None:
        self._github = github

    def fetch_job_output(self, job: JobReference, custom_patterns: InfrastructurePatterns) -> ParseResult:
        check_run_id = job.run.get_build().check_run_id
        result = self._fetch_check_output(check_run_id, custom_patterns) if check_run_id else ParseResult()
        if not job.failed:  # The text of a passed check can be the reference for a failed one.
            return ParseResult(work=result.work, stress_summaries=result.stress_summaries)
        if not result.failures:
            raise OutputNotFoundError("its CI gave GitHub no failures, and nothing was uploaded")
        return result

    def rerun_jobs(self, run: RunReference, job: JobReference | None = None) -> None:
        raise RerunRefusedError("only its own CI can run it again")

    def _fetch_check_output(self, check_run_id: int, custom_patterns: InfrastructurePatterns) -> ParseResult:
        api = self._github.external_ci
        try:
            output = api.fetch_check_run(check_run_id).output
            annotations = api.fetch_annotations(check_run_id) if output.annotations_count else []
        except GitHubNotFoundError:
            return ParseResult()
        text = parse_log([f"{output.summary}\n{output.text}\n".encode(errors="replace")], custom_patterns)
        # The text is a summary, so only a runner's own test count proves that it lists every failure.
        is_counted = text.complete and all(failure.test for failure in text.failures)
        # Drop unrecognized errors, which are sentences such as "The job failed".
        recognized = tuple(failure for failure in text.failures if failure.test or failure.kind != FailureKind.OTHER)
        text = replace(text, failures=recognized)
        annotated_failures = tuple(
            _parse_annotation(annotation) for annotation in annotations if annotation.annotation_level == "failure"
        )
        result = merge_reports_into_log(
            text, [ParseResult(annotated_failures, complete=True)], reports_belong_to_job=True
        )
        is_complete = is_counted and len(result.failures) == len(text.failures)
        return ParseResult(
            result.failures,
            is_complete,
            work=text.work,
            needs_reference=text.needs_reference,
            stress_summaries=text.stress_summaries,
        )


def _parse_annotation(annotation: Annotation) -> Failure:
    """Parse `annotation`. Its title is a test name only if it has a stack trace; otherwise it may be a lint rule."""
    lines = clean_lines(annotation.raw_details or annotation.message)
    trace = parse_trace(lines)
    return trace.build_failure((trace.depth and annotation.title) or None, lines, file=annotation.path)
