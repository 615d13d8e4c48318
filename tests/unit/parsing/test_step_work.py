"""Comparison of the work of a failed step with that of a passing run."""

import pytest
import yaml
from pydantic import TypeAdapter

from bot.domain.failure import ParseResult
from bot.domain.work import MAX_WORK_ITEMS, MAX_WORK_STEPS, find_missing_work
from bot.parsing.merging import merge_job_results
from tests.support.paths import PROJECT_ROOT
from tests.support.step_logs import (
    FAILED_GO_RUN,
    FAILED_MOCHA_RUN,
    FAILED_RUN,
    PASSED_RUN,
    format_step,
    load_log,
    parse_failed_step,
    parse_gate_output,
    parse_log,
)


@pytest.mark.parametrize(
    ("script", "output", "expected"),
    [
        ("ruff check\nuv run pytest", FAILED_RUN, False),
        ("uv run --with pytest tox", FAILED_RUN, True),
        ("make test", FAILED_RUN, True),
        ("sh run_tests.sh", FAILED_RUN, True),
        ("./ci.sh\npytest", FAILED_RUN, True),
        ("npx mocha", FAILED_MOCHA_RUN, True),  # .mocharc can set `bail`.
    ],
)
def test_needs_reference(script, output, expected):
    result = parse_failed_step(script, output)
    assert result.needs_reference == merge_job_results([result], []).needs_reference == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("make-test", []),
        ("make-all", ["pytest tests (1 of 2 runs)"]),
        ("tox", ["pytest (1 of 2 runs)", "pytest tests (1 of 2 runs)"]),
    ],
)
def test_missing_work_of_real_tools(name, expected):
    assert find_missing_work(parse_log(load_log(name)).work, parse_log(load_log(f"{name}-passed")).work) == expected


@pytest.mark.parametrize(("reference_count", "is_missing"), [(150, False), (205, False), (260, True)])
def test_only_a_few_tests_may_be_absent(reference_count, is_missing):
    reference = parse_log(format_step("make test", f"{reference_count} passed in 1s\n"))
    assert bool(find_missing_work(parse_failed_step("make test").work, reference.work)) == is_missing


def get_action_script():
    action = yaml.safe_load((PROJECT_ROOT / "action.yml").read_text(encoding="utf-8"))
    return action["runs"]["steps"][-1]["run"].strip()


@pytest.mark.parametrize("script", ["make test", "flakebot gate --report out.xml -- make test", get_action_script()])
@pytest.mark.parametrize(("extra_output", "expected"), [("", []), ("mypy .\n", ["mypy"])])
def test_gate_output_is_compared_with_its_step_of_the_job(script, extra_output, expected):
    reference = parse_log(
        format_step("make lint", "ruff check\nAll checks passed!\n")
        + format_step(script, PASSED_RUN + extra_output, {"GATE_COMMAND": "make test"})
        + format_step("make e2e", PASSED_RUN + PASSED_RUN)
    )
    result = parse_gate_output(["/bin/bash", "-eo", "pipefail", "-c", "make test"], FAILED_RUN)
    assert find_missing_work(result.work, reference.work) == expected


def test_reference_step_without_items_is_not_confused_with_another_step():
    reference = parse_log(format_step("make lint", "mypy .\n") + format_step("make test", "BUILD SUCCESSFUL\n"))
    assert find_missing_work(parse_failed_step("make test", FAILED_GO_RUN).work, reference.work) == []


def test_jenkins_commands_are_compared():
    reference = parse_log(f"[Pipeline] sh\n+ flakebot gate -- make test\n{PASSED_RUN}[Pipeline] sh\n+ verify-schema\n")
    result = parse_log(f"[Pipeline] sh\n+ flakebot gate -- make test\n{FAILED_RUN}")
    assert find_missing_work(result.work, reference.work) == ["verify-schema"]
    assert find_missing_work(parse_gate_output(["make", "test"], FAILED_RUN).work, reference.work) == []


def test_work_is_bounded_serializable_and_free_of_arguments():
    output = "".join(f"+ check-{chr(97 + i % 26)}{i // 26} --token hunter2 hunter2\n" for i in range(300))
    result = parse_log(format_step("./deploy.sh hunter2", output) * 60)
    assert len(result.work) == MAX_WORK_STEPS
    assert len(result.work[0].items) == MAX_WORK_ITEMS + 1
    adapter = TypeAdapter(ParseResult)
    assert b"hunter2" not in adapter.dump_json(result)
    assert adapter.validate_json(adapter.dump_json(result)).work == result.work
