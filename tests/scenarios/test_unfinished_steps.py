"""A completed job whose steps GitHub still reports as `in_progress` or `queued`."""

import pytest

from tests.support.samples import TIMEOUT_FAILURE, build_pytest_log, create_known_flake


@pytest.fixture
def pull(bot, repository_factory):
    repository = repository_factory("required-checks: [test]")
    create_known_flake(repository)
    bot.wait_until_idle()
    bot.send_command(repository.issues[0], "owner", "/quarantine")
    return repository.open_pull_request()


@pytest.mark.parametrize(
    ("later_step", "expected"), [("skipped", "failure"), ("failure", "failure"), ("success", "success")]
)
def test_the_steps_in_a_stale_webhook_are_fetched_again(bot, github, pull, later_step, expected):
    run = pull.start_run(["test"])
    with github.webhooks.hold_deliveries() as deliveries:
        run.finish_job(
            "test", "failure", log=build_pytest_log(TIMEOUT_FAILURE), steps={"Run tests": "failure", "Lint": later_step}
        )
        for delivery in deliveries:
            for step in delivery.payload.get("workflow_job", {}).get("steps", []):
                step.update(status="queued", conclusion=None)
    bot.wait_until_idle()
    assert "test_upload" in bot.get_sticky_comment(pull)
    run.finish_attempt()
    bot.wait_until_idle()
    assert pull.head.check_runs[-1].conclusion == expected


def test_a_step_that_never_finishes_blocks(bot, pull):
    run = pull.start_run(["test"])
    run.finish_job(
        "test", "failure", log=build_pytest_log(TIMEOUT_FAILURE), steps={"Run tests": "failure", "Lint": None}
    )
    run.finish_attempt()
    bot.wait_until_idle()
    assert pull.head.check_runs[-1].conclusion == "failure"
    assert "test_upload" in bot.get_sticky_comment(pull)
