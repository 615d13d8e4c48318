"""What the workflow file says about the jobs and steps of one run, by their names in GitHub's API."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from bot.workflows.conditions import Event, evaluate_job_conditions, evaluate_step_condition, list_rerun_dependents
from bot.workflows.derived import (
    has_own_work,
    is_aggregate_step,
    is_optional_step,
    is_republishing_step,
    list_title_patterns,
)
from bot.workflows.expressions import list_references
from bot.workflows.model import Job, Step, Workflow
from bot.workflows.names import JobMatch, find_job, list_job_matches, list_job_names, list_step_matches
from bot.workflows.shards import Suite, get_suite

_JOB_CONSTANT_CONTEXTS = ("matrix.", "runner.", "strategy.", "vars.")  # They do not vary between the runs of a job.


@dataclass(frozen=True)
class RunDefinition:
    """The versions of a run's workflow: the tested one, then the base branch's if that differs.

    A statement that can excuse a failure must hold in every version, so that a pull request cannot declare its own
    work derived or optional. A version is None if its file is missing or invalid, and then no such statement holds.
    """

    versions: tuple[Workflow | None, ...]
    event: Event

    def is_aggregate_failure(self, job_name: str, failed_steps: Sequence[str]) -> bool:
        """Return whether all of `failed_steps` only repeat the results of the jobs that `job_name` needs."""
        return bool(failed_steps) and all(
            self._holds_for_step(job_name, step, is_aggregate_step) for step in failed_steps
        )

    def is_aggregate_job(self, job_name: str) -> bool:
        """Return whether `job_name` needs other jobs and has no work of its own."""
        return self._holds_for_jobs(job_name, lambda _, job: bool(job.needs) and not has_own_work(job))

    def is_needed(self, name: str, dependent_name: str) -> bool:
        """Return whether the job `dependent_name` certainly needs the job `name`, directly or transitively."""
        return self._holds_for_jobs(name, lambda workflow, job: job in _list_needs(workflow, dependent_name))

    def may_be_needed(self, name: str, dependent_name: str) -> bool:
        """Return False only if the job `dependent_name` certainly does not need the job `name`."""
        return not self._holds_for_jobs(name, lambda workflow, job: job not in _list_needs(workflow, dependent_name))

    def is_skipped_regardless(
        self, job_name: str, failed_names: Collection[str], skipped_names: Collection[str]
    ) -> bool:
        """Return whether the skipped job `job_name` would be skipped even if `failed_names` had passed."""

        def is_unaffected(workflow: Workflow, job: Job) -> bool:
            if not all(list_job_matches(workflow, name) for name in failed_names):
                return evaluate_job_conditions(workflow, self.event)[job.id] is False
            dependent_ids = {job.id for job in workflow.list_dependents(_list_ids(workflow, failed_names))}
            unaffected_ids = _list_ids(workflow, skipped_names, only_unique=True) - dependent_ids
            return evaluate_job_conditions(workflow, self.event, unaffected_ids)[job.id] is False

        return self._holds_for_jobs(job_name, is_unaffected)

    def is_step_skipped_regardless(
        self, job_name: str, step_name: str, failed_steps: Sequence[str], *, is_skipped_when_passing: bool
    ) -> bool:
        """Return whether the skipped step `step_name` would be skipped even if `failed_steps` had passed.

        That a passing run skipped it too decides only if its condition cannot differ in this run, or is not known.
        """

        def is_unaffected(match: JobMatch, step: Step) -> bool:
            if evaluate_step_condition(step, self.event, {}) is False:
                return True
            truth = evaluate_step_condition(step, self.event, match.matrix)
            is_constant = all(path.startswith(_JOB_CONSTANT_CONTEXTS) for path in list_references(step.condition))
            return is_skipped_when_passing and (
                truth is False or (truth is None and (is_constant or _precedes_steps(match.job, step, failed_steps)))
            )

        matches = [workflow and find_job(workflow, job_name, step_name) for workflow in self.versions]
        if not any(matches):
            return is_skipped_when_passing
        return all(
            match and all(is_unaffected(match, step) for step in list_step_matches(match.job, step_name))
            for match in matches
        )

    def list_job_names(self, unexpanded_name: str | None = None) -> list[list[str]]:
        """Return, for each readable version, the names of its jobs or of those that `unexpanded_name` stands for."""
        return [list_job_names(workflow, unexpanded_name) for workflow in self.versions if workflow]

    def has_unreported_matrix(self, reported_names: Collection[str], dependent_name: str | None = None) -> bool:
        """Return whether no job of a matrix that the run computes is in `reported_names`, not even as skipped.

        GitHub fails the run and lists no job if such a matrix is invalid or empty. With `dependent_name`, only the
        matrices that this job needs count.
        """
        if not (workflow := self.versions[0] if self.versions else None):
            return False
        jobs = workflow.jobs.values() if dependent_name is None else _list_needs(workflow, dependent_name)
        computed_ids = [job.id for job in jobs if "needs." in str(job.matrix).lower()]
        reported_ids = _list_ids(workflow, reported_names) if computed_ids else set()
        # The id of a called job extends that of its caller, and either may be the one that is reported.
        return any(
            not any(f"{job_id}/".startswith(f"{other}/") or other.startswith(f"{job_id}/") for other in reported_ids)
            for job_id in computed_ids
        )

    def is_optional_step(self, job_name: str, step_name: str) -> bool:
        """Return whether skipping `step_name` skips no check: it only uploads results or prints a message."""
        return self._holds_for_step(job_name, step_name, is_optional_step)

    def is_step_unchanged(self, job_name: str, step_name: str) -> bool:
        """Return whether the tested version defines `step_name` as the base branch does."""
        if len(self.versions) < 2:
            return True
        matches = [workflow and find_job(workflow, job_name, step_name) for workflow in self.versions]
        steps = [list_step_matches(match.job, step_name) for match in matches if match]
        return len(steps) == len(matches) and steps[0] == steps[-1]

    def list_republishing_steps(self, job_name: str, failed_steps: Sequence[str]) -> Sequence[str]:
        """Return those of `failed_steps` that repeat a test step's failure, if they are all but that step.

        The test step is the first failed step, or one with `continue-on-error`, which the API reports as a success.
        """

        def repeats_suppressed_failure(job: Job, step_name: str) -> bool:
            return any(is_republishing_step(job, step_name, step.name) for step in job.steps if step.continues_on_error)

        def repeats_first_failure(job: Job, step_name: str) -> bool:
            return is_republishing_step(job, step_name, failed_steps[0])

        for steps, predicate in (failed_steps, repeats_suppressed_failure), (failed_steps[1:], repeats_first_failure):
            if all(self._holds_for_step(job_name, step, predicate) for step in steps):
                return steps
        return ()

    def list_title_patterns(self, job_name: str, step_names: Sequence[str]) -> tuple[str, ...]:
        """Return `fnmatch` patterns for the log headers of `step_names`, according to the tested version."""
        workflow = self.versions[0] if self.versions else None
        matches = ((workflow and find_job(workflow, job_name, step), step) for step in step_names)
        return tuple(pattern for match, step in matches if match for pattern in list_title_patterns(match.job, step))

    def list_rerun_dependents(
        self, job_names: Collection[str], run_names: Collection[str], skipped_names: Collection[str]
    ) -> list[str] | None:
        """Return the names of the dependents that a re-run of `job_names` may start, or None if they are unknown.

        A dependent is listed under its name in the file, and under each of `run_names` that belongs to it.
        """
        tested_version = self.versions[0] if self.versions else None
        if not tested_version or not all(list_job_matches(tested_version, name) for name in job_names):
            return None
        names = []
        for workflow in filter(None, self.versions):
            skipped_ids = _list_ids(workflow, skipped_names, only_unique=True)
            dependents = list_rerun_dependents(workflow, self.event, _list_ids(workflow, job_names), skipped_ids)
            dependent_ids = {job.id for job in dependents}
            names += [name for name in run_names if _list_ids(workflow, [name]) & dependent_ids]
            names += [job.name for job in dependents]
        return names

    def find_suite(self, job_name: str) -> Suite | None:
        """Return the suite of `job_name` according to the base branch's version, if that defines the job."""
        workflow = self.versions[-1] if self.versions else None
        match = workflow and find_job(workflow, job_name)
        return get_suite(job_name, match) if match else None

    def _holds_for_step(self, job_name: str, step_name: str, predicate: Callable[[Job, str], bool]) -> bool:
        matches = [workflow and find_job(workflow, job_name, step_name) for workflow in self.versions]
        return bool(matches) and all(match and predicate(match.job, step_name) for match in matches)

    def _holds_for_jobs(self, job_name: str, predicate: Callable[[Workflow, Job], bool]) -> bool:
        """Return whether every version defines `job_name`, and `predicate` holds for each job with that name."""
        return bool(self.versions) and all(
            workflow
            and (matches := list_job_matches(workflow, job_name))
            and all(predicate(workflow, match.job) for match in matches)
            for workflow in self.versions
        )


def _precedes_steps(job: Job, step: Step, step_names: Sequence[str]) -> bool:
    """Return whether `step` certainly comes before all of `step_names`, and before any step that may fail silently."""
    named_steps = [list_step_matches(job, name) for name in step_names]
    earlier_steps = job.steps[: job.steps.index(step)]
    return (
        bool(named_steps)
        and all(steps and not any(other in earlier_steps for other in steps) for steps in named_steps)
        and not any(other.continues_on_error for other in earlier_steps)
    )


def _list_ids(workflow: Workflow, job_names: Collection[str], *, only_unique: bool = False) -> set[str]:
    matches_by_name = (list_job_matches(workflow, name) for name in job_names)
    return {match.job.id for matches in matches_by_name if len(matches) == 1 or not only_unique for match in matches}


def _list_needs(workflow: Workflow, job_name: str) -> list[Job]:
    return workflow.list_needs(_list_ids(workflow, [job_name]))
