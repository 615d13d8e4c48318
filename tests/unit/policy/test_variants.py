"""A new line or a further error withholds a waiver."""

from dataclasses import replace

import pytest

from bot.classification.verdict import VerdictRule
from bot.domain.failure import ErrorDetail, Failure, Frame
from bot.policy.variants import collect_known_variants
from bot.policy.waiver import QuarantineEntry, decide_waiver


def build_failure(test_line, helper_line=5):
    frames = Frame("/ci/test/cart.test.js", line=test_line), Frame("/ci/lib/poll.js", "until", helper_line)
    return Failure("cart pays", message="not ready", frames=frames, file="test/cart.test.js")


def list_objections(failure, known_failures, changed_paths=(), **fields):
    known_variants = collect_known_variants(known_failures, changed_paths)
    entry = QuarantineEntry(known_failures[0], known_variants=known_variants, **fields)
    decision = decide_waiver([failure], [entry], is_complete=True)
    assert decision.quarantined == (failure,)
    assert decision.is_waived == (not decision.objections)
    return [objection.rule for objection in decision.objections.values()]


@pytest.mark.parametrize(
    ("failure", "known_lines", "changed_paths", "is_objected"),
    [
        (build_failure(20), [20], [], False),
        (build_failure(24), [20], [], True),
        (build_failure(24), [20, 24], [], False),
        (build_failure(20, helper_line=9), [20], [], False),
        (build_failure(24), [20], ["test/cart.test.js"], False),
        (build_failure(24), [20], ["lib/poll.js", "other/cart.test.js"], True),
        (build_failure(24), [None], [], False),
        (build_failure(None), [20], [], False),
    ],
)
def test_new_line_is_objected_unless_the_file_has_changed(failure, known_lines, changed_paths, is_objected):
    objections = list_objections(failure, list(map(build_failure, known_lines)), changed_paths)
    assert objections == [VerdictRule.NEW_VARIANT] * is_objected


def test_override_cancels_the_objection():
    assert not list_objections(build_failure(24), [build_failure(20)], is_overridden=True)


def test_error_that_the_example_did_not_record_is_objected_until_it_proves_transient():
    example = build_failure(20)
    failure = replace(example, other_errors=(ErrorDetail(message="wrong total", frames=build_failure(21).frames),))
    assert list_objections(failure, [example]) == [VerdictRule.NEW_VARIANT]
    assert not list_objections(failure, [example, failure])
