"""The tests of a flaky issue and the passes that would verify its fix, for `flakebot stress --changed`."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from bot.db.queries.fixes import load_rate_before_fix
from bot.db.queries.issues import find_issue_by_number
from bot.history.visibility import hide_private_output
from bot.policy.fixes import compute_required_pass_count
from bot.services.runtime import Runtime
from bot.web.ci_auth import get_readable_repository

MAX_LISTED_FAILURES = 50


def create_issue_tests_blueprint(runtime: Runtime) -> Blueprint:
    blueprint = Blueprint("issue_tests", __name__)

    @blueprint.get("/api/issues/<int(max=2147483647):number>/tests")
    def list_issue_tests(number: int) -> ResponseReturnValue:
        with runtime.session_factory() as session:
            repository = get_readable_repository(runtime, session)
            issue = find_issue_by_number(session, repository.id, number)
            if not issue or not (failure_groups := issue.failure_groups[:MAX_LISTED_FAILURES]):
                return {"failures": [], "required_run_count": 0}
            examples = [hide_private_output(repository, group.example) for group in failure_groups]
            history = load_rate_before_fix(session, issue)
            return {
                "failures": [{"test": item.test, "file": item.file, "runner": item.runner} for item in examples],
                "required_run_count": compute_required_pass_count(history) if history.failure_count else 0,
            }

    return blueprint
