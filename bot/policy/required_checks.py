"""The required-check policy: the state of each required job, and the conclusion of the `flakebot` check.

Missing information never counts as a pass.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from bot.classification.verdict import Verdict
from bot.policy.reference_runs import MissingWork
from bot.policy.waiver import WaiverDecision, WaiverOutcome


class RequiredCheckState(StrEnum):
    """The state of one required job, from the most severe to the least."""

    FAILED = "failed"
    NEW_FLAKE = "new_flake"
    OBJECTED = "objected"
    UNEXPLAINED = "unexplained"
    MISSING_WORK = "missing_work"
    HALTED = "halted"
    STEP_SKIPPED = "step_skipped"
    SKIPPED = "skipped"
    UNFINISHED = "unfinished"
    WAITING = "waiting"
    QUARANTINED = "quarantined"
    PASSED = "passed"
    NOT_RUN = "not_run"  # A `required-if-run` pattern matches no job.


NON_BLOCKING_STATES = (
    RequiredCheckState.PASSED,
    RequiredCheckState.NOT_RUN,
    RequiredCheckState.QUARANTINED,
    RequiredCheckState.WAITING,
)
_STATES_BY_BLOCKING_OUTCOME = frozendict(
    {
        WaiverOutcome.NOT_QUARANTINED: RequiredCheckState.FAILED,
        WaiverOutcome.HALTED: RequiredCheckState.HALTED,
        WaiverOutcome.INCOMPLETE: RequiredCheckState.UNEXPLAINED,
    }
)


@dataclass(frozen=True)
class JobEvaluation:
    """The state of one required job, with the detail that explains a blocking state."""

    state: RequiredCheckState
    skipped_step: str = ""
    objection: Verdict | None = None
    missing_work: MissingWork | None = None

    @property
    def is_blocking(self) -> bool:
        return self.state not in NON_BLOCKING_STATES


def evaluate_job_without_failures(conclusion: str, run_conclusion: str | None) -> JobEvaluation:
    """Evaluate a job that neither failed nor was passed by the gate.

    A skipped job passes only if its run did, because a failed dependency also skips it.
    """
    if conclusion == "skipped":
        has_run_passed = run_conclusion in ("success", "skipped")
        return JobEvaluation(RequiredCheckState.PASSED if has_run_passed else RequiredCheckState.SKIPPED)
    return JobEvaluation(RequiredCheckState.PASSED if conclusion == "success" else RequiredCheckState.UNFINISHED)


def evaluate_failed_job(decision: WaiverDecision, *, is_complete: bool, skipped_steps: Sequence[str]) -> JobEvaluation:
    """Evaluate a failed job. `skipped_steps` are the steps that did not run because of the failure."""
    if not is_complete:
        return JobEvaluation(RequiredCheckState.UNEXPLAINED)
    if not decision.missing_work and decision.outcome in _STATES_BY_BLOCKING_OUTCOME:
        return JobEvaluation(_STATES_BY_BLOCKING_OUTCOME[decision.outcome])
    if evaluation := _find_waiver_obstacle(decision):
        return evaluation
    if skipped_steps:
        return JobEvaluation(RequiredCheckState.STEP_SKIPPED, skipped_steps[0])
    return JobEvaluation(RequiredCheckState.QUARANTINED)


def evaluate_gated_job(decision: WaiverDecision, conclusion: str) -> JobEvaluation:
    """Evaluate a job that the gate passed. Only what the gate could not know blocks it, and its later steps ran."""
    if decision.not_quarantined:
        return JobEvaluation(RequiredCheckState.FAILED)
    state = RequiredCheckState.QUARANTINED if conclusion == "success" else RequiredCheckState.UNFINISHED
    return _find_waiver_obstacle(decision) or JobEvaluation(state)


def evaluate_aggregate_job(needs: Collection[JobEvaluation], skipped_steps: Sequence[str]) -> JobEvaluation:
    """Evaluate a job whose result only repeats `needs`: it takes the most severe of their states."""
    evaluations = [*needs, *(JobEvaluation(RequiredCheckState.STEP_SKIPPED, step) for step in skipped_steps[:1])]
    severities = list(RequiredCheckState)
    unexplained = JobEvaluation(RequiredCheckState.UNEXPLAINED)
    return min(evaluations, key=lambda evaluation: severities.index(evaluation.state), default=unexplained)


def has_run_failed_to_start(run_conclusion: str | None, job_conclusions: Collection[str]) -> bool:
    """Return whether a finished run did not pass although none of its jobs accounts for that."""
    passing = ("success", "skipped")
    return run_conclusion not in passing and all(conclusion in passing for conclusion in job_conclusions)


def decide_check_conclusion(evaluations: Collection[JobEvaluation]) -> str | None:
    """Return the conclusion of the `flakebot` check, or None while any required job is pending."""
    if any(evaluation.state == RequiredCheckState.WAITING for evaluation in evaluations):
        return None
    return "failure" if any(evaluation.is_blocking for evaluation in evaluations) else "success"


def _find_waiver_obstacle(decision: WaiverDecision) -> JobEvaluation | None:
    """Return the evaluation for the missing work or the first objection of `decision`, if it has either."""
    if decision.missing_work:
        return JobEvaluation(RequiredCheckState.MISSING_WORK, missing_work=decision.missing_work)
    if objection := next(iter(decision.objections.values()), None):
        # The statistics of other changes are omitted, so that their runs do not rewrite the check.
        summary = Verdict(objection.label, objection.rule, streak=objection.streak, path=objection.path)
        return JobEvaluation(RequiredCheckState.OBJECTED, objection=summary)
    return None
