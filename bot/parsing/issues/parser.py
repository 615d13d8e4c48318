"""Parsing the failures that an issue reports."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from bot.domain.failure import Failure, FailureKind, ParseError, ParseResult, deduplicate_failures
from bot.parsing.issues.blocks import OutputBlock, extract_inline_errors, extract_output_blocks
from bot.parsing.issues.fragments import parse_log_fragment
from bot.parsing.issues.titles import extract_test_identifiers, extract_test_names
from bot.parsing.names import is_same_test, tokenize_test_name

MAX_ISSUE_BYTES = 1024 * 1024
MAX_BLOCKS = 200
MAX_REPORTED_FAILURES = 200


def parse_issue(title: str, texts: Sequence[str]) -> ParseResult:
    """Return the failures in `texts`, the body and comments. A test name without an error is not a failure.

    The result is never complete, because an issue shows at most part of a log.
    """
    texts = [text[:MAX_ISSUE_BYTES] for text in texts]
    tests = _list_issue_tests(title, texts)
    blocks = [block for text in texts for block in islice(extract_output_blocks(text), MAX_BLOCKS)]
    inline_errors = [OutputBlock([error], "") for text in texts for error in extract_inline_errors(text)]
    failures = _parse_blocks(blocks, tests) or _parse_blocks(inline_errors, tests)
    distinct_failures = (f for f in failures if not any(_is_more_detailed(other, f) for other in failures))
    return ParseResult(tuple(replace(failure, line=None) for failure in distinct_failures))


def parse_issue_file(data: bytes) -> ParseResult:
    """Parse a Markdown file whose first line may be `# title`."""
    if len(data) > MAX_ISSUE_BYTES:
        raise ParseError(f"the issue is larger than {MAX_ISSUE_BYTES >> 20} MB")
    text = "\n".join(data.decode("utf-8-sig", errors="replace").splitlines()).lstrip("\n")
    first, _, body = text.partition("\n")
    return parse_issue(first.strip("# \t"), [body]) if first.lstrip().startswith("#") else parse_issue("", [text])


def _list_issue_tests(title: str, texts: Sequence[str]) -> list[str]:
    """Return the issue's tests, each with the most qualified name that the title or the body has for it."""
    body = texts[0][:5000] if texts else ""
    body_tests = extract_test_identifiers(body)
    return [_get_longest_name(name, body_tests) for name in extract_test_names(title, body)]


def _get_longest_name(name: str, variants: list[str]) -> str:
    """Return the longer of `name` and the first of `variants` that is the same test."""
    tokens = tokenize_test_name(name)
    matching_names = [variant for variant in variants if is_same_test(tokens, tokenize_test_name(variant))]
    return max([name, *matching_names[:1]], key=lambda variant: len(tokenize_test_name(variant)))


def _parse_blocks(blocks: list[OutputBlock], tests: list[str]) -> list[Failure]:
    """Parse `blocks`. Unless the issue is about one test, each belongs to the test that was named last before it."""
    failures: list[Failure] = []
    block_tests = tests
    for block in blocks[:MAX_BLOCKS]:
        if len(tests) != 1 and len(named_tests := extract_test_identifiers(block.introduction[-2000:])) == 1:
            block_tests = named_tests
        block_failures = parse_log_fragment(block.lines, block_tests)
        failures += filter(_has_error, block_failures)
        if len(tests) != 1 and len(block_failures) == 1 and not _has_error(failure := block_failures[0]):
            block_tests = [failure.test] if failure.test else block_tests
    named_failures = (replace(f, test=f.test and _get_longest_name(f.test, tests)) for f in failures)
    return deduplicate_failures(replace(f, passed_on_retry=False) for f in named_failures)[:MAX_REPORTED_FAILURES]


def _has_error(failure: Failure) -> bool:
    return bool(failure.headline or failure.statement or failure.kind is not FailureKind.TEST)


def _is_more_detailed(detailed: Failure, partial: Failure) -> bool:
    """Return whether `partial` is a shorter quotation of `detailed`, which has the stricter signature."""
    names = [tokenize_test_name(failure.test) if failure.test else () for failure in (detailed, partial)]
    return (
        _measure_detail(detailed) > _measure_detail(partial)
        and is_same_test(*names)
        and partial.error_type in ("", detailed.error_type)
        and partial.statement in ("", detailed.statement)
        and detailed.frames[len(detailed.frames) - len(partial.frames) :] == partial.frames
        and detailed.message.startswith(partial.message.removesuffix("..."))
    )


def _measure_detail(failure: Failure) -> tuple[int, int, int]:
    return len(failure.frames), len(failure.statement), len(failure.headline) + len(failure.message)
