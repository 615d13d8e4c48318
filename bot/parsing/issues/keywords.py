"""The keywords that mark an issue as flaky or as a duplicate."""

import re

_FLAKY = r"(?:de)?flak(?:e|es|y|ey|ing|iness)|intermittent(?:ly)?|spurious(?:ly)?|sporadic(?:ally)?"
_NEGATION = re.compile(rf"\b(?:not|non|no|never|nix)(?: an?)? (?:{_FLAKY})\b")
_FLAKY_LABEL = re.compile(rf"\b(?:{_FLAKY}|flakytests?|quarantined?|known build error|unstable tests?)\b")
_FLAKY_TITLE = re.compile(
    rf"\b(?:{_FLAKY}|flakytests?)\b|^disabled test\b"
    r"|\b(?:unstable|non ?deterministic) test|\btests? (?:\w+ ){0,2}(?:unstable|non ?deterministic)\b"
    r"|\b(?:randomly|occasionally|sometimes|random|occasional)(?: \w+)? fail"
    r"|\bfail\w* (?:randomly|occasionally|sometimes|at random|once in a while|from time to time|now and then)\b"
)
_DUPLICATE = re.compile(r"^duplicate of #(\d{1,9})\b", re.IGNORECASE | re.MULTILINE)


def is_flaky_label(label: str) -> bool:
    """Return whether `label` means flaky. A label such as `test-failure` does not."""
    return _has_keyword(_FLAKY_LABEL, label)


def is_flaky_title(title: str) -> bool:
    """Return whether `title` reports a flake. A keyword within a name, as in `test_flaky_network`, is ignored."""
    return _has_keyword(_FLAKY_TITLE, re.sub(r"\S*(?:\w_\w|\w[./]\w|::)\S*", _mask_test_name, title))


def parse_closed_issue_numbers(text: str, repository: str) -> list[int]:
    """Return the issues of `repository` that `text` names with one of GitHub's closing keywords."""
    name = re.escape(repository)
    reference = rf"(?:(?:{name})?#|https?://[^/ ]+/{name}/issues/)(\d{{1,9}})\b"
    pattern = rf"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +{reference}"
    return sorted({int(number) for number in re.findall(pattern, text)})


def parse_duplicate_number(comment: str) -> int | None:
    """Return the issue number of a `Duplicate of #N` line in `comment`, or None."""
    return int(match[1]) if (match := _DUPLICATE.search(comment)) else None


def _mask_test_name(match: re.Match[str]) -> str:
    """Replace a test name with `test`, keeping a tag that directly precedes it."""
    tag = re.match(r"\[[\w /-]+\]|[\w-]+:(?!:)", match[0])
    return f"{tag[0] if tag else ''} test"


def _has_keyword(pattern: re.Pattern[str], text: str) -> bool:
    words = " ".join(re.findall(r"[a-z0-9]+", text.lower()))
    return bool(pattern.search(words)) and not _NEGATION.search(words)
