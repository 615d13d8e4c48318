"""The accumulated runs of one command on one revision."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from bot.domain.failure import Failure, FailureKind
from bot.domain.stress import StressFailure, StressResult
from bot.parsing.seeds import get_seed_value
from bot.signatures.masking import mask_variable_text
from bot.signatures.matching import is_same_failure
from bot.signatures.signature import compute_signature
from bot.stress.runs import Run

MAX_EXAMPLES = 50  # per distinct failure, for the diagnosis and the seeds
MAX_COMPARED_GROUPS = 50  # per test


@dataclass(eq=False, slots=True)
class DistinctFailure:
    signature_id: str | None
    output_path: Path  # of the first run that had it
    examples: list[Failure]
    run_count: int = 0

    def list_seeds(self) -> list[str]:
        return list(dict.fromkeys(get_seed_value(example.seed) for example in self.examples if example.seed))

    def build_summary(self) -> StressFailure:
        first = self.examples[0]
        seeds = tuple(self.list_seeds())
        return StressFailure(first.test, first.error_type, first.message, self.signature_id, self.run_count, seeds)


@dataclass(slots=True)
class RunSeries:
    run_count: int = 0
    failed_run_count: int = 0
    build_failure_count: int = 0  # of failed runs with a build or import error
    unfinished_run_count: int = 0  # killed by the time limit or a signal, and in no other count
    max_duration_seconds: float = 0
    test_count: int | None = None  # the fewest tests that a passing run executed
    max_test_count: int | None = None
    skipped_test_count: int = 0
    _failures_by_id: dict[object, DistinctFailure] = field(default_factory=dict)
    _failures_by_key: dict[str, list[DistinctFailure]] = field(default_factory=lambda: defaultdict(list))

    @property
    def result(self) -> StressResult:
        if not self.failed_run_count:
            return StressResult.STABLE
        return StressResult.BROKEN if self.failed_run_count == self.run_count else StressResult.FLAKY

    def list_failures(self) -> list[DistinctFailure]:
        """Return the distinct failures, most frequent first."""
        return sorted(dict.fromkeys(self._failures_by_id.values()), key=lambda failure: -failure.run_count)

    def add_run(self, run: Run) -> None:
        self.run_count += 1
        self.failed_run_count += bool(run.failures)
        self.build_failure_count += any(failure.kind is FailureKind.BUILD for failure in run.failures)
        self.max_duration_seconds = max(self.max_duration_seconds, run.process.duration_seconds)
        self.skipped_test_count = max(self.skipped_test_count, run.counts.skipped_count)
        if executed_count := run.counts.executed_count:
            self.max_test_count = max(self.max_test_count or 0, executed_count)
            if not run.failures:
                self.test_count = min(self.test_count or executed_count, executed_count)
        examples = {self._find_or_add_failure(failure, run.process.output_path): failure for failure in run.failures}
        for distinct_failure, example in examples.items():
            if 0 < distinct_failure.run_count < MAX_EXAMPLES:
                distinct_failure.examples.append(example)
            distinct_failure.run_count += 1

    def _find_or_add_failure(self, failure: Failure, output_path: Path) -> DistinctFailure:
        """Group by signature. A failure that has none is grouped by its masked first line."""
        signature = compute_signature(failure)
        identity = signature.id if signature else (failure.test, mask_variable_text(failure.headline))
        if identity not in self._failures_by_id:
            candidates = self._failures_by_key[signature.key] if signature else []
            matches = (other for other in candidates if is_same_failure(other.examples[0], failure))
            distinct_failure = next(matches, None)
            if not distinct_failure:
                distinct_failure = DistinctFailure(signature.id if signature else None, output_path, [failure])
                if len(candidates) < MAX_COMPARED_GROUPS:
                    candidates.append(distinct_failure)
            self._failures_by_id[identity] = distinct_failure
        return self._failures_by_id[identity]
