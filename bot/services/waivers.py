"""Loads the inputs of the waiver policy, for recorded jobs and for a job that is still running the gate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta

from bot import clock
from bot.classification.evidence import ClassificationInput, JobResult
from bot.classification.verdict import Verdict, VerdictRule
from bot.db.engine import Session
from bot.db.models.failures import Occurrence
from bot.db.models.pull_requests import PullRequest
from bot.db.models.quarantines import Quarantine
from bot.db.models.runs import Job, Run
from bot.db.queries.pull_requests import list_open_or_merged_pull_requests
from bot.db.queries.quarantines import (
    count_base_failures,
    find_active_run,
    has_been_quarantined,
    has_override,
    list_applicable_quarantines,
    list_merged_paths,
    list_transient_occurrences,
)
from bot.db.queries.reference_runs import list_unrecovered_occurrences
from bot.history.classifier import Classifier
from bot.history.occurrences import list_persistent_occurrences
from bot.policy.objections import find_objection, is_broken_on_base
from bot.policy.variants import KnownVariants, collect_known_variants
from bot.policy.waiver import QuarantineEntry, WaiverDecision, decide_waiver
from bot.services.reference_runs import compare_job_with_references
from bot.signatures.matching import is_same_failure


class WaiverEvaluator:
    """Applies the waiver policy as of one moment, and caches the decision for each job."""

    def __init__(self, session: Session) -> None:
        self._session, self._now = session, clock.now()
        self._classifier = Classifier(session, self._now)
        self._decisions: dict[Job, WaiverDecision] = {}

    def decide_job(self, job: Job) -> WaiverDecision:
        """Return the decision for a recorded `job` that failed or that the gate passed."""
        if job not in self._decisions:
            pull_requests = list_open_or_merged_pull_requests(self._session, job.run)
            entries = [
                self._build_entry(quarantine, pull_request, self._load_recorded_evidence(occurrences, pull_request))
                for quarantine in _list_job_quarantines(self._session, job, pull_requests)
                if (occurrences := _list_matching_occurrences(job, quarantine))
                for pull_request in pull_requests
            ]
            failures = [occurrence.failure for occurrence in job.occurrences]
            missing_work = compare_job_with_references(self._session, job) if entries else None
            is_complete = job.complete and not job.output_error
            decision = decide_waiver(failures, entries, is_complete=is_complete, missing_work=missing_work)
            self._decisions[job] = decision if job.failed else _omit_ungated_failures(self._session, job, decision)
        return self._decisions[job]

    def predict_entry(
        self, quarantine: Quarantine, pull_request: PullRequest, run: Run, job_key: str | None
    ) -> QuarantineEntry:
        """Return the entry that `quarantine` would have if a job of `run` failed that way now."""
        job_keys = [job_key] if job_key else self._list_candidate_job_keys(quarantine, pull_request, run)
        evidence_list = [self._load_pending_evidence(quarantine, pull_request, run, key) for key in job_keys]
        # A job that always fails says nothing about the others, any of which may be the one that asks.
        other_evidence = [evidence for evidence in evidence_list if not _is_always_failing(evidence, pull_request)]
        entry = self._build_entry(quarantine, pull_request, other_evidence or evidence_list)
        return replace(entry, objection=entry.objection or self._find_recorded_objection(quarantine, run))

    def _find_recorded_objection(self, quarantine: Quarantine, run: Run) -> Verdict | None:
        """Return an objection from a finished job of the same commit, such as a mass failure, that no re-run passed."""
        occurrences = list_unrecovered_occurrences(self._session, quarantine.failure_group_id, run.commit)
        objections = (self.decide_job(occurrence.job).objections.get(occurrence.failure) for occurrence in occurrences)
        return next(filter(None, objections), None)

    def _build_entry(
        self, quarantine: Quarantine, pull_request: PullRequest, evidence_list: Sequence[ClassificationInput]
    ) -> QuarantineEntry:
        objections = (find_objection(evidence, pull_request.head_commit) for evidence in evidence_list)
        broken_job_keys = [evidence.occurrence.job_key for evidence in evidence_list if is_broken_on_base(evidence)]
        base_counts = (
            count_base_failures(self._session, quarantine.failure_group_id, pull_request.base_branch, job_key)
            for job_key in broken_job_keys
        )
        return QuarantineEntry(
            quarantine.failure_group.example,
            objection=next(filter(None, objections), None),
            is_overridden=has_override(self._session, quarantine, pull_request),
            base_failure_count=max(base_counts, default=0),
            known_variants=_load_known_variants(self._session, quarantine, pull_request),
        )

    def _load_recorded_evidence(
        self, occurrences: Iterable[Occurrence], pull_request: PullRequest
    ) -> list[ClassificationInput]:
        """Return the evidence for each failure group and location: the parameters of a test share both."""
        distinct = {
            (occurrence.failure_group, occurrence.failure.file, occurrence.failure.frames): occurrence
            for occurrence in occurrences
        }
        return [
            _exclude_base_after_merge(
                self._classifier.load_evidence(occurrence, failure_group, _get_changed_files(pull_request)),
                pull_request,
            )
            for (failure_group, *_), occurrence in distinct.items()
            if failure_group
        ]

    def _load_pending_evidence(
        self, quarantine: Quarantine, pull_request: PullRequest, run: Run, job_key: str
    ) -> ClassificationInput:
        """Return the evidence of a failure that is not recorded yet, counted as the change's latest result."""
        failure_group = quarantine.failure_group
        job = Job(repository_id=run.repository_id, run=run, job_key=job_key, finished_at=self._now, failure_count=1)
        occurrence = Occurrence(job=job, failure=failure_group.example, occurred_at=self._now, recovered=False)
        evidence = self._classifier.load_evidence(occurrence, failure_group, _get_changed_files(pull_request))
        own_result = JobResult(run.created_at, self._now, job_key, run.commit, run.attempt, failed=True)
        run_counts = {
            **evidence.history.run_counts_by_job,
            job_key: evidence.history.run_counts_by_job.get(job_key, 0) + 1,
        }
        return replace(
            evidence,
            job_results=[*evidence.job_results, own_result],
            history=replace(evidence.history, run_counts_by_job=run_counts),
        )

    def _list_candidate_job_keys(self, quarantine: Quarantine, pull_request: PullRequest, run: Run) -> list[str]:
        """Return the jobs where the change failed this way, else those that it passed, else all that show the flake."""
        evidence = self._load_pending_evidence(quarantine, pull_request, run, "")
        results = evidence.job_results[:-1]
        job_keys = {result.job_key for result in results if result.is_persistent} or {
            result.job_key for result in results
        }
        return sorted(job_keys or {occurrence.job_key for occurrence in evidence.history.occurrences} or {""})


def list_pending_entries(
    session: Session, repository_id: int, pull_request: PullRequest | None, job_key: str | None
) -> list[tuple[Quarantine, QuarantineEntry]]:
    """Return the quarantines that cover a running job, each with its entry for `decide_waiver`.

    The job's own failure is counted. `pull_request` is the one under test, also in its merge group, and None for a
    branch without one. `job_key` is the job's `Job.job_key`, if known.
    """
    active = list_applicable_quarantines(session, repository_id, [pull_request] if pull_request else [])
    if not pull_request:
        return [(quarantine, _build_branch_entry(session, quarantine)) for quarantine in active]
    evaluator, run = WaiverEvaluator(session), _build_pending_run(session, pull_request)
    return [(quarantine, evaluator.predict_entry(quarantine, pull_request, run, job_key)) for quarantine in active]


def _build_branch_entry(session: Session, quarantine: Quarantine) -> QuarantineEntry:
    """Return the entry for a branch without a pull request, where there is no diff and no merge to block."""
    is_broken = Classifier(session, clock.now()).is_broken(quarantine.failure_group)
    base_failure_count = count_base_failures(session, quarantine.failure_group_id) if is_broken else 0
    known_variants = _load_known_variants(session, quarantine, None)
    return QuarantineEntry(
        quarantine.failure_group.example, base_failure_count=base_failure_count, known_variants=known_variants
    )


def _load_known_variants(session: Session, quarantine: Quarantine, pull_request: PullRequest | None) -> KnownVariants:
    """Return the variants of the quarantined example, and of the occurrences that proved transient.

    A change to the test's file is known from merged pull requests only. After any other, one re-run learns the lines.
    """
    group = quarantine.failure_group
    occurrences = list_transient_occurrences(session, group.id, pull_request.number if pull_request else None)
    since = occurrences[0].occurred_at if occurrences else quarantine.started_at
    changed_paths = list_merged_paths(session, group.repository_id, since)
    changed_paths += (pull_request and _get_changed_files(pull_request)) or []
    failures = [group.example, *(occurrence.failure for occurrence in occurrences)]
    return collect_known_variants(failures, changed_paths)


def _build_pending_run(session: Session, pull_request: PullRequest) -> Run:
    """Return an unsaved run like the one that is testing `pull_request`: of its merge group, or else of its head."""
    active = find_active_run(session, pull_request)
    return Run(
        repository_id=pull_request.repository_id,
        commit=active.commit if active else pull_request.head_commit,
        created_at=active.created_at if active else clock.now(),
        attempt=active.attempt if active else 1,
        base_commit=(active and active.base_commit) or pull_request.base_commit,
        branch=pull_request.base_branch,
        on_base=False,
        pull_number=pull_request.number,
        author=pull_request.author,
        fork=pull_request.head_repository_id != pull_request.repository_id,
    )


def _list_job_quarantines(session: Session, job: Job, pull_requests: Sequence[PullRequest]) -> list[Quarantine]:
    """Return the quarantines that can cover `job`.

    A job that the gate passed keeps those of its own time, with their objections, unless the flake was withdrawn.
    """
    if job.failed or not job.gated:
        return list_applicable_quarantines(session, job.repository_id, pull_requests)
    started_at = min(job.finished_at - timedelta(seconds=job.duration_seconds), clock.now())
    return [
        quarantine
        for quarantine in list_applicable_quarantines(session, job.repository_id, pull_requests, started_at)
        if quarantine.ends_at > clock.now()
        or not (withdrawn_at := quarantine.failure_group.withdrawn_at)
        or withdrawn_at < quarantine.started_at
    ]


def _omit_ungated_failures(session: Session, job: Job, decision: WaiverDecision) -> WaiverDecision:
    """Remove from `not_quarantined` what the gate cannot have waived: a failure of a step that is allowed to fail."""
    gated_failures = tuple(
        occurrence.failure
        for occurrence in job.occurrences
        if occurrence.failure in decision.not_quarantined
        and occurrence.failure_group
        and has_been_quarantined(session, occurrence.failure_group)
    )
    return replace(decision, not_quarantined=gated_failures)


def _list_matching_occurrences(job: Job, quarantine: Quarantine) -> list[Occurrence]:
    example, persistent = quarantine.failure_group.example, list_persistent_occurrences(job)
    return [occurrence for occurrence in persistent if is_same_failure(example, occurrence.failure)]


def _get_changed_files(pull_request: PullRequest) -> list[str] | None:
    return pull_request.changed_files if pull_request.inspected_commit == pull_request.head_commit else None


def _is_always_failing(evidence: ClassificationInput, pull_request: PullRequest) -> bool:
    objection = find_objection(evidence, pull_request.head_commit)
    return objection is not None and objection.rule == VerdictRule.ALWAYS_FAILS


def _exclude_base_after_merge(evidence: ClassificationInput, pull_request: PullRequest) -> ClassificationInput:
    """Remove the base's results that contain `pull_request`. They cannot show that the base was broken without it."""
    if not (merged_at := pull_request.merged_at):
        return evidence
    before_merge = [result for result in evidence.base.around_failure if result.started_at < merged_at]
    return replace(evidence, base=replace(evidence.base, around_failure=before_merge))
