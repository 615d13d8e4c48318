"""The comment on a pull request."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from bot.classification.verdict import Verdict, VerdictLabel, VerdictRule
from bot.domain.failure import Failure
from bot.messages.check_run import RequiredCheckResult
from bot.messages.markdown import Link, format_count, render_markdown_template, render_within_size_limit
from bot.messages.stability import StabilityReport
from config.repository.errors import SettingsValidationError

MAX_REPORTED_FAILURES = 10
UNRELATED_VERDICT_NOUNS = frozendict(
    {
        VerdictLabel.FLAKY: ("known flake", "known flakes"),
        VerdictLabel.BROKEN_ON_BASE: ("failure that the base branch has too", "failures that the base branch has too"),
        VerdictLabel.INFRASTRUCTURE: ("infrastructure error", "infrastructure errors"),
    }
)


class NextAction(StrEnum):
    """The kind of a next step, for `flakebot status`. The values are public."""

    FIX = "fix"
    WAIT = "wait"
    RETRY = "retry"
    UPDATE_BRANCH = "update-branch"
    INSPECT = "inspect"
    NONE = "none"


ACTION_BY_NEXT_STEP = frozendict(
    fix_flake=NextAction.FIX,
    inspect_flake=NextAction.INSPECT,
    nothing=NextAction.NONE,
    wait=NextAction.WAIT,
    fix=NextAction.FIX,
    inspect=NextAction.INSPECT,
    wait_for_ci=NextAction.WAIT,
    read_log=NextAction.INSPECT,
    requeue=NextAction.RETRY,
    update_branch=NextAction.UPDATE_BRANCH,
    wait_for_base=NextAction.WAIT,
    retry=NextAction.RETRY,
    rerun_there=NextAction.RETRY,
)
_ACTION_WITHOUT_FAILURES = frozendict(waiting=NextAction.WAIT, stopped=NextAction.INSPECT, passed=NextAction.NONE)


class WaiverState(StrEnum):
    WAIVED = "waived"
    OVERRIDDEN = "overridden"  # A writer has cancelled any objection.
    OBJECTED = "objected"  # The failure's verdict is the objection.


@dataclass(frozen=True)
class ReportedFailure:
    failure: Failure
    verdict: Verdict
    jobs: tuple[Link, ...]
    issue: int | None = None
    related: int | None = None  # an issue that names the test, but shows no such failure
    quarantined_until: datetime | None = None
    always_fails: bool = False
    waiver: WaiverState | None = None
    is_tied_to_change: bool = False  # The evidence justifies telling the author to fix it.

    @property
    def is_blocking(self) -> bool:
        return not self.verdict.is_unrelated and self.waiver not in (WaiverState.WAIVED, WaiverState.OVERRIDDEN)

    @property
    def is_seen_elsewhere(self) -> bool:
        """Whether it has occurred outside this change, without being proven flaky."""
        return self.verdict.rule in (VerdictRule.NEVER_PASSED, VerdictRule.UNCONFIRMED)

    @property
    def is_possible_new_flake(self) -> bool:
        """Whether it was not a known flake, given that it passed on a re-run."""
        is_first = self.verdict.rule in (VerdictRule.ONLY_HERE, VerdictRule.NEVER_SEEN, VerdictRule.UNRECOGNISABLE)
        return (is_first or self.is_seen_elsewhere) and not self.quarantined_until


@dataclass(frozen=True)
class UnexplainedJob:
    """A failed job that its parsed failures do not account for."""

    job: Link
    problem: str | None = None
    is_transient: bool = False  # the problem is an outage, and the bot will try again


@dataclass(frozen=True)
class PullRequestReport:
    commit: str
    activity_url: str
    started: bool = True
    in_queue: bool = False
    failures: tuple[ReportedFailure, ...] = ()
    truncated_failure_count: int = 0  # The most failures in any job that has more than were stored.
    unexplained_jobs: tuple[UnexplainedJob, ...] = ()
    stopped_jobs: tuple[Link, ...] = ()
    running_jobs: tuple[Link, ...] = ()
    rerunning: bool = False
    retried: bool = False  # automatically
    can_retry: bool = True
    retry_skip_reasons: tuple[str, ...] = ()  # Why the bot did not re-run the failed runs, as sentences.
    are_all_failures_quarantined: bool = False  # by the required check
    check_failures: tuple[RequiredCheckResult, ...] = ()  # Why the check fails although a failure is quarantined.
    recovered: tuple[ReportedFailure, ...] = ()
    stability: StabilityReport = field(default_factory=StabilityReport)
    proposed_settings_errors: tuple[SettingsValidationError, ...] = ()
    current_settings_errors: tuple[SettingsValidationError, ...] = ()

    @property
    def blocking_failures(self) -> list[ReportedFailure]:
        return [reported for reported in self.failures if reported.is_blocking]

    @property
    def blocking_count(self) -> int:
        """The number of failures that need a look. With a `truncated_failure_count`, it is a lower bound."""
        listed_count = len(self.blocking_failures) + len(self.unexplained_jobs)
        return listed_count and max(listed_count, self.truncated_failure_count - len(self.unrelated_failures))

    @property
    def tied_failures(self) -> list[ReportedFailure]:
        return [reported for reported in self.blocking_failures if reported.is_tied_to_change]

    @property
    def possible_new_flakes(self) -> list[ReportedFailure]:
        return [reported for reported in self.recovered if reported.is_possible_new_flake]

    @property
    def unrelated_failures(self) -> list[ReportedFailure]:
        return [reported for reported in self.failures if not reported.is_blocking]

    @property
    def unrelated_summary(self) -> str:
        counts = Counter(reported.verdict.label for reported in self.unrelated_failures)
        phrases = [
            format_count(counts[label], *nouns) for label, nouns in UNRELATED_VERDICT_NOUNS.items() if counts[label]
        ]
        waived_count = sum(count for label, count in counts.items() if label not in UNRELATED_VERDICT_NOUNS)
        return ", ".join([*phrases, format_count(waived_count, "waived failure")] if waived_count else phrases)

    @property
    def is_unrelated(self) -> bool:
        """Whether every verdict says that the change is not the cause. A waiver alone does not say so."""
        return all(reported.verdict.is_unrelated for reported in self.failures)

    @property
    def has_objection(self) -> bool:
        return any(reported.waiver == WaiverState.OBJECTED for reported in self.failures)

    @property
    def leads_with_stability(self) -> bool:
        """Whether the headline and the next step are about `stability`. Only a blocking failure is more urgent."""
        return self.stability.has_warning and not self.blocking_count

    @property
    def has_next_step(self) -> bool:
        return bool(self.failures or self.unexplained_jobs) or self.stability.has_warning

    @property
    def next_step(self) -> str:
        verdicts = [reported.verdict for reported in self.unrelated_failures]
        steps = {
            "fix_flake": self.leads_with_stability and self.stability.needs_fix,
            "inspect_flake": self.leads_with_stability,
            "nothing": self.are_all_failures_quarantined,
            "wait": self.rerunning,
            "fix": self.tied_failures,
            "inspect": self.blocking_failures,
            "wait_for_ci": self.unexplained_jobs and all(job.is_transient for job in self.unexplained_jobs),
            "read_log": self.unexplained_jobs,
            "requeue": self.in_queue,
            "update_branch": any(verdict.should_update_branch for verdict in verdicts),
            "wait_for_base": any(verdict.label == VerdictLabel.BROKEN_ON_BASE for verdict in verdicts),
            "retry": self.can_retry,
        }
        return next((step for step, applies in steps.items() if applies), "rerun_there")

    @property
    def next_action(self) -> NextAction:
        return _ACTION_WITHOUT_FAILURES.get(self.overall_state) or ACTION_BY_NEXT_STEP[self.next_step]

    @property
    def overall_state(self) -> str:
        if self.rerunning:
            return "rerunning"
        if self.failures or self.unexplained_jobs:
            return "blocked" if self.blocking_failures or self.unexplained_jobs else "excused"
        if self.stability.has_warning:
            return "unstable"
        return "waiting" if self.running_jobs or not self.started else "stopped" if self.stopped_jobs else "passed"

    @property
    def summary_key(self) -> str:
        """The part of the report whose change is published at once.

        While jobs run that is the overall state and the waivers. Afterwards it is everything but the statistics.
        """
        if self.running_jobs:
            waiver_state = f"{self.are_all_failures_quarantined} {self.has_objection} {bool(self.check_failures)}"
            return f"{self.commit} {self.overall_state} {waiver_state} {self.stability.has_warning}"
        failures, recovered = (
            tuple(map(_remove_statistics, self.failures)),
            tuple(map(_remove_statistics, self.recovered)),
        )
        return repr(replace(self, failures=failures, recovered=recovered))


def _remove_statistics(reported: ReportedFailure) -> ReportedFailure:
    verdict = replace(
        reported.verdict, failure_count=0, recovered_count=0, run_count=0, day_count=0, streak=(0, 0), example_url=""
    )
    return replace(reported, verdict=verdict)


def render_pull_request_report(report: PullRequestReport) -> str:
    return render_within_size_limit(
        lambda max_items: render_markdown_template("pull_report", report=report, max_items=max_items),
        MAX_REPORTED_FAILURES,
    )


def render_report_headline(report: PullRequestReport) -> str:
    """Return the first sentence of the comment, which is empty if jobs were only cancelled."""
    return render_markdown_template("report_sentence", report=report, sentence="headline")


def render_report_next_step(report: PullRequestReport) -> str | None:
    """Return the comment's text after "Next:", or None if it has no next step."""
    return (
        render_markdown_template("report_sentence", report=report, sentence="next_step")
        if report.has_next_step
        else None
    )
