"""Identifying the current CI job from its environment variables."""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template

from bot.domain.ci import MERGE_QUEUE_BRANCH_PATTERN

# Each field is the first alternative whose variables are all set. A pull request's head comes before its merge commit.
VARIABLES_BY_CI_SYSTEM = {
    "GITHUB_ACTIONS": {
        "commit": "$PULL_HEAD|$GITHUB_SHA",
        "branch": "$GITHUB_HEAD_REF|$GITHUB_REF_NAME",
        "pull": "$PULL_NUMBER|$GITHUB_REF",
        "job": "$GITHUB_JOB",
        "attempt": "$GITHUB_RUN_ATTEMPT",
        "url": "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID",
    },
    "CIRCLECI": {
        "commit": "$CIRCLE_SHA1",
        "branch": "$CIRCLE_BRANCH",
        "pull": "$CIRCLE_PR_NUMBER|$CIRCLE_PULL_REQUEST",
        "job": "$CIRCLE_JOB",
        "shard": "$CIRCLE_NODE_INDEX/$CIRCLE_NODE_TOTAL",
        "url": "$CIRCLE_BUILD_URL",
    },
    "BUILDKITE": {
        "commit": "$BUILDKITE_COMMIT",
        "branch": "$BUILDKITE_BRANCH",
        "pull": "$BUILDKITE_PULL_REQUEST",
        "job": "$BUILDKITE_STEP_KEY|$BUILDKITE_LABEL",
        "shard": "$BUILDKITE_PARALLEL_JOB/$BUILDKITE_PARALLEL_JOB_COUNT",
        "retries": "$BUILDKITE_RETRY_COUNT",
        "url": "$BUILDKITE_BUILD_URL",
    },
    "TF_BUILD": {
        "commit": "$SYSTEM_PULLREQUEST_SOURCECOMMITID|$BUILD_SOURCEVERSION",
        "branch": "$SYSTEM_PULLREQUEST_SOURCEBRANCH|$BUILD_SOURCEBRANCH",
        "pull": "$SYSTEM_PULLREQUEST_PULLREQUESTNUMBER",
        "job": "$SYSTEM_JOBDISPLAYNAME",
        "attempt": "$SYSTEM_JOBATTEMPT",
        "url": "$SYSTEM_COLLECTIONURI$SYSTEM_TEAMPROJECTID/_build/results?buildId=$BUILD_BUILDID",
    },
    "GITLAB_CI": {
        "commit": "$CI_COMMIT_SHA",
        "branch": "$CI_COMMIT_REF_NAME",
        "pull": "$CI_EXTERNAL_PULL_REQUEST_IID",
        "job": "$CI_JOB_NAME",
        "attempt": "$CI_JOB_ID",  # A retried job has a new and higher one.
        "url": "$CI_PIPELINE_URL",
    },
    "TRAVIS": {
        "commit": "$TRAVIS_PULL_REQUEST_SHA|$TRAVIS_COMMIT",
        "branch": "$TRAVIS_PULL_REQUEST_BRANCH|$TRAVIS_BRANCH",
        "pull": "$TRAVIS_PULL_REQUEST",
        "job": "$TRAVIS_JOB_NAME",
        "url": "$TRAVIS_BUILD_WEB_URL",
    },
    "JENKINS_URL": {
        "commit": "$ghprbActualCommit|$GIT_COMMIT",
        "branch": "$CHANGE_BRANCH|$BRANCH_NAME|$GIT_BRANCH",
        "pull": "$CHANGE_ID|$ghprbPullId",
        "job": "$STAGE_NAME|$JOB_NAME",
        "url": "$BUILD_URL",
    },
}


@dataclass(frozen=True)
class CiJob:
    commit: str = ""
    branch: str = ""
    pull_number: int | None = None
    job: str = ""
    attempt: int = 1
    url: str = ""


def detect_ci_job(environment: Mapping[str, str] = os.environ) -> CiJob:
    """Identify the job from `environment`. Unknown fields keep their defaults."""
    variables = {name: value.strip() for name, value in environment.items() if value.strip()}
    variables |= _read_pull_request_event(variables.get("GITHUB_EVENT_PATH"))
    system = next((fields for marker, fields in VARIABLES_BY_CI_SYSTEM.items() if marker in variables), {})
    fields = {name: _expand_first_alternative(alternatives, variables) for name, alternatives in system.items()}
    return CiJob(
        commit=fields.get("commit", ""),
        branch=fields.get("branch", "").removeprefix("refs/heads/").removeprefix("origin/"),
        pull_number=_parse_number(fields.get("pull", "")) or None,
        job=_append_shard(fields.get("job", ""), fields.get("shard", "")),
        attempt=_parse_number(fields.get("attempt", "")) or _parse_number(fields.get("retries", "")) + 1,
        url=fields.get("url", ""),
    )


def find_jenkins_head_commit(commit: str, environment: Mapping[str, str] = os.environ) -> str | None:
    """Return the head of the pull request that a multibranch build tests, whose `commit` may be a local merge of it.

    The merge base is used instead of the fetched ref, which may already hold a later push.
    """
    if "CHANGE_ID" not in environment or not re.fullmatch("[0-9a-f]{40}", commit):
        return None
    command = ["git", "merge-base", commit, f"refs/remotes/origin/{environment.get('BRANCH_NAME')}"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except OSError, subprocess.CalledProcessError:
        return None


@dataclass(frozen=True)
class TestedChange:
    """The query parameters by which the gate identifies its job. None where the CI does not say."""

    pull: int | None
    commit: str | None  # the head of the pull request or branch
    branch: str | None
    workflow: str | None
    job: str | None


def get_tested_change(environment: Mapping[str, str] = os.environ) -> TestedChange:
    """Return what this job tests. A merge group counts as the pull request that it is named after."""
    job = detect_ci_job(environment)
    queue_match = MERGE_QUEUE_BRANCH_PATTERN.fullmatch(job.branch)
    is_head = not queue_match and "CHANGE_ID" not in environment and re.fullmatch("[0-9a-f]{40}", job.commit)
    return TestedChange(
        pull=int(queue_match["number"]) if queue_match else job.pull_number,
        commit=job.commit if is_head else find_jenkins_head_commit(job.commit, environment),
        branch=job.branch or None,
        workflow=environment.get("GITHUB_WORKFLOW_REF", "").partition("@")[0].rpartition("/")[2] or None,
        job=environment.get("FLAKEBOT_JOB", "").strip() or job.job or None,
    )


def _expand_first_alternative(alternatives: str, variables: Mapping[str, str]) -> str:
    templates = map(Template, alternatives.split("|"))
    complete = (template for template in templates if variables.keys() >= set(template.get_identifiers()))
    return next((template.substitute(variables) for template in complete), "")


def _parse_number(text: str) -> int:
    """Parse a number that stands alone or in a pull request's URL or ref. Return 0 if there is none."""
    match = re.fullmatch(r"(?:(?:refs|https?:.*)/pull/)?([0-9]+)(?:/merge)?", text)
    return int(match[1]) if match else 0


def _append_shard(job: str, shard: str) -> str:
    """Append the zero-based `shard` to `job` in GitLab's format, such as `test 1/4`."""
    index, _, count = shard.partition("/")
    return f"{job} {_parse_number(index) + 1}/{count}" if job and _parse_number(count) > 1 else job


def _read_pull_request_event(path: str | None) -> dict[str, str]:
    """Return the pull request's head and number from the event file, the only place where Actions gives them."""
    try:
        pull = json.loads(Path(path or "").read_bytes())["pull_request"]
        return {"PULL_HEAD": pull["head"]["sha"], "PULL_NUMBER": str(pull["number"])}
    except OSError, ValueError, KeyError:
        return {}
