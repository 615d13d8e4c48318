import math

import pytest

from bot.policy.job_names import count_possible_matches, is_expansion_of
from bot.workflows.names import list_job_names
from bot.workflows.parser import parse_workflow

WORKFLOW = parse_workflow(
    """
jobs:
  lint: {name: Lint}
  unit: {name: "${{ matrix.os }}", strategy: {matrix: {os: [linux, windows], python: ["3.14", "3.15"]}}}
  e2e: {needs: lint, strategy: {matrix: "${{ fromJSON(needs.lint.outputs.matrix) }}"}}
  checks: {uses: ./.github/workflows/checks.yml}
""",
    {"./.github/workflows/checks.yml": "jobs: {types: {}}"},
)


@pytest.mark.parametrize(
    ("pattern", "expected_count"),
    [
        ("lint", 1),
        ("linux", 2),
        ("checks / types", 1),
        ("checks", 0),
        ("e2e", 0),
        ("e2e (firefox)", math.inf),
        ("e2e (f*)", math.inf),
        ("l*", 3),
        ("docs", 0),
    ],
)
def test_count_of_the_jobs_that_can_match(pattern, expected_count):
    assert count_possible_matches(list_job_names(WORKFLOW), pattern) == expected_count


@pytest.mark.parametrize(
    ("skipped_name", "expected_names"),
    [("matrix.os", {"linux", "windows"}), ("checks", {"checks / types"}), ("Lint", set()), ("linux", set())],
)
def test_names_that_a_skipped_job_stands_for(skipped_name, expected_names):
    assert set(list_job_names(WORKFLOW, skipped_name)) == expected_names


@pytest.mark.parametrize(
    ("name", "skipped_name", "expected"),
    [
        ("test", "test", True),
        ("test (linux)", "test", True),
        ("test / unit", "test", True),
        ("Test on linux", "Test on ${{ matrix.os }}", True),
        ("test-links", "test", False),
        ("test", "test-links", False),
    ],
)
def test_expansion_of_a_skipped_name(name, skipped_name, expected):
    assert is_expansion_of(name, skipped_name) is expected
