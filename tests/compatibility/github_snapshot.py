"""Restoring a repository of the fake GitHub from JSON, with the ids that the database refers to."""

from bot.fakes.github.checks import CheckRun
from bot.fakes.github.commits import Commit
from bot.fakes.github.installations import Installation
from bot.fakes.github.protocol import generate_id
from bot.fakes.github.pull_requests import PullRequest
from bot.fakes.github.repository import Repository
from bot.fakes.github.runs import Run


def restore_repository(github, snapshot):
    """Create the repository in `github`, which must not have a webhook URL yet."""
    while generate_id() < snapshot["max_id"]:  # New objects must not reuse a restored id.
        pass
    repository = Repository(github, snapshot["name"], False, "main")
    repository.id, repository.collaborators = snapshot["id"], dict(snapshot["collaborators"])
    github.repositories[repository.id] = github.repositories[snapshot["name"]] = repository
    for fields in snapshot["commits"]:
        parents = [repository.commits[sha] for sha in fields["parents"]]
        commit = Commit(repository, repository, fields["branch"], parents, fields["changes"], "owner", "Update")
        commit.sha = fields["sha"]
        commit.record_push()
    for fields in snapshot["issues"]:
        issue = restore_pull(repository, fields) if "head" in fields else restore_issue(repository, fields)
        for comment_fields in fields["comments"]:
            comment = issue.add_comment(comment_fields["author"], comment_fields["body"])
            replace_id(repository.comments, comment, comment_fields["id"])
    for fields in snapshot["runs"]:
        restore_run(repository, fields)
    installation = Installation(github, repository.owner)
    installation.id = snapshot["installation_id"]
    repository.install_app(installation)
    github.webhooks.deliveries.clear()  # The service would otherwise request the installation event as a missed one.
    return repository


def restore_issue(repository, fields):
    return repository.open_issue(
        fields["title"], fields["body"], author=fields["author"], labels=fields["labels"], assignees=fields["assignees"]
    )


def restore_pull(repository, fields):
    head = repository.commits[fields["head"]]
    pull = PullRequest(
        repository, fields["author"], fields["title"], fields["body"], head, "main", False
    ).record_opening()
    for check_fields in fields["checks"]:
        check = CheckRun(head, repository.github.slug).record_creation({"name": check_fields["name"]})
        replace_id(repository.check_runs, check, check_fields["id"])
    return pull


def restore_run(repository, fields):
    run = Run(repository.commits[fields["commit"]], fields["event"], "CI")
    run.id = fields["id"]
    run.start_first_attempt([job_fields["name"] for job_fields in fields["jobs"]])
    for job_fields in fields["jobs"]:
        job = run.jobs[job_fields["name"]]
        replace_id(repository.jobs, job, job_fields["id"])
        replace_id(repository.check_runs, job.check, job_fields["id"])
    run.finish_attempt(failed={job["name"]: job["log"] for job in fields["jobs"] if job["log"]})


def replace_id(objects_by_id, instance, restored_id):
    del objects_by_id[instance.id]
    instance.id, objects_by_id[restored_id] = restored_id, instance
