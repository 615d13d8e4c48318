"""Merging of the parse results of a job's logs and test reports."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.failure import (
    INCOMPLETE_RESULT_KINDS,
    MAX_FAILURES,
    Failure,
    FailureKind,
    ParseResult,
    deduplicate_failures,
)
from bot.parsing.masks import find_masked_values, has_mask, mask_values
from bot.parsing.names import compute_test_key, is_same_test, tokenize_test_name

MAX_MASKED_FAILURES = 50  # Each is aligned with every failure of the reports.
_QUOTING_FIELDS = ("test", "message", "statement", "excerpt", "details")


def combine_parse_results(results: Sequence[ParseResult]) -> ParseResult:
    """Concatenate the `results` of independent files.

    A result with no sign of a test run or failure, such as a setup step's log, does not affect completeness.
    """
    failures = _sort_failures([failure for result in results for failure in result.failures])
    doubted = len(failures) > MAX_FAILURES or any(result.doubted for result in results)
    informative_results = [result for result in results if result.failures or result.complete]
    complete = bool(informative_results) and not doubted and all(result.complete for result in informative_results)
    return ParseResult(
        tuple(failures[:MAX_FAILURES]),
        complete,
        any(result.gated for result in results),
        doubted,
        work=tuple(step for result in results for step in result.work),
        needs_reference=any(result.needs_reference for result in results),
        stress_summaries=tuple(summary for result in results for summary in result.stress_summaries),
    )


def merge_reports_into_log(
    log: ParseResult, reports: Sequence[ParseResult], *, reports_belong_to_job: bool
) -> ParseResult:
    """Merge `reports` into `log`, so that a failure in both is listed once.

    Unless `reports_belong_to_job`, the reports only add detail to the failures of `log`.
    """
    reported = combine_parse_results(reports)
    failures, unpaired = _pair_failures(
        log.failures, _copy_masks(log.failures, reported.failures), reports_belong_to_job
    )
    if not reports_belong_to_job or not reports:
        return replace(log, failures=tuple(failures))
    unexplained = [failure for failure in failures if not _is_explained_by_reports(failure, unpaired)]
    is_explained = (
        len(unexplained) < len(failures)
        and not log.doubted
        and not any(failure.kind in INCOMPLETE_RESULT_KINDS for failure in unexplained)
    )
    failures = _sort_failures(unexplained + unpaired)
    complete = (
        (log.complete or is_explained) and all(report.complete for report in reports) and len(failures) <= MAX_FAILURES
    )
    return replace(log, failures=tuple(failures[:MAX_FAILURES]), complete=complete and not reported.doubted)


def merge_job_results(logs: Sequence[ParseResult], reports: Sequence[ParseResult]) -> ParseResult:
    """Merge the results of one job's files. If its `logs` show no failure, its `reports` decide."""
    log = combine_parse_results(logs)
    if reports and not log.failures and not log.doubted:
        return replace(
            combine_parse_results(reports),
            gated=log.gated,
            work=log.work,
            needs_reference=log.needs_reference,
            stress_summaries=log.stress_summaries,
        )
    return merge_reports_into_log(log, reports, reports_belong_to_job=True)


def attach_log_text(failure: Failure, logged: Failure) -> Failure:
    """Return `failure`, whose text may be a report's, with `logged` as the version to quote."""
    if all(getattr(failure, name) == getattr(logged, name) for name in _QUOTING_FIELDS):
        return replace(failure, private=logged.private, logged=None)
    return replace(failure, logged=logged) if logged.headline else failure


def find_logged_failure(log: ParseResult, reported: Failure) -> Failure | None:
    """Return the failure of `log` that `reported`, from the same job, describes."""
    [masked] = _copy_masks(log.failures, [reported])
    candidates = [logged for logged in log.failures if _is_same_occurrence(logged, masked, is_same_job=True)]
    return max(
        candidates, key=lambda failure: (failure.test == masked.test, failure.excerpt == masked.excerpt), default=None
    )


def _copy_masks(logged: Sequence[Failure], reported: Sequence[Failure]) -> list[Failure]:
    """Return `reported` with every value masked that CI masked in one of the `logged` failures."""
    values: dict[str, str] = {}
    unmasked_errors = {_get_error_key(failure) for failure in logged if not has_mask(failure)}
    candidates = [failure for failure in reported if _get_error_key(failure) not in unmasked_errors]
    for masked in list(filter(has_mask, logged))[:MAX_MASKED_FAILURES]:
        for candidate in candidates:
            if not (aligned_values := find_masked_values(masked, candidate, is_same_job=True)):
                continue
            aligned = mask_values(candidate, aligned_values)
            if _is_same_occurrence(masked, aligned, is_same_job=True) or _is_explained_by_reports(masked, [aligned]):
                values |= aligned_values
    return [mask_values(failure, values) for failure in reported]


def _sort_failures(failures: list[Failure]) -> list[Failure]:
    return sorted(
        deduplicate_failures(failures), key=lambda failure: (failure.passed_on_retry, failure.kind is FailureKind.OTHER)
    )


def _pair_failures(
    logged: Sequence[Failure], reported: Sequence[Failure], is_same_job: bool
) -> tuple[list[Failure], list[Failure]]:
    """Return the `logged` failures merged with their counterparts, and the `reported` failures that have none."""
    reported_by_key: dict[str, list[Failure]] = {}
    for failure in reported:
        reported_by_key.setdefault(_get_test_key(failure), []).append(failure)
    failures = []
    for failure in logged:
        candidates = reported_by_key.get(_get_test_key(failure), []) if failure.test else []
        counterparts = [candidate for candidate in candidates if _is_same_occurrence(failure, candidate, is_same_job)]
        counterpart = _select_counterpart(failure, counterparts, is_same_job)
        if counterpart:
            candidates.remove(counterpart)
        failures.append(_merge_failures(failure, counterpart, is_same_job) if counterpart else failure)
    return failures, [failure for remaining in reported_by_key.values() for failure in remaining]


def _select_counterpart(logged: Failure, counterparts: list[Failure], is_same_job: bool) -> Failure | None:
    """Select the counterpart of `logged`. Return None if reports of unknown jobs differ among themselves."""
    if not is_same_job and len({(failure.message, failure.statement, failure.details) for failure in counterparts}) > 1:
        return None
    name_suffix = _split_words(logged.test)[-3:]
    return max(counterparts, key=lambda failure: _split_words(failure.test)[-3:] == name_suffix, default=None)


def _get_test_key(failure: Failure) -> str:
    return compute_test_key(tokenize_test_name(failure.test)) if failure.test else ""


def _get_error_key(failure: Failure) -> tuple[str, str]:
    return _get_test_key(failure), _get_first_line(failure)


def _is_same_occurrence(logged: Failure, reported: Failure, is_same_job: bool) -> bool:
    if not is_same_test(tokenize_test_name(logged.test or ""), tokenize_test_name(reported.test or "")):
        return False
    if not logged.headline or not reported.headline:
        return is_same_job
    types = [_split_words(failure.error_type)[-1:] for failure in (logged, reported)]
    # A secret that could not be aligned, as in a truncated line, must not leave the report's text unpaired.
    logged_line = _get_first_line(logged).partition("***")[0] if is_same_job else _get_first_line(logged)
    shorter, longer = sorted((logged_line, _get_first_line(reported)), key=len)
    is_same_type = types[0] == types[1] or not all(types)
    return is_same_type and longer.startswith(shorter) and (is_same_job or bool(shorter) or (all(types) and not longer))


def _get_first_line(failure: Failure) -> str:
    return " ".join(failure.message.strip().partition("\n")[0].removesuffix("...").split())


def _split_words(text: str | None) -> list[str]:
    return re.findall(r"\w+", text or "")


def _merge_failures(logged: Failure, reported: Failure, is_same_job: bool) -> Failure:
    """Add the detail of `reported` to `logged`.

    The name, line and outcome stay those of `logged`, unless a report of the same job says that the test failed.
    """
    most_detailed = max(logged, reported, key=_measure_detail)
    most_errors = max(most_detailed, logged, reported, key=lambda failure: len(failure.other_errors or ()))
    merged = replace(
        logged,
        error_type=most_detailed.error_type or logged.error_type or reported.error_type,
        message=most_detailed.message,
        statement=most_detailed.statement,
        frames=most_detailed.frames,
        excerpt=most_detailed.excerpt,
        assertion=most_detailed.assertion,
        causes=most_detailed.causes,
        other_errors=most_errors.other_errors,
        file=logged.file or reported.file,
        seed=logged.seed or (reported.seed if is_same_job else None),
        passed_on_retry=logged.passed_on_retry and (reported.passed_on_retry or not is_same_job),
        private=logged.private or most_detailed.private or most_errors.private,
    )
    return attach_log_text(merged, logged) if merged.private or has_mask(logged) else merged


def _measure_detail(failure: Failure) -> tuple[int, int]:
    return bool(failure.frames) + bool(failure.statement), len(failure.message)


def _is_explained_by_reports(fallback: Failure, reported: list[Failure]) -> bool:
    """Return whether `fallback`, the error of a step that no parser recognized, is a `reported` failure's error."""
    persistent = (failure for failure in reported if failure.test and not failure.passed_on_retry)
    headline = " ".join(fallback.headline.split())
    return fallback.kind is FailureKind.OTHER and any(
        len(first_line := _get_first_line(failure)) > 10 and first_line in headline for failure in persistent
    )
