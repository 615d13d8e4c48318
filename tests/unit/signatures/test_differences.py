"""Comparisons of collections and objects, in the formats of several assertion libraries."""

import difflib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.failure import Failure
from bot.signatures.matching import is_same_failure


def format_diff(actual, expected):
    lines = difflib.ndiff(*(json.dumps(value, indent=2).split("\n") for value in (expected, actual)))
    return "\n".join(["values are not equal", "- Expected", "+ Received", *lines])


FORMATS = {
    "pytest": "assert {!r} == {!r}".format,
    "unittest": "{!r} != {!r}".format,
    "rust": "assertion `left == right` failed\n  left: {!r}\n right: {!r}".format,
    "junit": "expected: <{1!r}> but was: <{0!r}>".format,
    "go": "List() = {!r}, want {!r}".format,
    "assertj": "Expecting actual:\n  {!r}\nto contain exactly (and in same order):\n  {!r}".format,
    "diff": format_diff,
}
ORDER = {"created": 1_700_000_000, "total": 100, "currency": "EUR", "items": [1, 2]}


def is_match(format_name, expected, known, observed):
    failures = (Failure("test_list", message=FORMATS[format_name](value, expected)) for value in (known, observed))
    return is_same_failure(*failures)


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(list(FORMATS)),
    st.sampled_from([[1, 2, 3, 4], ["tea", "milk", "jam"], [{"id": 1}, {"id": 2}, {"id": 3}]]),
    st.data(),
)
def test_permutation_matches_only_other_permutations(format_name, items, data):
    permutations = st.permutations(items).filter(lambda permutation: permutation != items)
    known, observed = data.draw(permutations), data.draw(permutations)
    assert is_match(format_name, items, known, observed)
    assert not is_match(format_name, items, known, observed[1:])
    assert not is_match(format_name, items, known, [*observed, items[0]])
    assert not is_match(format_name, items, known, [observed[1], *observed[1:]])


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize(
    ("known", "observed", "expected_match"),
    [
        ({"created": 1_700_000_001}, {"created": 1_699_999_998}, True),
        ({"created": 1_700_000_001}, {"created": 1_700_003_600}, False),
        ({"created": 1_700_000_001}, {"total": 101}, False),
        ({"created": 1_700_000_001}, {"created": 1_700_000_001, "currency": "USD"}, False),
        ({"total": 99}, {"total": 97}, True),
        ({"total": 99}, {"total": -100}, False),
        ({"items": [1]}, {"items": []}, False),
    ],
)
def test_objects_match_only_if_the_same_fields_differ_similarly(format_name, known, observed, expected_match):
    assert is_match(format_name, ORDER, ORDER | known, ORDER | observed) == expected_match


@pytest.mark.parametrize(("observed", "expected_match"), [("{52 100}", True), ("{50 7}", False)])
def test_fields_of_a_go_struct_are_positional(observed, expected_match):
    known, other = (Failure("TestOrder", message=f"got {value}, want {{50 100}}") for value in ("{51 100}", observed))
    assert is_same_failure(known, other) == expected_match
