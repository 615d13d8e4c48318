"""The invariants that must hold after a soak test. Each check yields its violations."""

import re
from collections import Counter
from difflib import unified_diff

from sqlalchemy import func, select, update

from bot import clock
from bot.db.models.failures import Occurrence
from bot.db.models.issues import Issue
from bot.db.models.pull_requests import PublishedCheck, PullRequest, StickyComment
from bot.db.models.runs import DailyRunCount, Job
from bot.db.models.tasks import Task
from bot.messages.summary import SUMMARY_ISSUE_MARKER
from bot.tasks.queue import insert_task
from bot.tasks.types import TaskType
from tests.soak.workload import FLAKES

# A passing run causes no edit, so a text's run counts, rates and their order are those of its last edit. So is the
# choice between two next steps, since "fix it and push" needs enough passing runs.
STATISTICS_PATTERN = re.compile(
    r"--runs \d+|[\d,]+ other runs? in (?=the last)|[\d,]+ (other )?runs?\b|([\d,]+ \| )?[\d.]+%"
    r"|fix it and push\. If you think that your change is not the cause"
    r"|check whether your change is the cause, as the evidence does not tell\. If it is not"
)


def list_invariant_violations(deployment, workload):
    violations = [
        *deployment.run_query(lambda session: [*_check_stored_rows(session, workload), *_check_task_errors(session)]),
        *_check_duplicates(workload),
    ]
    return [*violations, *_check_outcomes(workload), *_check_stale_texts(deployment, workload)]


def _check_stored_rows(session, workload):
    attempts = [
        attempt for repository in workload.repositories for run in repository.runs.values() for attempt in run.attempts
    ]
    executed_jobs = [
        job for attempt in attempts for job in attempt.jobs.values() if job.started_at >= attempt.started_at
    ]
    repository_ids = [repository.id for repository in workload.repositories]
    job_ids = select(Job.id).where(Job.repository_id.in_(repository_ids))
    stored_counts = Counter(map(int, session.scalars(select(Job.external_id).where(Job.recorded, Job.id.in_(job_ids)))))
    run_count = select(func.sum(DailyRunCount.run_count)).where(DailyRunCount.repository_id.in_(repository_ids))
    yield from (
        f"job {job.id} is recorded {stored_counts[job.id]} times" for job in executed_jobs if stored_counts[job.id] != 1
    )
    counts = {
        "jobs": (stored_counts.total(), len(executed_jobs)),
        "failures": (
            session.scalar(select(func.count(Occurrence.id)).where(Occurrence.job_id.in_(job_ids))),
            sum(job.conclusion == "failure" for job in executed_jobs),
        ),
        "counted runs": (session.scalar(run_count), len(executed_jobs)),
    }
    yield from (
        f"{name}: {actual} stored, expected {expected}"
        for name, (actual, expected) in counts.items()
        if actual != expected
    )


def _check_task_errors(session):
    return (
        f"{task.task_type} {task.task_key}: {task.error}"
        for task in session.scalars(select(Task).where(Task.error != ""))
    )


def _check_duplicates(workload):
    for repository in workload.repositories:
        texts = Counter(issue.title for issue in repository.issues)
        for thread in repository.issues_by_number.values():
            texts += Counter(
                f"#{thread.number} {comment.body.splitlines()[0]}" for comment in _list_bot_comments(thread)
            )
        yield from (f"{repository.name} has {text} {count} times" for text, count in texts.items() if count > 1)
        mentioning_issues = (
            issue
            for issue in repository.issues
            if any("@owner" in comment.body for comment in _list_bot_comments(issue))
        )
        yield from (f"{repository.name}#{issue.number} mentions its owner again" for issue in mentioning_issues)
        yield from (f"run {run.id} has {run.attempt} attempts" for run in repository.runs.values() if run.attempt > 2)


def _check_outcomes(workload):
    yield from (f"run {run.id} was not re-run" for run in workload.retried_runs if run.attempt == 1)
    yield from (
        f"run {run.id} was re-run without a request"
        for run in workload.logs
        if run.attempt > 1 and run not in workload.retried_runs
    )
    yield from (f"{command} has no reaction" for command in workload.commands if command.reactions != ["+1"])
    for pull_request in workload.broken_pull_requests:
        if not any("1 failure needs a look" in comment.body for comment in _list_bot_comments(pull_request)):
            yield f"{pull_request.html_url} has no comment about its failure"
    summaries = [issue.body for issue in workload.imported_repository.issues if SUMMARY_ISSUE_MARKER in issue.body]
    if len(summaries) != 1 or not all(test in summaries[0] for test, *_ in FLAKES[:-1]):
        yield f"the backfill did not end with one summary of the readable runs: {summaries}"
    for repository in workload.repositories:
        base_logs = [job.log for job in repository.jobs.values() if job.attempt.run.event == "push" and job.log]
        expected_titles = {f"[FLAKY] {test}" for test, *_ in FLAKES if any(test.encode() in log for log in base_logs)}
        yield from (
            f"{repository.name} lacks {title}"
            for title in expected_titles - {issue.title for issue in repository.issues}
        )


def _check_stale_texts(deployment, workload):
    before = _collect_texts(workload)
    deployment.run_query(lambda session: _enqueue_all_publications(session, workload))
    deployment.wait_until_idle()
    for name, text in _collect_texts(workload).items():
        if difference := list(unified_diff(before.get(name, []), text, n=0, lineterm="")):
            yield f"{name} was not up to date:\n" + "\n".join(difference[2:])


def _collect_texts(workload):
    texts = {}
    for repository in workload.repositories:
        texts |= {issue.html_url: issue.body for issue in repository.issues}
        texts |= {
            f"{thread.html_url} comment {comment.id}": comment.body
            for thread in repository.issues_by_number.values()
            for comment in _list_bot_comments(thread)
        }
        bot_checks = (check for check in repository.check_runs.values() if check.app == repository.github.slug)
        texts |= {f"check of {check.commit.sha}": f"{check.conclusion} {check.output}" for check in bot_checks}
    return {name: sorted(STATISTICS_PATTERN.sub("", text).splitlines()) for name, text in texts.items()}


def _enqueue_all_publications(session, workload):
    """Invalidate the stored digests and enqueue every publishing task, so that each text is written again."""
    for table in (StickyComment, PublishedCheck, Issue):
        session.execute(update(table).values(digest="invalid"))
    session.execute(update(Issue).values(edit_count=0))
    session.execute(update(StickyComment).values(summary_digest="invalid"))
    repositories = [*workload.repositories, workload.imported_repository]
    installations = {repository.id: repository.installation.id for repository in repositories}
    for task_type, key_column in (
        (TaskType.PULL_REQUEST, PullRequest.number),
        (TaskType.CHECK, PullRequest.head_commit),
        (TaskType.ISSUE, Issue.id),
    ):
        for repository_id, name in session.execute(select(key_column.class_.repository_id, key_column)).all():
            insert_task(
                session,
                is_unique=False,
                due_at=clock.now(),
                task_type=task_type,
                task_key=f"{repository_id}/{name}",
                priority=task_type.priority,
                repository_id=repository_id,
                installation_id=installations[repository_id],
            )


def _list_bot_comments(thread):
    return [comment for comment in thread.comments if comment.author == thread.repo.github.bot_login]
