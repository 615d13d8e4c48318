"""The parts of Jenkins's, and Blue Ocean's, HTTP APIs that the bot uses."""

import re

from flask import Flask, abort, jsonify, redirect, request
from flask.typing import ResponseReturnValue

from bot.fakes.jenkins.builds import Build, Job
from bot.fakes.jenkins.serializers import (
    FIRST_BRANCH_NODE_ID,
    PARENT_NODE_ID,
    render_console_text,
    render_node_log,
    serialize_build,
    serialize_nodes,
    serialize_test_report,
)
from bot.fakes.jenkins.state import JenkinsState

URL_PREFIX = "/jenkins"
CLASSIC_PATH_PATTERN = re.compile(
    r"(?P<job>.+?)/(?:(?P<number>\d+)/)?(?P<page>api/json|consoleText|testReport/api/json|replay/.*)"
)
LOG_TAIL_LENGTH, NODE_PAGE_SIZE = 150 * 1024, 100


def create_jenkins_api(jenkins: JenkinsState) -> Flask:
    app = Flask(__name__)

    @app.before_request
    def authorize_request() -> ResponseReturnValue | None:
        jenkins.requests.append((request.method, request.path))
        if jenkins.outage_status:
            abort(jenkins.outage_status)
        if jenkins.redirect_to:
            return redirect(jenkins.redirect_to)
        if (authorization := request.authorization) and (authorization.username, authorization.password) != (
            jenkins.user,
            jenkins.token,
        ):
            abort(401)
        return None if authorization or (jenkins.public and request.method == "GET") else abort(403)

    @app.get(f"{URL_PREFIX}/api/json")
    def get_server_info() -> ResponseReturnValue:
        return {"mode": "NORMAL"}

    @app.route(f"{URL_PREFIX}/job/<path:path>", methods=["GET", "POST"])
    def serve_classic_api(path: str) -> ResponseReturnValue:
        match = CLASSIC_PATH_PATTERN.fullmatch(path) or abort(404)
        job = jenkins.jobs.get(tuple(match["job"].split("/job/"))) or abort(404)
        if not match["number"]:
            return {"inQueue": bool(job.queue), "builds": [serialize_build(build) for build in reversed(job.builds)]}
        return _serve_build_page(jenkins, _get_build(job, int(match["number"])), match["page"])

    run_path = f"{URL_PREFIX}/blue/rest/organizations/jenkins/pipelines/<path:path>/runs/<int:number>"

    @app.get(f"{run_path}/nodes/")
    @app.get(f"{run_path}/nodes/<int:node>/log/")
    def serve_blue_ocean_api(path: str, number: int, node: int | None = None) -> ResponseReturnValue:
        job = jenkins.jobs.get(tuple(re.split("/pipelines/|/branches/", path))) or abort(404)
        if not jenkins.blue_ocean or job.multibranch != ("/branches/" in path):
            abort(404)
        build = _get_build(job, number)
        if node is None:
            return jsonify(serialize_nodes(build)[: request.args.get("limit", NODE_PAGE_SIZE, type=int)])
        log = "" if node == PARENT_NODE_ID else render_node_log(build.stages[node - FIRST_BRANCH_NODE_ID])
        return log[request.args.get("start", -LOG_TAIL_LENGTH, type=int) :]

    return app


def _get_build(job: Job, number: int) -> Build:
    return job.builds[number - 1] if 0 < number <= len(job.builds) else abort(404)


def _serve_build_page(jenkins: JenkinsState, build: Build, page: str) -> ResponseReturnValue:
    match request.method, page:
        case "GET", "api/json":
            return serialize_build(build)
        case "GET", "consoleText":
            return render_console_text(build)
        case "GET", "testReport/api/json":
            return serialize_test_report(build) or abort(404)
        case "POST", "replay/rebuild" if jenkins.can_build:
            build.queue_rebuild(verb="Replayed", user=jenkins.user)  # As older plugins describe a rebuild.
            return redirect(build.job.url)
    return "Not Found", 404
