"""Background confirmation: re-running a waived job to tell a flake from a regression."""

from dataclasses import replace

from bot import clock
from bot.classification.regression_checks import MIN_CONSECUTIVE_FAILURES
from bot.classification.verdict import VerdictRule
from bot.db.models.runs import Job, Run
from bot.db.queries.pull_requests import find_merged_pull_request
from bot.db.queries.quarantines import list_confirmed_attempts
from bot.history.classifier import Classifier
from bot.messages.markdown import Link, render_markdown_template
from bot.services.commit_status import CommitState
from bot.services.context import RepositoryContext
from bot.services.issues.outbox import enqueue_issue_comment
from bot.services.waivers import WaiverEvaluator

# A second failure is within the rate of a frequent flake, or of one with little history. A third never is.
MAX_CONFIRMATIONS = MIN_CONSECUTIVE_FAILURES - 1


def needs_confirmation(context: RepositoryContext, evaluator: WaiverEvaluator, job: Job) -> bool:
    """Return whether re-running the waived `job` could raise an objection.

    It cannot for a failure that a writer has overridden, or one that always fails on the base.
    """
    decision, classifier = evaluator.decide_job(job), Classifier(context.session, clock.now())
    failures = set(decision.quarantined) - set(decision.overridden)
    failure_groups = {occurrence.failure_group for occurrence in job.occurrences if occurrence.failure in failures}
    return any(failure_group and not classifier.is_broken(failure_group) for failure_group in failure_groups)


def is_confirming(context: RepositoryContext, run: Run) -> bool:
    """Return whether the current attempt of `run` was started to confirm a waiver."""
    return run.attempt > 1 and run.attempt - 1 in list_confirmed_attempts(context.session, run)


def restore_waived_jobs(context: RepositoryContext, state: CommitState) -> CommitState:
    """Replace each job of a confirmation whose output is not parsed yet with its previous attempt."""

    def list_effective_attempts(job: Job) -> list[Job]:
        if job.recorded or job.output_error or not is_confirming(context, job.run):
            return [job]
        earlier = [other for other in job.run.jobs if other.name == job.name and other.attempt == job.attempt - 1]
        return earlier or [job]

    jobs = (attempt for job in state.jobs for attempt in list_effective_attempts(job))
    return replace(state, jobs=list(dict.fromkeys(jobs)))


def report_merged_regressions(context: RepositoryContext, run: Run) -> None:
    """Comment on the flake's issue if the confirmation in `run` shows a regression after its pull request merged."""
    if not is_confirming(context, run) or not (pull_request := find_merged_pull_request(context.session, run)):
        return
    evaluator = WaiverEvaluator(context.session)
    for job in (job for job in run.latest_jobs if job.failed and job.recorded):
        objections = evaluator.decide_job(job).objections
        for occurrence in job.occurrences:
            objection = objections.get(occurrence.failure)
            issue = occurrence.failure_group and occurrence.failure_group.issue
            if issue and objection and objection.rule in (VerdictRule.REPEATS, VerdictRule.MASS_FAILURE):
                values = {"test": occurrence.failure.test, "job": Link(job.name, job.url), "objection": objection}
                text = render_markdown_template("merged_regression", pull_number=pull_request.number, **values)
                enqueue_issue_comment(context, issue, f"merged-regression-{pull_request.number}", text)
