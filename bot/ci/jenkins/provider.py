"""The Jenkins provider. A build is an attempt of a run, and its stages are the jobs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field

from bot.ci.external import convert_build_to_job, mark_private
from bot.ci.jenkins.builds import BUILD_FIELDS, BuildRecord, JenkinsBuild, fetch_jenkins_build
from bot.ci.jenkins.client import JenkinsClient
from bot.ci.jenkins.reports import fetch_suites, parse_suites, select_stage_suites
from bot.ci.jenkins.stages import Stage, build_nodes_path, fetch_stages, is_result_explained_by_stages
from bot.ci.jenkins.urls import is_job_url, parse_build_addresses
from bot.ci.provider import (
    InfrastructurePatterns,
    OutputNotFoundError,
    ProviderUnavailableError,
    RerunRefusedError,
    RerunScope,
)
from bot.domain.ci import BuildInfo, BuildReference, JobInfo, JobReference, RunReference
from bot.domain.failure import ParseResult
from bot.parsing.logs import parse_log
from bot.parsing.merging import merge_reports_into_log
from config.environment.settings import Settings

BUILD_CHECK_NAME, TEST_CHECK_PREFIX = "Jenkins", "Tests"  # The check runs of the Checks and JUnit plugins.
FAILED_BRANCH_MARKER = b"Failed in branch "
POST_ERROR_PATTERN = re.compile(rb"Error when executing \w{1,20} post condition")
MAX_POST_ERROR_LENGTH = 64


class _JobPage(BaseModel):
    queued: bool = Field(alias="inQueue")
    builds: list[BuildRecord]


class JenkinsProvider:
    name = "jenkins"
    display_name = "Jenkins"
    rerun_scope = RerunScope.ALL_JOBS

    def __init__(self, settings: Settings) -> None:
        self._client = JenkinsClient(settings)
        self.is_configured = bool(self._client.root_url)

    def parse_build_url(self, url: str) -> str | None:
        return next((address.path for address in parse_build_addresses(url, self._client.root_url)), None)

    def is_pipeline_url(self, url: str) -> bool:
        return is_job_url(url, self._client.root_url)

    def is_duplicate_check(self, name: str) -> bool:
        return name == BUILD_CHECK_NAME or self.is_partial_check(name)

    def is_partial_check(self, name: str) -> bool:
        return name.startswith(TEST_CHECK_PREFIX)

    def check_connection(self) -> list[str]:
        try:
            self._client.fetch_json(dict[str, Any], "api/json", tree="mode")
        except OutputNotFoundError:
            return ["Nothing like Jenkins is at JENKINS_URL. Use the address of its front page."]
        except ProviderUnavailableError as error:
            return [
                f"{error}. Check JENKINS_URL, and that JENKINS_TOKEN is an API token of JENKINS_USER, who may read."
            ]
        return []

    def fetch_build(self, build: BuildReference) -> BuildInfo:
        jenkins_build = fetch_jenkins_build(self._client, build.url, build.commit)
        is_finished = jenkins_build.conclusion and build.conclusion
        return BuildInfo(
            tested_revision=jenkins_build.tested_revision,
            branch=jenkins_build.branch,
            pull_number=jenkins_build.pull_number,
            base_commit=jenkins_build.base_commit,
            started_at=jenkins_build.record.timestamp,
            jobs=_fetch_build_jobs(self._client, build, jenkins_build) if is_finished else [],
        )

    def fetch_job_output(self, job: JobReference, custom_patterns: InfrastructurePatterns) -> ParseResult:
        build = job.run.get_build()
        if build.fetch_error and not job.failed:
            return ParseResult()
        jenkins_build = fetch_jenkins_build(self._client, build.url, build.commit)
        if build.fetch_error:  # This job is a placeholder for the stages, which are about to be listed.
            raise ProviderUnavailableError(build.fetch_error)
        if node_id := job.external_id.partition("/")[2]:
            result = self._fetch_stage_output(jenkins_build, node_id, custom_patterns)
        else:
            result = self._fetch_build_output(jenkins_build, custom_patterns, has_failed=job.failed)
        return mark_private(result)  # A firewall that admits only the service looks the same as a public server.

    def rerun_jobs(self, run: RunReference, job: JobReference | None = None) -> None:
        build = run.get_build()
        if build.fetch_error:
            raise RerunRefusedError(build.fetch_error)
        try:
            jenkins_build = fetch_jenkins_build(self._client, build.url, build.commit)
            if not jenkins_build.is_pinned:
                raise RerunRefusedError("a rebuild of this Jenkins job might check out another commit")
            if not self._is_rebuilt(jenkins_build):
                self._client.request_rebuild(jenkins_build.address.path)
        except OutputNotFoundError as error:
            raise RerunRefusedError(str(error)) from None

    def _is_rebuilt(self, build: JenkinsBuild) -> bool:
        page = self._client.fetch_json(
            _JobPage, f"{build.address.job_path}/api/json", tree=f"inQueue,builds[{BUILD_FIELDS}]{{0,20}}"
        )
        later_records = (record for record in page.builds if record.number > build.record.number)
        is_queued = page.queued and bool(build.record.revision)  # Any other job's queue holds other commits too.
        return is_queued or any(
            record.has_built_commit(build.commit) and record.inputs == build.record.inputs for record in later_records
        )

    def _fetch_stage_output(
        self, build: JenkinsBuild, node_id: str, custom_patterns: InfrastructurePatterns
    ) -> ParseResult:
        stages = fetch_stages(self._client, build)
        if not (stage := next((stage for stage in stages if stage.node.id == node_id), None)):
            raise OutputNotFoundError("Jenkins no longer lists this stage")
        text = self._client.stream_content(f"{build_nodes_path(build)}{node_id}/log/", start=0)
        log = parse_log(text, custom_patterns, has_failed=stage.node.result == "FAILURE")
        reports = parse_suites(select_stage_suites(stage, stages, fetch_suites(self._client, build)))
        result = _merge_reports(log, reports, is_unstable=stage.node.result == "UNSTABLE")
        return replace(result, complete=result.complete and all(other.conclusion != "cancelled" for other in stages))

    def _fetch_build_output(
        self, build: JenkinsBuild, custom_patterns: InfrastructurePatterns, *, has_failed: bool
    ) -> ParseResult:
        """Parse the console and test report of the whole build.

        The console names only the first error of parallel branches, so one branch's flake could hide another's failure.
        """
        stages, failed_branch_count, has_post_error = fetch_stages(self._client, build), 0, False
        if stages and not has_failed:  # Each stage is parsed separately.
            return ParseResult()

        def stream_console() -> Iterator[bytes]:
            nonlocal failed_branch_count, has_post_error
            tail = b""
            for chunk in self._client.stream_content(f"{build.address.path}/consoleText"):
                failed_branch_count += (tail[1 - len(FAILED_BRANCH_MARKER) :] + chunk).count(FAILED_BRANCH_MARKER)
                has_post_error = has_post_error or bool(POST_ERROR_PATTERN.search(tail + chunk))
                tail = chunk[-MAX_POST_ERROR_LENGTH:]
                yield chunk

        log = parse_log(stream_console(), custom_patterns, has_failed=has_failed)
        reports = parse_suites(fetch_suites(self._client, build))
        result = _merge_reports(log, reports, is_unstable=build.record.result == "UNSTABLE")
        # Where stages are listed, the console is read only for a failure outside them, which one inside may hide.
        may_hide_failure = (
            failed_branch_count > 1 or has_post_error or any(stage.conclusion == "failure" for stage in stages)
        )
        return replace(result, complete=result.complete and not may_hide_failure)


def _merge_reports(log: ParseResult, reports: list[ParseResult], *, is_unstable: bool) -> ParseResult:
    """Merge `reports` into `log`. No step fails in an unstable build, so there the report is the cause."""
    if is_unstable and reports and not log.doubted and not any(failure.test for failure in log.failures):
        return reports[0]
    return merge_reports_into_log(log, reports, reports_belong_to_job=True)


def _fetch_build_jobs(client: JenkinsClient, build: BuildReference, jenkins_build: JenkinsBuild) -> list[JobInfo]:
    """Fetch the jobs of a finished build. A check run may have failed the build although Jenkins passed it."""
    build_job = replace(
        convert_build_to_job(build),
        finished_at=jenkins_build.finished_at,
        duration_seconds=jenkins_build.record.duration // 1000,
    )
    if build_job.conclusion == "success" and jenkins_build.record.is_restart:
        build_job = replace(build_job, conclusion="skipped")
    stages = fetch_stages(client, jenkins_build) if build.conclusion == jenkins_build.conclusion else []
    if not is_result_explained_by_stages(stages, jenkins_build):
        return [build_job]
    skipped = [stage.name for stage in stages if stage.conclusion == "skipped"]
    stage_jobs = [_convert_stage_to_job(build_job, stage, skipped) for stage in stages]
    # A passed build also passes whatever has failed outside the stages, as a report published at the end may.
    has_own_result = build.conclusion == "success" or _has_post_block_error(client, jenkins_build)
    return [*stage_jobs, replace(build_job, duration_seconds=0)] if has_own_result else stage_jobs


def _has_post_block_error(client: JenkinsClient, build: JenkinsBuild) -> bool:
    """Return whether the console reports an error in a `post` block. Blue Ocean lists no stage for the pipeline's."""
    tail = b""
    for chunk in client.stream_content(f"{build.address.path}/consoleText"):
        if POST_ERROR_PATTERN.search(tail + chunk):
            return True
        tail = chunk[-MAX_POST_ERROR_LENGTH:]
    return False


def _convert_stage_to_job(build_job: JobInfo, stage: Stage, skipped: list[str]) -> JobInfo:
    return replace(
        build_job,
        external_id=f"{build_job.external_id}{stage.node.id}",
        name=stage.name,
        conclusion=stage.conclusion,
        duration_seconds=(stage.node.milliseconds or 0) // 1000,
        skipped_steps=skipped,
    )
