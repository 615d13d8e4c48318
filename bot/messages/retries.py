"""The sentences that say why the bot did not re-run a run."""

from bot.policy.automatic_retry import RetrySkipReason

_SKIP_SENTENCES = frozendict(
    {
        RetrySkipReason.DISABLED: "Automatic retry was off, or the repository was in a dry run.",
        RetrySkipReason.UNSUPPORTED_PROVIDER: "flakebot cannot re-run this CI.",
        RetrySkipReason.WHOLE_PIPELINE: "This CI re-runs whole pipelines, and retry.whole-pipelines is off.",
        RetrySkipReason.MERGE_GROUP: "A merge group is never re-run.",
        RetrySkipReason.PUSH_WORKFLOW: "It ran on a push, and retry.push-workflows does not list it.",
        RetrySkipReason.EXCLUDED_NAME: "It, or a job that would run again, matches retry.never.",
        RetrySkipReason.RUNNING: "It is running again.",
        RetrySkipReason.SUPERSEDED: "A later commit or run has superseded it.",
        RetrySkipReason.ALREADY_REQUESTED: "A re-run of this commit has been requested already.",
        RetrySkipReason.OUTPUT_PENDING: "Not all of its output has been read.",
        RetrySkipReason.TOO_OLD: "It failed too long ago.",
        RetrySkipReason.STRESS_SERIES: "Its stress runs are in progress.",
        RetrySkipReason.STRESS_FAILED: "A stress step failed, and a re-run could hide the flake that it found.",
        RetrySkipReason.OVER_BUDGET: "It would take more than is left of retry.daily-minutes.",
        RetrySkipReason.IGNORED: "Only jobs in ignore-checks failed.",
        RetrySkipReason.BLOCKS_NOTHING: "Its failures are quarantined, and block nothing.",
        RetrySkipReason.RESERVED_BUDGET: "What is left of retry.daily-minutes is kept for known flakes.",
        RetrySkipReason.BUILD_ERROR: "A build or lint error would occur again.",
        RetrySkipReason.MASS_FAILURE: "Too many tests failed for it to be chance.",
        RetrySkipReason.REPEATED: "A failure has occurred here more often than a flake would.",
        RetrySkipReason.TOUCHED: "A failure that is not a known flake is in a file that this change edits.",
        RetrySkipReason.BROKEN_BASE: "The base branch fails in the same way, so a re-run would too.",
        RetrySkipReason.UNLIKELY_TO_PASS: "The history does not show that a re-run is likely to pass.",
    }
)


def describe_retry_skip_reason(reason: RetrySkipReason) -> str:
    return _SKIP_SENTENCES[reason]
