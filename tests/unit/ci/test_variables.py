import json
import subprocess

import pytest

from bot.cli.ci_variables import CiJob, detect_ci_job, find_jenkins_head_commit, get_tested_change

HEAD, MERGE, SITE = "a" * 40, "b" * 40, "https://ci.example.com"
SYSTEMS = {
    f"CIRCLECI=true CIRCLE_SHA1={HEAD} CIRCLE_BRANCH=fix CIRCLE_PULL_REQUEST=https://github.com/acme/shop/pull/7 "
    f"CIRCLE_JOB=unit CIRCLE_NODE_INDEX=0 CIRCLE_NODE_TOTAL=1 CIRCLE_BUILD_URL={SITE}": (7, "unit", 1, SITE),
    f"BUILDKITE=true BUILDKITE_COMMIT={HEAD} BUILDKITE_BRANCH=fix BUILDKITE_PULL_REQUEST=false BUILDKITE_STEP_KEY= "
    "BUILDKITE_LABEL=unit BUILDKITE_PARALLEL_JOB=0 BUILDKITE_PARALLEL_JOB_COUNT=4 BUILDKITE_RETRY_COUNT=1 "
    f"BUILDKITE_BUILD_URL={SITE}": (None, "unit 1/4", 2, SITE),
    f"TF_BUILD=True BUILD_SOURCEVERSION={MERGE} SYSTEM_PULLREQUEST_SOURCECOMMITID={HEAD} SYSTEM_JOBATTEMPT=3 "
    "SYSTEM_PULLREQUEST_SOURCEBRANCH=refs/heads/fix SYSTEM_PULLREQUEST_PULLREQUESTNUMBER=7 SYSTEM_JOBDISPLAYNAME=unit "
    f"SYSTEM_COLLECTIONURI={SITE}/ SYSTEM_TEAMPROJECTID=p BUILD_BUILDID=9": (
        7,
        "unit",
        3,
        f"{SITE}/p/_build/results?buildId=9",
    ),
    f"GITLAB_CI=true CI_COMMIT_SHA={HEAD} CI_COMMIT_REF_NAME=fix CI_EXTERNAL_PULL_REQUEST_IID=7 CI_JOB_NAME=unit "
    f"CI_JOB_ID=9000000001 CI_PIPELINE_URL={SITE}": (7, "unit", 9000000001, SITE),
    f"TRAVIS=true TRAVIS_COMMIT={MERGE} TRAVIS_PULL_REQUEST_SHA={HEAD} TRAVIS_BRANCH=main TRAVIS_PULL_REQUEST=7 "
    f"TRAVIS_PULL_REQUEST_BRANCH=fix TRAVIS_JOB_NAME=unit TRAVIS_BUILD_WEB_URL={SITE}": (7, "unit", 1, SITE),
    f"JENKINS_URL={SITE} GIT_COMMIT={HEAD} GIT_BRANCH=origin/fix STAGE_NAME=unit BUILD_URL={SITE}": (
        None,
        "unit",
        1,
        SITE,
    ),
    f"GITHUB_ACTIONS=true GITHUB_SHA={HEAD} GITHUB_REF_NAME=fix GITHUB_REF=refs/heads/pull/2": (None, "", 1, ""),
}


@pytest.mark.parametrize("variables", SYSTEMS, ids=lambda text: text.partition("=")[0])
def test_each_systems_variables(variables):
    assert detect_ci_job(dict(pair.split("=") for pair in variables.split())) == CiJob(HEAD, "fix", *SYSTEMS[variables])


def test_actions_names_the_head_only_in_its_event(tmp_path):
    event = tmp_path / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": HEAD}}}))
    job = detect_ci_job({"GITHUB_ACTIONS": "true", "GITHUB_SHA": MERGE, "GITHUB_EVENT_PATH": str(event)})
    assert (job.commit, job.pull_number) == (HEAD, 7)


def test_job_has_default_fields_outside_ci():
    assert detect_ci_job({"GIT_COMMIT": HEAD}) == CiJob()


def test_jenkins_merge_commit_resolves_to_the_tested_head(tmp_path, monkeypatch):
    def run_git(*arguments):
        identity = ["-c", "user.name=CI", "-c", "user.email=ci@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], input="", text=True).strip()

    def create_commit(message, *parents):
        return run_git("commit-tree", run_git("mktree"), "-m", message, *(f"-p{parent}" for parent in parents))

    monkeypatch.chdir(tmp_path)
    run_git("init", "--quiet")
    root = create_commit("root")
    head = create_commit("head", root)
    merge = create_commit("merge", head, create_commit("base", root))
    run_git("update-ref", "refs/remotes/origin/PR-7", create_commit("later push", head))
    variables = {"CHANGE_ID": "7", "BRANCH_NAME": "PR-7"}
    assert [find_jenkins_head_commit(commit, variables) for commit in (merge, head, HEAD)] == [head, head, None]
    assert find_jenkins_head_commit(merge, {}) is None
    assert get_tested_change(variables | {"JENKINS_URL": SITE, "GIT_COMMIT": merge}).commit == head
