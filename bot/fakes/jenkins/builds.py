"""Jobs and their builds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self
from urllib.parse import quote

from bot.fakes.github.checks import CheckRun
from bot.fakes.github.commits import Commit
from bot.fakes.github.protocol import Json, get_current_time

RESULTS = ("SUCCESS", "UNSTABLE", "FAILURE", "NOT_BUILT", "ABORTED")  # From best to worst.
STATUS_STATE_BY_RESULT = frozendict(SUCCESS="success", UNSTABLE="failure")
CHECK_CONCLUSION_BY_RESULT = frozendict(SUCCESS="success", ABORTED="cancelled", NOT_BUILT="skipped")


@dataclass
class Stage:
    """One branch of the pipeline's parallel stage, Test."""

    name: str
    log: str = ""
    result: str = "SUCCESS"
    cases: list[Json] = field(default_factory=list)  # In the format of the test report.

    @property
    def timestamped_log(self) -> str:
        return "".join(f"[2026-01-02T03:04:05.678Z] {line}\n" for line in self.log.splitlines())


@dataclass(frozen=True)
class Replay:
    description: str  # `Rebuilt #N`, or `Replayed #N` if the script may have been edited.
    user: str


@dataclass
class Job:
    root: str
    names: tuple[str, ...]
    multibranch: bool = True
    builds: list[Build] = field(default_factory=list)
    queue: list[Build] = field(default_factory=list)

    @property
    def url(self) -> str:
        return self.root + "".join(f"/job/{quote(name, safe='')}" for name in self.names)


@dataclass(eq=False)
class Build:
    job: Job = field(repr=False)
    commit: Commit
    base: Commit | None
    parameters: dict[str, str] = field(default_factory=dict)
    posts: tuple[str, ...] = ("status",)  # How the build reports to GitHub: "status", "check" or both.
    restarted: bool = False  # Whether it was restarted from a stage.
    replay: Replay | None = None
    has_synthetic_parent: bool = False  # Whether its `parallel` is outside any stage.
    post_error: str = ""  # An error in the pipeline's `post` block.
    number: int = 0
    started_at: datetime = field(default_factory=get_current_time)
    result: str | None = None
    stages: tuple[Stage, ...] = ()
    cases: Sequence[Json] = ()  # Test cases published outside any stage.
    check: CheckRun | None = None

    @property
    def url(self) -> str:
        return f"{self.job.url}/{self.number}/"

    @property
    def status_context(self) -> str:
        if not self.job.multibranch:
            return self.job.names[-1]
        return f"continuous-integration/jenkins/{'pr-merge' if self.base else 'branch'}"

    def start_execution(self) -> Self:
        self.job.queue[:] = [queued for queued in self.job.queue if queued is not self]
        self.job.builds.append(self)
        self.number, self.started_at = len(self.job.builds), get_current_time()
        if "check" in self.posts:
            links = {
                "details_url": f"{self.url}display/redirect",
                "external_id": f"{'/'.join(self.job.names)}#{self.number}",
            }
            self.check = self.commit.add_check_run("Jenkins", app="jenkins", status="in_progress", **links)
        self._post_status("pending")
        return self

    def finish_build(self, *stages: Stage, result: str | None = None, cases: Sequence[Json] = ()) -> Self:
        self.stages, self.cases = stages, cases
        stage_results = [stage.result for stage in stages if stage.result != "NOT_BUILT"]
        self.result = result or max(stage_results, key=RESULTS.index, default="SUCCESS")
        if self.check:
            self.check.update_fields(conclusion=CHECK_CONCLUSION_BY_RESULT.get(self.result, "failure"))
        self._post_status(STATUS_STATE_BY_RESULT.get(self.result, "error"))
        return self

    def queue_rebuild(self, *, restarted: bool = False, verb: str = "Rebuilt", user: str = "developer") -> Build:
        """Queue a build with the same revision and parameters."""
        replay = None if restarted else Replay(f"{verb} #{self.number:,}", user)
        self.job.queue.append(
            replace(self, result=None, stages=(), cases=(), check=None, restarted=restarted, replay=replay)
        )
        self._post_status("pending", f"{self.job.url}/display/redirect")
        return self.job.queue[-1]

    def _post_status(self, state: str, url: str | None = None) -> None:
        if "status" in self.posts:
            self.commit.set_status(self.status_context, state, url or f"{self.url}display/redirect")
