"""Determines which of the jobs that share a name a partial re-run has replaced.

GitHub gives every job of an attempt a new id. Only the results that it carried over show which jobs did not run.
"""

from collections import defaultdict
from collections.abc import Collection

from bot.db.models.runs import Job, Run
from bot.domain.ci import JobInfo


def mark_replaced_jobs(run: Run, attempt: int, carried_over: Collection[JobInfo]) -> list[Job]:
    """Set `replaced_in_attempt` on the jobs with a shared name that `attempt` re-ran. Return their replacements.

    If GitHub omitted a job of that name instead of carrying it over, none is replaced unless the run has passed.
    """
    jobs_by_name = defaultdict(list)
    for job in run.jobs:
        jobs_by_name[job.name].append(job)
    has_passed, replacements = (run.attempt, run.conclusion) == (attempt, "success"), []
    for name, jobs in jobs_by_name.items():
        executed = [job for job in jobs if job.attempt == attempt]
        earlier = [job for job in jobs if job.attempt < attempt and not job.replaced_in_attempt]
        if not executed or len(earlier) < 2:
            continue
        copies = [copy for copy in carried_over if copy.name == name]
        if has_passed or len(executed) + len(copies) >= run.count_jobs_named(name):
            for job in set(earlier).difference(*(_list_originals(copy, earlier) for copy in copies)):
                job.replaced_in_attempt = attempt
            replacements += executed
    return replacements


def _list_originals(copy: JobInfo, jobs: list[Job]) -> list[Job]:
    """Return those of `jobs` whose result `copy` may carry over. All that cannot be told apart are included."""
    jobs = [job for job in jobs if (job.conclusion == "success") == (copy.conclusion == "success")] or jobs
    return [job for job in jobs if job.finished_at == copy.finished_at] or jobs
