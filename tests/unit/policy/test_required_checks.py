import pytest

from bot.classification.verdict import Verdict, VerdictLabel, VerdictRule
from bot.domain.failure import Failure
from bot.policy.reference_runs import MissingWork
from bot.policy.required_checks import (
    JobEvaluation,
    RequiredCheckState,
    decide_check_conclusion,
    evaluate_failed_job,
    evaluate_gated_job,
    evaluate_job_without_failures,
    has_run_failed_to_start,
)
from bot.policy.waiver import WaiverDecision, WaiverOutcome

OBJECTION = Verdict(VerdictLabel.NEW, VerdictRule.REPEATS, failure_count=9, run_count=200, streak=(3, 3))


def build_decision(outcome, objection=None, missing_work=None):
    objections = {Failure("test_upload"): objection} if objection else {}
    return WaiverDecision(WaiverOutcome(outcome), (), (), objections, (), missing_work)


@pytest.mark.parametrize(
    ("conclusion", "run_conclusion", "expected"),
    [
        ("success", "failure", "passed"),
        ("skipped", "success", "passed"),
        ("skipped", "failure", "skipped"),
        ("cancelled", "cancelled", "unfinished"),
    ],
)
def test_job_without_failures(conclusion, run_conclusion, expected):
    assert evaluate_job_without_failures(conclusion, run_conclusion).state == expected


@pytest.mark.parametrize(
    ("decision", "expected_if_failed", "expected_if_gated"),
    [
        (build_decision("waived"), "quarantined", "quarantined"),
        (build_decision("not_quarantined"), "failed", "quarantined"),
        (build_decision("not_quarantined", OBJECTION), "failed", "objected"),
        (build_decision("objected", OBJECTION), "objected", "objected"),
        (build_decision("halted"), "halted", "quarantined"),
        (build_decision("incomplete"), "unexplained", "quarantined"),
        (build_decision("incomplete", missing_work=MissingWork(has_reference=True)), "missing_work", "missing_work"),
    ],
)
def test_state_follows_waiver_decision(decision, expected_if_failed, expected_if_gated):
    assert evaluate_failed_job(decision, is_complete=True, skipped_steps=[]).state == expected_if_failed
    assert evaluate_gated_job(decision, "success").state == expected_if_gated


def test_waived_job_blocks_if_incomplete_cancelled_or_a_step_was_skipped():
    decision = build_decision("waived")
    assert evaluate_failed_job(decision, is_complete=False, skipped_steps=[]).is_blocking
    assert evaluate_gated_job(decision, "cancelled").is_blocking
    evaluation = evaluate_failed_job(decision, is_complete=True, skipped_steps=["Integration tests"])
    assert (evaluation.is_blocking, evaluation.skipped_step) == (True, "Integration tests")


def test_objection_omits_statistics_of_other_changes():
    objection = evaluate_gated_job(build_decision("objected", OBJECTION), "success").objection
    assert (objection.streak, objection.failure_count, objection.run_count) == ((3, 3), 0, 0)


def test_run_failed_to_start_only_if_no_job_accounts_for_its_conclusion():
    assert has_run_failed_to_start("startup_failure", [])
    assert not has_run_failed_to_start("failure", ["success", "failure"])
    assert not has_run_failed_to_start("success", ["success"])


@pytest.mark.parametrize(
    ("states", "expected"),
    [(["passed", "quarantined"], "success"), (["passed", "skipped"], "failure"), (["failed", "waiting"], None)],
)
def test_check_conclusion(states, expected):
    assert decide_check_conclusion([JobEvaluation(RequiredCheckState(state)) for state in states]) == expected
