import json

import pytest

from bot.workflows.derived import is_aggregate_step, is_optional_step, is_republishing_step
from bot.workflows.parser import parse_workflow

ENVIRONMENT = {"FAILED": "0", "NEEDS": "${{ toJSON(needs) }}", "SIZE": "${{ needs.test.outputs.size }}"}
RESULT_CHECK = '[ "${{ needs.test.result }}" = success ] || exit 1\n'
JAVASCRIPT = "if (Object.values(JSON.parse(process.env.NEEDS)).some(j => j.result != 'success')) core.setFailed('x');"


def build_job(step, *earlier_steps):
    step = {"run": step} if isinstance(step, str) else step
    job = {"needs": "test", "if": "always()", "env": ENVIRONMENT, "steps": [*earlier_steps, {"name": "Step", **step}]}
    return parse_workflow(json.dumps({"jobs": {"test": {}, "job": job}})).jobs["job"]


@pytest.mark.parametrize(
    "step",
    [
        {"uses": "re-actors/alls-green@release/v1", "with": {"jobs": "${{ toJSON(needs) }}"}},
        {"if": "${{ needs.test.result != 'success' }}", "run": 'echo "::error::Failed"; exit 1'},
        {"uses": "actions/github-script@v8", "with": {"script": JAVASCRIPT}},
        RESULT_CHECK,
        "jq --exit-status 'all(.result == \"success\")' <<< '${{ toJson(needs) }}'",
        'F="$(echo "$NEEDS" | jq \'map(select(.result == "failure"))\')"\nif [ "$F" != "[]" ]; then exit 1; fi',
        "for r in ${{ join(needs.*.result, ' ') }}; do test $r = success; done",
    ],
)
def test_aggregate_step(step):
    assert is_aggregate_step(build_job(step), "Step")


@pytest.mark.parametrize(
    "step",
    [
        "exit 1",
        "echo ${{ needs.test.result }}; exit 1",
        "echo \"$NEEDS\" | jq -e '.test.result and .test.outputs.ok'",
        {"if": "needs.test.result == 'failure' || needs.test.outputs.slow", "run": "exit 1"},
        {"if": "github.event.pull_request.draft", "run": "exit 1"},
        {"run": RESULT_CHECK, "shell": "python"},
        {"uses": "actions/github-script@v8", "with": {"script": JAVASCRIPT + "await github.rest.pulls.get()"}},
        *(
            RESULT_CHECK + work
            for work in (
                *("coverage report", "curl -f localhost", "[ -f dist/a ]", "test -s a", "jq -e .ok a.json"),
                *("grep -q ok < a", "grep -r TODO", '[ "$SIZE" -lt 9 ]', '[ "$EXPORTED" = 1 ]', 'echo "$(make)"'),
                *(
                    "cat a",
                    "exit $FAILED",
                    "X=${X:-0}; exit $X",
                    '[ "$(echo *.orig)" = x ]',
                    "${{ matrix.command }}",
                    "if then fi (",
                ),
            )
        ),
    ],
)
def test_own_work_is_not_aggregate(step):
    assert not is_aggregate_step(build_job(step), "Step")


def test_name_shared_with_real_work_is_not_aggregate():
    assert not is_aggregate_step(build_job(RESULT_CHECK, {"name": "Step", "run": "make"}), "Step")


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"uses": "dorny/test-reporter@v2", "if": "always()"}, True),
        ({"if": "steps.tests.outcome == 'failure'", "run": "exit 1"}, True),
        ({"if": "failure()", "run": "python -m pytest -vv --lf && exit 1"}, True),
        ("test ${{ steps.tests.outcome }} = success", True),
        ({"if": "steps.lint.outcome == 'failure' || steps.tests.outcome == 'failure'", "run": "exit 1"}, False),
        ({"if": "failure()", "run": "pytest --lf && mypy"}, False),
        ("pytest --lf", False),
    ],
)
def test_republishing_step(step, expected):
    job = build_job(step, {"name": "Tests", "id": "tests", "run": "pytest"})
    assert is_republishing_step(job, "Step", "Tests") is expected


@pytest.mark.parametrize("other", [{"run": "jest", "continue-on-error": True}, {"run": "jest || true"}])
def test_reporter_after_suppressed_failure_is_not_republishing(other):
    job = build_job({"uses": "dorny/test-reporter@v2"}, {"name": "Tests", "run": "pytest"}, other)
    assert not is_republishing_step(job, "Step", "Tests")


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"uses": "actions/upload-artifact@v7", "with": {"path": "junit.xml"}}, True),
        ("coverage xml && codecov -t ${{ secrets.TOKEN }}", True),
        ("coverage report --fail-under=90 && codecov", False),
        ("./upload.sh", False),
        ("pip install codecov -r requirements.txt", False),
        ("echo codecov; aws s3 sync . s3://site", False),
    ],
)
def test_upload_step(step, expected):
    assert is_optional_step(build_job(step), "Step") is expected
