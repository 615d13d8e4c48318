"""What repeated runs show about a pull request: new flakes, stress results, and its claims to fix a flake."""

from dataclasses import dataclass

from bot.classification.statistics import compute_wilson_interval
from bot.domain.failure import Failure
from bot.domain.stress import StressSummary
from bot.messages.advice import format_percentage
from bot.messages.markdown import Link, render_markdown_template
from bot.policy.fixes import FixEvidence, FixOutcome, compute_required_pass_count, decide_fix_outcome
from bot.policy.stress_series import MAX_STRESS_RUN_COUNT, StopReason


@dataclass(frozen=True)
class NewFlake:
    failure: Failure
    path: str  # the changed file that defines the test
    jobs: tuple[Link, ...]
    stress_command: str | None


@dataclass(frozen=True)
class ReportedStressFailure:
    failure: Failure
    run_count: int
    issue: int | None  # the open issue with this signature


@dataclass(frozen=True)
class ReportedStressResult:
    job: Link
    summary: StressSummary  # Only its result, counts and error are rendered.
    failures: tuple[ReportedStressFailure, ...]

    @property
    def has_failed(self) -> bool:
        return self.summary.result.exit_status != 0

    @property
    def rate_text(self) -> str:
        return format_rate_interval(self.summary.failed_run_count, self.summary.run_count)


@dataclass(frozen=True)
class FixClaim:
    issue: int
    evidence: FixEvidence
    baseline_command: str | None

    @property
    def outcome(self) -> FixOutcome:
        return decide_fix_outcome(self.evidence)

    @property
    def probability_text(self) -> str:
        return format_percentage(self.evidence.streak.p_value)

    @property
    def required_pass_count(self) -> int:
        return compute_required_pass_count(self.evidence.streak)

    @property
    def can_rerun_enough(self) -> bool:
        """Whether one `/stress` command can supply the missing passes."""
        return 0 < self.required_pass_count - self.evidence.streak.pass_count <= MAX_STRESS_RUN_COUNT


@dataclass(frozen=True)
class StabilityReport:
    new_flakes: tuple[NewFlake, ...] = ()
    stress_results: tuple[ReportedStressResult, ...] = ()
    fix_claims: tuple[FixClaim, ...] = ()
    blocks_new_flakes: bool = False

    @property
    def failed_stress_results(self) -> list[ReportedStressResult]:
        return [result for result in self.stress_results if result.has_failed]

    @property
    def refuted_claims(self) -> list[FixClaim]:
        return [claim for claim in self.fix_claims if claim.outcome in (FixOutcome.NOT_FIXED, FixOutcome.DISABLED)]

    @property
    def has_warning(self) -> bool:
        """Whether it opens the comment, which then never says that all jobs passed."""
        return bool(self.new_flakes or self.failed_stress_results or self.refuted_claims)

    @property
    def has_untracked_stress_failure(self) -> bool:
        return any(not failure.issue for result in self.failed_stress_results for failure in result.failures)

    @property
    def needs_fix(self) -> bool:
        is_refuted = any(claim.outcome is FixOutcome.NOT_FIXED for claim in self.fix_claims)
        return bool(self.new_flakes) or is_refuted or self.has_untracked_stress_failure

    @property
    def is_informative(self) -> bool:
        """Whether it is worth a new comment. A stress step that passed is not: its job's result says as much."""
        return self.has_warning or bool(self.fix_claims)


@dataclass(frozen=True)
class StressProgress:
    job: Link
    commit: str
    run_count: int  # requested
    pass_count: int
    failed_runs: tuple[Link, ...]
    stop_reason: StopReason | None
    refusal: str = ""

    @property
    def finished_count(self) -> int:
        return self.pass_count + len(self.failed_runs)

    @property
    def rate_text(self) -> str:
        return format_rate_interval(len(self.failed_runs), self.finished_count)


def format_rate_interval(failure_count: int, run_count: int) -> str:
    low, high = map(format_percentage, compute_wilson_interval(failure_count, run_count))
    return f"{low} to {high}"


def render_stress_progress(progress: StressProgress) -> str:
    return render_markdown_template("stress_replies", reply="progress", progress=progress)


def render_stress_refusal(reason: str, /, **values: object) -> str:
    return render_markdown_template("stress_replies", reply=reason, **values)
