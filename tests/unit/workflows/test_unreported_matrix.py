import pytest

from bot.workflows.conditions import Event
from bot.workflows.parser import parse_workflow
from bot.workflows.run_definition import RunDefinition

CALLED_WORKFLOW = """
jobs:
  plan: {}
  test: {needs: plan, strategy: {matrix: {shard: "${{ fromJSON(needs.plan.outputs.shards) }}"}}}
"""
WORKFLOW = """
jobs:
  lint: {strategy: {matrix: {tool: [ruff, mypy]}}}
  e2e: {uses: ./.github/workflows/e2e.yml}
  docs: {needs: lint}
  all-green: {needs: [docs, e2e]}
"""
DEFINITION = RunDefinition(
    (parse_workflow(WORKFLOW, {"./.github/workflows/e2e.yml": CALLED_WORKFLOW}),), Event("pull_request", "acme/shop")
)


@pytest.mark.parametrize("reported_name", ["e2e / test (1)", "e2e / test", "e2e"])
def test_matrix_that_ran_or_was_skipped_is_reported(reported_name):
    assert not DEFINITION.has_unreported_matrix([reported_name])


@pytest.mark.parametrize(("dependent_name", "expected"), [(None, True), ("all-green", True), ("docs", False)])
def test_unreported_matrix_concerns_the_run_and_its_dependents(dependent_name, expected):
    assert DEFINITION.has_unreported_matrix(["e2e / plan", "docs"], dependent_name) is expected
