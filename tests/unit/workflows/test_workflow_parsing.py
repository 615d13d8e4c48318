import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.workflows.conditions import Event, evaluate_job_conditions
from bot.workflows.document import WorkflowError
from bot.workflows.expressions import PartialObject, evaluate_expression, get_truth
from bot.workflows.names import find_job
from bot.workflows.parser import parse_workflow
from bot.workflows.shards import Suite, get_suite

ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


def build_workflow(**jobs):
    return parse_workflow(json.dumps({"jobs": jobs}))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "no `jobs`"),
        ("jobs: [", "invalid YAML"),
        (b"jobs: \xff", "invalid YAML"),
        ("jobs: {a: {needs: b}}", "undefined job"),
        ("jobs: {a: {needs: a}}", "cycle"),
        ("jobs: &a [*a]", "recursive"),
        ("jobs: {a: {uses: ./a.yml}}", "recursive"),
        pytest.param("[" * 1000, "nested", id="depth"),
        pytest.param(
            json.dumps({"jobs": {"a": {"strategy": {"matrix": dict.fromkeys("abcdefgh", [1] * 9)}}}}),
            "matrices",
            id="matrix",
        ),
        pytest.param(ALIASES, "expands", id="aliases"),
        pytest.param("#" * 2_000_000, "larger", id="size"),
    ],
)
def test_invalid_file_is_rejected(source, message):
    with pytest.raises(WorkflowError, match=message):
        parse_workflow(source, {"./a.yml": source})


def test_byte_order_mark_crlf_and_yaml_1_2_scalars():
    source = "\ufeffjobs:\r\n  t:\r\n    strategy: {matrix: {python: [3.10], debug: [no]}}\r\n"
    assert find_job(parse_workflow(source.encode()), "t (3.1, no)").matrix == {"python": 3.1, "debug": "no"}


def test_remote_workflow_receives_inputs_and_resolves_local_calls():
    called = "on: {workflow_call: {inputs: {live: {type: boolean}}}}\njobs: {d: {if: inputs.live, uses: ./b.yml}}"
    workflow = parse_workflow("jobs: {c: {uses: o/x/a.yml@v1}}", {"o/x/a.yml@v1": called})
    assert workflow.missing_workflows == {"o/x/b.yml@v1"}
    assert evaluate_job_conditions(workflow, Event("push", "o/r")) == {"c": True, "c/d": False}


@pytest.mark.parametrize(("is_fork", "expected"), [(True, False), (False, True), (None, None)])
def test_fork_condition(is_fork, expected):
    workflow = build_workflow(a={"if": "github.event.pull_request.head.repo.full_name == github.repository"})
    assert evaluate_job_conditions(workflow, Event("pull_request", "o/r", is_fork=is_fork)) == {"a": expected}


@pytest.mark.parametrize(
    ("matrix", "name", "expected"),
    [
        (None, "test (3.12)", Suite("test (3.12)", False)),
        (None, "test (2)", Suite("test", None)),
        (None, "test (3.12, 2 of 4)", Suite("test (3.12)", True)),
        (None, "test (shard 3)", Suite("test (shard)", True)),
        ({"node": [24, 26]}, "test (24)", Suite("test (24)", False)),
        ({"shardIndex": [1, 2], "shardTotal": [2]}, "test (1, 2)", Suite("test", True)),
        ({"group": ["unit", "browser"]}, "test (unit)", Suite("test", None)),
        ({"os": ["mac"], "chunk": "${{ fromJSON(needs.a.outputs.b) }}"}, "test (mac, 7)", Suite("test (mac)", True)),
        ({"split": "${{ fromJSON('[1, 2]') }}"}, "test (2)", Suite("test", True)),
        ("${{ fromJSON(needs.a.outputs.b) }}", "test (mac, 7)", Suite("test (mac)", None)),
    ],
)
def test_suite(matrix, name, expected):
    match = find_job(build_workflow(test={"strategy": {"matrix": matrix}}), name)
    assert (match is None) == (matrix is None)
    assert get_suite(name, match) == expected


@given(st.text("abc (),/", min_size=1, max_size=130), st.integers(1, 3))
def test_generated_name_maps_to_its_job(platform, shard):
    workflow = build_workflow(lint={}, test={"strategy": {"matrix": {"os": [platform], "shard": [1, 2, 3]}}})
    name = f"test ({platform}, {shard})"
    match = find_job(workflow, name if len(name) <= 100 else name[:97] + "...")
    assert match.job.id == "test"
    assert match.matrix.get("shard") in ([shard] if len(name) <= 100 else [shard, None])


EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "y", "true", "false", "''", "'a'", "0", "null"]),
    lambda inner: (
        st.builds("!({} {} {})".format, inner, st.sampled_from(["&&", "||", "==", "<"]), inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["&&", "||"]), inner)
    ),
    max_leaves=8,
)
VALUES = st.sampled_from([True, False, None, "", "A", 2.0])


@given(EXPRESSIONS, VALUES, VALUES)
def test_known_truth_holds_for_every_value_of_unknowns(expression, x, y):
    actual = get_truth(evaluate_expression(expression, PartialObject(x=x, y=y)))
    assert actual is not None
    assert get_truth(evaluate_expression(expression, PartialObject())) in (None, actual)


@given(st.lists(st.sets(st.integers(0, 7)), min_size=1, max_size=8))
def test_needs_and_dependents_are_inverse(edges):
    workflow = build_workflow(**{f"j{i}": {"needs": [f"j{n}" for n in ns if n < i]} for i, ns in enumerate(edges)})
    needs = {(job_id, need.id) for job_id in workflow.jobs for need in workflow.list_needs([job_id])}
    assert needs == {(job.id, job_id) for job_id in workflow.jobs for job in workflow.list_dependents([job_id])}


KEYS = st.sampled_from(["name", "needs", "if", "strategy", "matrix", "include", "exclude", "steps", "with", "env"])
SCALARS = st.sampled_from([None, True, 1, "a", "${{", "${{ matrix.name }}", "${{ fromJSON('[') }}", "a.*[", "'"])


@given(
    st.dictionaries(
        KEYS, st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8)
    )
)
def test_arbitrary_job_raises_only_workflow_error(job):
    with suppress(WorkflowError):
        assert set(evaluate_job_conditions(build_workflow(a=job), Event("push", "o/r"))) == {"a"}
