"""Serializes a build for Jenkins's APIs."""

from bot.fakes.github.protocol import Json
from bot.fakes.jenkins.builds import RESULTS, Build, Stage

PARENT_NODE_ID, FIRST_BRANCH_NODE_ID = 6, 10
RESTART_CAUSE_CLASS = "org.jenkinsci.plugins.pipeline.modeldefinition.causes.RestartDeclarativePipelineCause"
REPLAY_CAUSE_CLASS = "org.jenkinsci.plugins.workflow.cps.replay.ReplayCause"
FAILED_STEP_MESSAGE = "script returned exit code 1\n"


def serialize_build(build: Build) -> Json:
    revision: Json = {"hash": build.commit.sha}
    if build.base:
        revision = {"pullHash": build.commit.sha, "merge": True, "target": {"hash": build.base.sha}}
    parameters = [{"name": name, "value": value} for name, value in build.parameters.items()]
    source: Json = {"_class": "jenkins.scm.api.SCMRevisionAction", "revision": revision}
    if not build.job.multibranch:
        checkout = {"SHA1": build.commit.sha, "branch": [{"name": f"refs/remotes/origin/{build.commit.branch}"}]}
        source = {"_class": "hudson.plugins.git.util.BuildData", "lastBuiltRevision": checkout}
    causes: list[Json] = [{"_class": "hudson.model.Cause$UserIdCause", "userId": build.replay and build.replay.user}]
    causes += [{"_class": RESTART_CAUSE_CLASS}] * build.restarted
    causes += [{"_class": REPLAY_CAUSE_CLASS, "shortDescription": build.replay.description}] if build.replay else []
    return {
        "number": build.number,
        "building": build.result is None,
        "result": build.result,
        "timestamp": int(build.started_at.timestamp() * 1000),
        "duration": 60_000 if build.result else 0,
        "actions": [
            {},
            {"_class": "hudson.model.ParametersAction", "parameters": parameters},
            {"_class": "hudson.model.CauseAction", "causes": causes},
            source,
        ],
    }


def serialize_nodes(build: Build) -> list[Json]:
    start_time = f"{build.started_at:%Y-%m-%dT%H:%M:%S}.000+0000"
    stage_results = (stage.result for stage in build.stages if stage.result != "NOT_BUILT")
    worst_result = max(stage_results, key=RESULTS.index, default="SUCCESS")
    parent_id, parent_name = (
        (f"{FIRST_BRANCH_NODE_ID}-parallel-synthetic", "Parallel")
        if build.has_synthetic_parent
        else (str(PARENT_NODE_ID), "Test")
    )
    nodes = [(parent_id, parent_name, "STAGE", worst_result, None)] + [
        (str(number), stage.name, "PARALLEL", stage.result, parent_id)
        for number, stage in enumerate(build.stages, FIRST_BRANCH_NODE_ID)
    ]
    return [
        {"id": node_id, "displayName": name, "type": node_type, "result": result, "firstParent": parent}
        | {"startTime": start_time, "durationInMillis": 50_000}
        for node_id, name, node_type, result, parent in nodes
    ]


def serialize_test_report(build: Build) -> Json | None:
    suites = [
        {"enclosingBlockNames": [stage.name, "Test"], "cases": stage.cases} for stage in build.stages if stage.cases
    ]
    suites += [{"enclosingBlockNames": [], "cases": build.cases}] if build.cases else []
    return {"suites": suites} if suites else None


def render_node_log(stage: Stage) -> str:
    return stage.timestamped_log + FAILED_STEP_MESSAGE.rstrip() * (stage.result == "FAILURE")


def render_console_text(build: Build) -> str:
    """Render the console log, in which parallel branches have no prefix and only the first error is named."""
    branches = [
        stage.timestamped_log + f"Failed in branch {stage.name}\n" * (stage.result == "FAILURE")
        for stage in build.stages
    ]
    end = f"ERROR: {FAILED_STEP_MESSAGE}" * (build.result == "FAILURE") + f"Finished: {build.result}\n"
    post = f"Error when executing always post condition:\n{build.post_error}\n" if build.post_error else ""
    return "".join(["[Pipeline] parallel\n", *branches, post, "[Pipeline] End of Pipeline\n", end])
