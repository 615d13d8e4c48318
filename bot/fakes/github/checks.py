"""A check run of the App, of an Actions job or of another app."""

from typing import Any, Self

from bot.fakes.github.accounts import build_app_json
from bot.fakes.github.git import GitCommit
from bot.fakes.github.locking import atomic
from bot.fakes.github.protocol import (
    Json,
    build_validation_error,
    format_optional_timestamp,
    generate_id,
    get_current_time,
    validate_length,
)

CONCLUSIONS = ("success", "failure", "cancelled", "timed_out", "skipped", "neutral", "action_required")
SCALAR_FIELDS = ("name", "status", "conclusion", "details_url", "external_id", "started_at", "completed_at")
MAX_BUTTON_FIELD_LENGTHS = frozendict(label=20, description=40, identifier=20)
MAX_OUTPUT_BYTES, MAX_ANNOTATIONS, MAX_BUTTONS = 65_535, 50, 3


class CheckRun:
    def __init__(self, commit: GitCommit, app: str, suite_id: int | None = None) -> None:
        self.commit, self.app, self.id = commit, app, generate_id()
        self.suite_id = suite_id or commit.serial + build_app_json(app)["id"]
        self.name, self.status, self.external_id, self.details_url = "", "queued", "", build_app_json(app)["html_url"]
        self.conclusion: str | None = None
        self.started_at = format_optional_timestamp(get_current_time())
        self.completed_at: str | None = None
        self.output: Json = {"title": None, "summary": None, "text": None}
        self.annotations: list[Json] = []
        self.actions: list[Json] = []

    def __repr__(self) -> str:
        return f"<check {self.name!r} {self.conclusion or self.status}>"

    def record_creation(self, fields: Json) -> Self:
        self._apply_fields(fields)
        self.commit.get_index(CheckRun)[self.id] = self.commit.repo.get_index(CheckRun)[self.id] = self
        self._emit_webhook("created")
        if self.conclusion:
            self._emit_webhook("completed")
        return self

    @atomic
    def update_fields(self, **fields: Any) -> None:
        self._apply_fields(fields)
        if fields.get("conclusion"):
            self._emit_webhook("completed")

    @atomic
    def click_button(self, identifier: str, by: str = "owner") -> None:
        if self.status != "completed" or identifier not in [button["identifier"] for button in self.actions]:
            raise LookupError(f"{self} has no action with identifier={identifier!r}")
        self._emit_webhook("requested_action", by, requested_action={"identifier": identifier})

    @atomic
    def request_rerun(self, by: str = "owner") -> None:
        self._emit_webhook("rerequested", by)

    def as_json(self) -> Json:
        repo = self.commit.repo
        url = f"{repo.url}/check-runs/{self.id}"
        return {
            "id": self.id,
            "url": url,
            "html_url": f"{repo.html_url}/runs/{self.id}",
            "head_sha": self.commit.sha,
            **{name: getattr(self, name) for name in SCALAR_FIELDS},
            "output": self.output
            | {"annotations_count": len(self.annotations), "annotations_url": f"{url}/annotations"},
            "app": build_app_json(self.app),
            "check_suite": {"id": self.suite_id},
            "pull_requests": self.commit.build_pull_request_links(),
        }

    def _apply_fields(self, fields: Json) -> None:
        _validate_fields(fields)
        for name in (*SCALAR_FIELDS, "actions"):
            if fields.get(name) is not None:
                setattr(self, name, fields[name])
        output = fields.get("output") or {}
        self.output = {name: output.get(name, text) for name, text in self.output.items()}
        self.annotations += output.get("annotations", [])
        if fields.get("conclusion"):
            self.status = "completed"
            self.completed_at = fields.get("completed_at") or format_optional_timestamp(get_current_time())
        elif self.status != "completed":
            self.conclusion = self.completed_at = None

    def _emit_webhook(self, action: str, by: str | None = None, **fields: Any) -> None:
        commit, check = self.commit, self.as_json()
        branch = commit.branch if commit.origin is commit.repo else None
        check["check_suite"] |= {"head_sha": commit.sha, "head_branch": branch, "pull_requests": check["pull_requests"]}
        commit.repo.emit_webhook("check_run", by or f"{self.app}[bot]", action=action, check_run=check, **fields)


def _validate_fields(fields: Json) -> None:
    conclusion = fields.get("conclusion")
    if conclusion not in CONCLUSIONS and (conclusion or fields.get("status") == "completed"):
        raise build_validation_error("CheckRun", "conclusion", f"conclusion must be one of {', '.join(CONCLUSIONS)}")
    if fields.get("output") is not None:
        _validate_output(fields["output"])
    validate_length("CheckRun", "actions", fields.get("actions"), MAX_BUTTONS)
    for button in fields.get("actions", []):
        for name, limit in MAX_BUTTON_FIELD_LENGTHS.items():
            validate_length("CheckRun", name, button[name], limit)


def _validate_output(output: Json) -> None:
    if "title" not in output or "summary" not in output:
        raise build_validation_error("CheckRun", "output", "output needs a title and a summary", "missing_field")
    for name in ("summary", "text"):
        validate_length("CheckRun", name, (output.get(name) or "").encode(), MAX_OUTPUT_BYTES)
    validate_length("CheckRun", "annotations", output.get("annotations"), MAX_ANNOTATIONS)
