"""Real runs of tests that fail in four ways: as a flake, as its repeat, and as two regressions that resemble it."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import pytest

from bot.domain.failure import Frame
from bot.parsing.logs import parse_log
from bot.signatures.matching import is_same_failure
from tests.support.paths import OUTPUT_FIXTURES

RUNS = OUTPUT_FIXTURES.with_name("lookalikes")
RUNNERS = sorted(path.name for path in RUNS.iterdir() if path.is_dir())


@cache
def parse_run(runner, name):
    failures_by_test = defaultdict(list)
    for failure in parse_log([(RUNS / runner / f"{name}.log").read_bytes()]).failures:
        if failure.test:
            failures_by_test[failure.test].append(failure)
    return failures_by_test


def list_known_tests(runner, name, convert_example=lambda failure: failure):
    flakes, failures_by_test = parse_run(runner, "flake"), parse_run(runner, name)
    assert failures_by_test.keys() == flakes.keys() != set()
    return [
        test
        for test, failures in failures_by_test.items()
        if all(any(is_same_failure(convert_example(flake), failure) for flake in flakes[test]) for failure in failures)
    ]


def remove_optional_fields(failure):
    frames = tuple(Frame(frame.path, frame.function) for frame in failure.frames)
    return replace(failure, frames=frames, assertion="", causes=(), other_errors=None)


@pytest.mark.parametrize("runner", RUNNERS)
def test_repeats_match(runner):
    assert list_known_tests(runner, "repeat") == list(parse_run(runner, "repeat"))


@pytest.mark.parametrize("runner", RUNNERS)
def test_repeats_match_examples_without_the_optional_fields(runner):
    assert list_known_tests(runner, "repeat", remove_optional_fields) == list(parse_run(runner, "repeat"))


@pytest.mark.parametrize("name", ["regression-1", "regression-2"])
@pytest.mark.parametrize("runner", RUNNERS)
def test_regressions_do_not_match(runner, name):
    assert list_known_tests(runner, name) == []
