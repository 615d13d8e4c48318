"""Finding the tests of a flaky issue from inside a CI job: through the service, or else in the issue's own text."""

import os

import requests
from pydantic import BaseModel, ValidationError

from bot.cli.ci_client import TIMEOUT_SECONDS, ServiceRequestError, send_service_request
from bot.cli.stress.output import print_status
from bot.domain.failure import Failure
from bot.parsing.issues.keywords import is_flaky_label, is_flaky_title
from bot.parsing.issues.parser import parse_issue
from bot.parsing.issues.titles import extract_test_names

BOT_TITLE_PREFIX = "[FLAKY] "


class FlakyIssue(BaseModel):
    failures: list[Failure]  # Only the fields that locate the test are needed.
    required_run_count: int = 0  # the passes that would verify a fix, if the service knows the flake's rate


class _Label(BaseModel):
    name: str


class _GitHubIssue(BaseModel):
    title: str
    body: str | None = None
    labels: list[_Label] = []


def fetch_flaky_issue(repository: str, number: int) -> FlakyIssue | None:
    """Return None if the issue is not about a flake. One that cannot be read is reported, and fails no job."""
    if os.environ.get("FLAKEBOT_URL", "").strip():
        try:
            response = send_service_request("GET", f"/api/issues/{number}/tests", params={"repository": repository})
            if (issue := FlakyIssue.model_validate_json(response.content)).failures:
                return issue
        except (ServiceRequestError, ValidationError) as error:
            print_status(f"cannot get issue #{number} from the service: {str(error).partition('\n')[0]}")
    try:
        return _parse_flaky_issue(_fetch_github_issue(repository, number))
    except (requests.RequestException, ValidationError) as error:
        print_status(f"cannot get issue #{number} from GitHub, so its tests are not selected: {type(error).__name__}")
        return None


def _fetch_github_issue(repository: str, number: int) -> _GitHubIssue:
    """Read the issue with the job's token if it has one. A public repository needs none."""
    url = f"{os.environ.get('GITHUB_API_URL', '').rstrip('/')}/repos/{repository}/issues/{number}"
    token = (os.environ.get("FLAKEBOT_GITHUB_TOKEN") or os.environ.get("GITHUB_TOKEN", "")).strip()
    response = requests.get(url, headers={"Authorization": f"Bearer {token}"} if token else {}, timeout=TIMEOUT_SECONDS)
    response.raise_for_status()
    return _GitHubIssue.model_validate_json(response.content)


def _parse_flaky_issue(issue: _GitHubIssue) -> FlakyIssue | None:
    if not is_flaky_title(issue.title) and not any(is_flaky_label(label.name) for label in issue.labels):
        return None
    names = extract_test_names(issue.title)
    if issue.title.startswith(BOT_TITLE_PREFIX):  # The rest is the runner's own name, whatever its form.
        names = [issue.title.removeprefix(BOT_TITLE_PREFIX)]
    failures = [failure for failure in parse_issue(issue.title, [issue.body or ""]).failures if failure.test]
    return FlakyIssue(failures=[*(Failure(test=name) for name in names), *failures])
