"""The App's own check run."""

from dataclasses import dataclass

from bot.github.connection import GitHubConnection

CHECK_RUN_NAME = "flakebot"
RETRY_BUTTON = {"label": "Retry", "description": "Run the failed jobs again", "identifier": "retry"}


@dataclass(frozen=True)
class CheckRunContent:
    conclusion: str | None  # None while pending
    title: str
    summary: str


class ChecksApi:
    def __init__(self, api: GitHubConnection, root: str) -> None:
        self._api, self._root = api, root

    def fetch_latest_check_run(self, commit: str, app_id: int) -> tuple[int, bool] | None:
        """Fetch the id of the App's latest check run on `commit`, and whether it is completed."""
        response = self._api.get(f"{self._root}/commits/{commit}/check-runs", check_name=CHECK_RUN_NAME, app_id=app_id)
        return max(((check["id"], check["status"] == "completed") for check in response["check_runs"]), default=None)

    def create_check_run(self, commit: str, content: CheckRunContent) -> int:
        fields = _build_request_fields(content)
        return int(self._api.post(f"{self._root}/check-runs", name=CHECK_RUN_NAME, head_sha=commit, **fields)["id"])

    def update_check_run(self, check_run_id: int, content: CheckRunContent) -> None:
        self._api.patch(f"{self._root}/check-runs/{check_run_id}", **_build_request_fields(content))


def _build_request_fields(content: CheckRunContent) -> dict[str, object]:
    output = {"title": content.title, "summary": content.summary}
    if not content.conclusion:
        return {"status": "in_progress", "output": output}
    buttons = [RETRY_BUTTON] if content.conclusion == "failure" else []
    return {"status": "completed", "conclusion": content.conclusion, "output": output, "actions": buttons}
