"""Renders advice for issues, the dashboard and the terminal. It never quotes a log."""

from bot.diagnosis.advice import Advice
from bot.diagnosis.causes import CauseCategory
from bot.diagnosis.tolerance import SuggestedTolerance, ViolationSummary
from bot.parsing.tolerance import ToleranceViolation

_REMEDIES = frozendict(
    {
        CauseCategory.TOLERANCE: "a tight tolerance.",
        CauseCategory.TIMEOUT: "a timeout. Wait for the condition itself instead of a fixed time; if it never comes, "
        "look for a hang before raising the limit.",
        CauseCategory.RACE: "a race. Synchronise the shared state, or wait for the other task to finish; "
        "a sleep only hides it.",
        CauseCategory.PORT: "a port clash. Bind to port 0 and ask which port was given, and close servers in teardown.",
        CauseCategory.FILE: "a file clash. Give each test its own temporary directory, "
        "and close files before removing them.",
        CauseCategory.NETWORK: "the network. Stub a remote service; wait until a local one is ready before calling it.",
        CauseCategory.ORDER: "order. Sort results before comparing them, "
        "and reset whatever earlier tests leave behind.",
        CauseCategory.MEMORY: "memory. Free large objects between tests, use smaller inputs or run fewer workers.",
    }
)


def render_advice_items(advice: Advice) -> list[tuple[str, str]]:
    """Return pairs of a label and its Markdown text."""
    cause = [("Likely cause", _REMEDIES[advice.cause])] if advice.cause else []
    return [*cause, ("Miss", _describe_violations(advice.violations))] if advice.violations else cause


def format_violation_size(violation: ToleranceViolation) -> str:
    if violation.is_non_finite:
        return "NaN or infinity"
    if violation.ratio:
        return f"{violation.ratio:,.{2 if violation.ratio < 100 else 0}f} times the tolerance"
    return f"off by {violation.absolute_error or 0:.3g}"


def format_percentage(fraction: float) -> str:
    return f"{fraction:.0%}" if fraction >= 0.1 else f"{fraction * 100:.2g}%"


def _describe_violations(violations: ViolationSummary) -> str:
    worst = violations.worst
    sentences = [
        format_violation_size(worst) + (f", the worst of {violations.count}." if violations.count > 1 else "."),
        worst.is_expected_zero and "The expected value is 0, so the relative difference says nothing.",
        worst.is_non_finite
        and "No tolerance covers that: look for an overflow, a division by zero or uninitialised memory.",
        worst.is_large
        and not worst.is_non_finite
        and "That is too far off to be rounding, and a wider tolerance would hide it.",
        violations.is_boundary_case
        and f"Only {format_percentage(worst.mismatch_fraction or 0)} of the elements are wrong, "
        "which points to a boundary case: keep random inputs away from edges, ties and rounding steps.",
        violations.suggested_tolerance and _describe_tolerance(violations.suggested_tolerance, violations.count),
    ]
    return " ".join(sentence for sentence in sentences if sentence)


def _describe_tolerance(tolerance: SuggestedTolerance, count: int) -> str:
    options = ", ".join(
        f"{name}={value:g}" for name, value in (("rtol", tolerance.rtol), ("atol", tolerance.atol)) if value
    )
    subject = f"`{options}`" if tolerance.rtol else f"An absolute tolerance of `{tolerance.atol:g}`"
    covered = "them all" if count > 1 else "it"
    return f"{subject} would have covered {covered}, with a margin of {tolerance.margin:.1f}×."
