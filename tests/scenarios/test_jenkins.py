"""A project on Jenkins, from its failures to the verdicts on them."""

import pytest

from bot.fakes.jenkins.builds import Stage
from tests.support.tensorkit import (
    CPU_FLAKY_STAGE,
    CPU_PASSING_STAGE,
    GPU_FLAKY_STAGE,
    GPU_PASSING_STAGE,
    GPU_REGRESSION_STAGE,
    NOSE_FLAKE_LOG,
    POOLING_TEST,
    SOFTMAX_TEST,
    build_jenkins_test_case,
    create_repository_with_issues,
    list_recorded_failures,
)

RACE_TEST_CASE = build_jenkins_test_case(
    "ships", "REGRESSION", "java.lang.IllegalStateException: the order is still being packed"
)


@pytest.fixture
def repository(bot, repository_factory):
    return create_repository_with_issues(bot, repository_factory, private=True)


def test_known_flakes_are_reported_and_pass_on_rebuild(bot, repository, jenkins):
    pull = repository.open_pull_request(fork=True, files={"docs/intro.md": "Hello"})
    build = jenkins.start_build(pull, parameters={"CUDA": "12"}).finish_build(
        GPU_FLAKY_STAGE, CPU_FLAKY_STAGE, Stage("docs")
    )
    report = bot.get_sticky_comment(pull)
    assert "Nothing points to this change: 2 known flakes" in report
    assert f"`{POOLING_TEST}` in [`Test / gpu`]({build.url}" in report
    assert f"`{SOFTMAX_TEST}` in [`Test / cpu`]({build.url}" in report
    assert "Tracked in #1." in report and "Tracked in #2." in report
    assert build.job.queue == []

    assert bot.send_command(pull, "contributor", "/retry") == "+1"
    [rebuild] = build.job.queue
    assert (rebuild.commit, rebuild.base, rebuild.parameters) == (pull.head, repository.head, {"CUDA": "12"})
    assert "running again" in bot.get_sticky_comment(pull)
    rebuild.start_execution()
    assert "running again" in bot.get_sticky_comment(pull)

    rebuild.finish_build(GPU_PASSING_STAGE, CPU_PASSING_STAGE, Stage("docs"))
    assert "All jobs passed" in bot.get_sticky_comment(pull)
    assert list_recorded_failures(bot) == [("Test / cpu", 1, True), ("Test / gpu", 1, True)]
    assert len(repository.issues) == 2


def test_the_flaky_test_still_blocks_when_it_breaks_in_a_new_way(bot, repository, jenkins):
    pull = repository.open_pull_request()
    jenkins.start_build(pull).finish_build(GPU_REGRESSION_STAGE, CPU_FLAKY_STAGE)
    assert "1 failure needs a look; also 1 known flake" in bot.get_sticky_comment(pull)


@pytest.mark.parametrize("posts", [("check",), ("status", "check")])
@pytest.mark.parametrize("seed", [None, 1, 3])
def test_statuses_and_checks_of_one_build_count_once_in_any_order(bot, github, repository, jenkins, posts, seed):
    with github.webhooks.hold_deliveries(duplicate=True, shuffle_seed=seed):
        pull = repository.open_pull_request(fork=True)
        build = jenkins.start_build(pull, posts=posts)
        url = f"{build.url}display/redirect?page=tests"
        pull.head.add_check_run("Tests / Test / gpu", "failure", app="jenkins", details_url=url)
        build.finish_build(GPU_FLAKY_STAGE, CPU_PASSING_STAGE)
    assert "Nothing points to this change: 1 known flake" in bot.get_sticky_comment(pull)
    build.queue_rebuild().start_execution().finish_build(GPU_PASSING_STAGE, CPU_PASSING_STAGE)
    assert "All jobs passed" in bot.get_sticky_comment(pull)
    assert list_recorded_failures(bot) == [("Test / gpu", 1, True)]


def test_a_further_check_of_the_same_build_is_not_excused_with_it(bot, repository, jenkins):
    pull = repository.open_pull_request()
    build = jenkins.start_build(pull).finish_build(GPU_FLAKY_STAGE)
    bot.wait_until_idle()
    pull.head.add_check_run("Licences", "failure", app="jenkins", details_url=f"{build.url}display/redirect")
    assert "1 failure needs a look; also 1 known flake" in bot.get_sticky_comment(pull)


def test_a_pull_request_older_than_the_installation_is_found(bot, repository_factory, jenkins):
    repository = repository_factory(install=False)
    pull = repository.open_pull_request(fork=True)
    repository.install_app()
    jenkins.start_build(pull).finish_build(GPU_REGRESSION_STAGE)
    assert POOLING_TEST in bot.get_sticky_comment(pull)


@pytest.mark.parametrize(
    "url",
    [
        "job/acme/job/{name}/job/feature%252Fx/1/",
        "blue/organizations/jenkins/acme%2F{name}/detail/feature%2Fx/1/pipeline/10",
    ],
)
def test_branch_with_a_slash_is_parsed_from_both_url_formats(bot, repository, jenkins, url):
    pull = repository.open_pull_request(branch="feature/x")
    build = jenkins.start_build(pull.head, posts=()).finish_build(GPU_FLAKY_STAGE)
    pull.head.set_status(build.status_context, "error", f"{jenkins.url}/{url.format(name=repository.name)}")
    assert "[`Test / gpu`]" in bot.get_sticky_comment(pull)


def test_a_flake_on_the_base_branch_gets_an_issue_that_names_its_stage(bot, repository_factory, jenkins):
    repository = repository_factory(private=True)
    jenkins.start_build(repository.push_commit({"a": "1"})).finish_build(GPU_PASSING_STAGE, CPU_PASSING_STAGE)
    build = jenkins.start_build(repository.push_commit({"a": "2"})).finish_build(GPU_FLAKY_STAGE, CPU_PASSING_STAGE)
    bot.wait_until_idle()
    build.queue_rebuild().start_execution().finish_build(GPU_PASSING_STAGE, CPU_PASSING_STAGE)
    bot.wait_until_idle()
    [issue] = repository.issues
    assert issue.title == f"[FLAKY] {POOLING_TEST}"
    assert "Test / gpu" in issue.body


def test_base_branch_failure_is_not_attributed_to_the_author(bot, repository_factory, jenkins):
    repository = repository_factory(private=True)
    for number in "12":
        jenkins.start_build(repository.push_commit({"a": number})).finish_build(GPU_REGRESSION_STAGE, CPU_PASSING_STAGE)
        bot.wait_until_idle()
    pull = repository.open_pull_request()
    jenkins.start_build(pull).finish_build(GPU_REGRESSION_STAGE, CPU_PASSING_STAGE)
    assert "1 failure that the base branch has too" in bot.get_sticky_comment(pull)


@pytest.mark.parametrize("change", ["the base", "a parameter"])
def test_passed_build_of_another_revision_is_not_a_rerun(bot, repository, jenkins, change):
    pull = repository.open_pull_request()
    jenkins.start_build(pull).finish_build(GPU_REGRESSION_STAGE)
    bot.wait_until_idle()
    if change == "the base":
        repository.push_commit({"tensorkit/pool.py": "fixed"})
    jenkins.start_build(pull, parameters={"FAST": "true"} if change == "a parameter" else {}).finish_build(
        GPU_PASSING_STAGE
    )
    assert "All jobs passed" in bot.get_sticky_comment(pull)
    assert list_recorded_failures(bot) == [("Test / gpu", 1, False)]


def test_report_supplies_failures_that_the_log_lacks(bot, repository, jenkins):
    pull = repository.open_pull_request()
    cases = [
        RACE_TEST_CASE,
        build_jenkins_test_case("packs", "FIXED", ""),
        build_jenkins_test_case("bills", "SKIPPED", ""),
    ]
    jenkins.start_build(pull).finish_build(Stage("jvm", "Recording test results", "UNSTABLE", cases), CPU_PASSING_STAGE)
    report = bot.get_sticky_comment(pull)
    assert "1 failure needs a look" in report
    assert "ships` in [`Test / jvm`]" in report and "the order is still being packed" in report
    bot.send_command(pull, "owner", "/flaky")
    assert "Nothing points to this change" in bot.get_sticky_comment(pull)


def test_failure_in_report_and_log_is_deduplicated(bot, repository, jenkins):
    pull, trace = (
        repository.open_pull_request(),
        NOSE_FLAKE_LOG[NOSE_FLAKE_LOG.index("Traceback") : NOSE_FLAKE_LOG.index("\n\n----")],
    )
    reported = {"className": "test_pooling", "name": "test_average_pool", "status": "FAILED", "errorStackTrace": trace}
    jenkins.start_build(pull).finish_build(Stage("gpu", NOSE_FLAKE_LOG, "FAILURE", [reported]))
    assert "Nothing points to this change: 1 known flake" in bot.get_sticky_comment(pull)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_report_published_after_the_stages_is_passed_only_by_a_whole_rebuild(bot, repository, jenkins, restarted):
    pull = repository.open_pull_request()
    build = jenkins.start_build(pull).finish_build(Stage("jvm"), result="UNSTABLE", cases=[RACE_TEST_CASE])
    assert "ships" in bot.get_sticky_comment(pull)
    build.queue_rebuild(restarted=restarted).start_execution().finish_build(
        Stage("jvm", result="NOT_BUILT" if restarted else "SUCCESS")
    )
    assert list_recorded_failures(bot) == [(build.status_context, 1, not restarted)]


def test_a_stages_log_is_read_from_its_start(bot, repository, jenkins):
    pull = repository.open_pull_request()
    jenkins.start_build(pull).finish_build(Stage("gpu", NOSE_FLAKE_LOG + "removing a container\n" * 10_000, "FAILURE"))
    assert POOLING_TEST in bot.get_sticky_comment(pull)


def test_without_blue_ocean_the_console_is_read(bot, repository, jenkins):
    jenkins.blue_ocean = False
    pull = repository.open_pull_request()
    jenkins.start_build(pull).finish_build(GPU_FLAKY_STAGE, CPU_PASSING_STAGE)
    assert "Nothing points to this change: 1 known flake" in bot.get_sticky_comment(pull)


SILENT_FAILURE_STAGE = Stage("docs", "make: leaving directory", "FAILURE")


@pytest.mark.parametrize(
    ("blue_ocean", "stages", "result"),
    [
        (True, [GPU_FLAKY_STAGE, SILENT_FAILURE_STAGE], None),
        (False, [SILENT_FAILURE_STAGE, GPU_FLAKY_STAGE], None),
        (True, [GPU_FLAKY_STAGE, Stage("cpu", result="ABORTED")], "FAILURE"),
        (True, [GPU_FLAKY_STAGE], "ABORTED"),
        (True, [Stage("gpu", NOSE_FLAKE_LOG, "UNSTABLE")], "FAILURE"),
    ],
    ids=["another stage", "another branch in the console", "fail fast", "aborted", "outside the stages"],
)
def test_flake_does_not_excuse_other_failures(bot, repository, jenkins, blue_ocean, stages, result):
    jenkins.blue_ocean = blue_ocean
    pull = repository.open_pull_request()
    jenkins.start_build(pull).finish_build(*stages, result=result)
    assert "needs a look" in bot.get_sticky_comment(pull)
