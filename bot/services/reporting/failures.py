"""Turns the occurrences on a pull request into the failures that its comment lists."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from bot import clock
from bot.classification.verdict import Verdict
from bot.db.models.failures import Occurrence
from bot.db.models.pull_requests import PullRequest
from bot.db.queries.quarantines import list_applicable_quarantines
from bot.history.classifier import Classifier
from bot.history.retry_advice import RetryAdvisor
from bot.history.visibility import hide_private_output
from bot.messages.markdown import Link
from bot.messages.pull_request_report import ReportedFailure, WaiverState
from bot.policy.job_retry import is_tied_to_change
from bot.services.context import RepositoryContext
from bot.services.issues.matching import find_related_issue_number
from bot.services.waivers import WaiverEvaluator


class FailureReporter:
    """Classifies the occurrences of one pull request, and keeps the verdicts for the caller to store."""

    def __init__(self, context: RepositoryContext, pull_request: PullRequest) -> None:
        self.evaluator = WaiverEvaluator(context.session)
        self._context = context
        self._changed_files = pull_request.changed_files
        self._classifier = Classifier(context.session, clock.now())
        self._advisor = RetryAdvisor(context.session, self._classifier, clock.now())
        quarantines = list_applicable_quarantines(context.session, pull_request.repository_id, [pull_request])
        self._quarantines_by_group_id = {quarantine.failure_group_id: quarantine for quarantine in quarantines}
        self._verdicts: dict[Occurrence, Verdict] = {}

    @property
    def unrecovered_verdicts(self) -> dict[Occurrence, Verdict]:
        return {occurrence: verdict for occurrence, verdict in self._verdicts.items() if not occurrence.recovered}

    def report_failures(self, occurrences: Iterable[Occurrence]) -> tuple[ReportedFailure, ...]:
        """Return one entry for each distinct failure. One that several jobs show is unrelated only if it is in all."""
        occurrences_by_failure = defaultdict(list)
        for occurrence in occurrences:
            objection, failure = self._find_objection(occurrence), occurrence.failure
            verdict = objection or self._classifier.classify_occurrence(occurrence, self._changed_files)
            self._verdicts[occurrence] = verdict
            occurrences_by_failure[failure.test, occurrence.failure_group_id or failure.headline].append(occurrence)
        return tuple(map(self._build_reported_failure, occurrences_by_failure.values()))

    def _build_reported_failure(self, occurrences: list[Occurrence]) -> ReportedFailure:
        group = occurrences[0].failure_group
        is_persistent = not all(occurrence.recovered for occurrence in occurrences)
        quarantine = self._quarantines_by_group_id.get(group.id) if group and is_persistent else None
        issue_number = group.issue.number if group and group.issue else None
        objection = next(filter(None, map(self._find_objection, occurrences)), None)
        verdicts = (self._verdicts[occurrence] for occurrence in occurrences)
        return ReportedFailure(
            failure=hide_private_output(self._context.repository, occurrences[0].failure),
            verdict=objection or min(verdicts, key=lambda verdict: verdict.is_unrelated),
            jobs=tuple(dict.fromkeys(Link(occurrence.job.name, occurrence.job.url) for occurrence in occurrences)),
            issue=issue_number,
            related=find_related_issue_number(self._context.session, group) if group and not issue_number else None,
            quarantined_until=quarantine.ends_at if quarantine else None,
            always_fails=quarantine is not None and self._classifier.is_broken(quarantine.failure_group),
            waiver=WaiverState.OBJECTED if objection else self._find_waiver_state(occurrences) if quarantine else None,
            is_tied_to_change=any(map(self._is_tied_to_change, occurrences)),
        )

    def _is_tied_to_change(self, occurrence: Occurrence) -> bool:
        verdict = self._verdicts[occurrence]
        if occurrence.recovered or verdict.is_unrelated:
            return False
        return is_tied_to_change(replace(self._advisor.load_input(occurrence, self._changed_files), verdict=verdict))

    def _find_objection(self, occurrence: Occurrence) -> Verdict | None:
        if occurrence.recovered:
            return None
        return self.evaluator.decide_job(occurrence.job).objections.get(occurrence.failure)

    def _find_waiver_state(self, occurrences: list[Occurrence]) -> WaiverState | None:
        decisions = {occurrence: self.evaluator.decide_job(occurrence.job) for occurrence in occurrences}
        if all(occurrence.failure in decision.overridden for occurrence, decision in decisions.items()):
            return WaiverState.OVERRIDDEN
        is_waived = all(occurrence.job.gated or decision.is_waived for occurrence, decision in decisions.items())
        return WaiverState.WAIVED if is_waived else None
