"""The definitions in a workflow file, and the dependency graph of its jobs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Step:
    id: str
    name: str  # GitHub's default, `Run ...`, if the file has none
    condition: str
    action: str  # `uses`, in lower case and without the version
    inputs: Mapping[str, str]
    script: str
    shell: str
    environment: Mapping[str, str]  # includes the job's and the workflow's
    continues_on_error: bool


@dataclass(frozen=True, slots=True, eq=False)
class Job:
    id: str  # lower case; `caller/callee` in a reusable workflow
    name: str
    needs: tuple[str, ...]  # the ids of the jobs in its `needs`
    condition: str
    matrix: Any  # unevaluated; None without a matrix
    steps: tuple[Step, ...]
    uses: str  # the reusable workflow that it calls
    inputs: Mapping[str, Any]  # its `with`, and the called workflow's defaults
    caller: Job | None = field(repr=False)


@dataclass(frozen=True, slots=True)
class NameField:
    """The span of a job's name that one matrix value or input produced."""

    key: str
    start: int
    end: int
    is_counter: bool = False  # The key's values are 0, 1, 2... or 1, 2, 3...


@dataclass(frozen=True, slots=True)
class NamePart:
    text: str | None  # None if it is only known at run time
    key: str = ""
    is_counter: bool = False


@dataclass(frozen=True, slots=True)
class NamePattern:
    """One name under which GitHub's API can report `job`."""

    job: Job
    parts: tuple[NamePart, ...]
    matrix: Mapping[str, Any]
    is_unexpanded: bool = False  # It stands for a whole matrix or reusable workflow that never started.


@dataclass(frozen=True, slots=True, eq=False)
class Workflow:
    jobs: Mapping[str, Job]  # by id, in topological order; includes the jobs of reusable workflows
    dependencies: Mapping[str, frozenset[str]]  # A called job depends on its caller's needs, and the caller on it.
    name_patterns: tuple[NamePattern, ...]
    missing_workflows: frozenset[str]  # the keys of the reusable workflows whose text was not supplied

    def list_needs(self, job_ids: Iterable[str]) -> list[Job]:
        """Return the jobs that any of `job_ids` depends on, transitively."""
        start_ids, needed_ids = set(job_ids), set[str]()
        for job_id in reversed(list(self.jobs)):
            if job_id in start_ids or job_id in needed_ids:
                needed_ids |= self.dependencies[job_id]
        return [job for job in self.jobs.values() if job.id in needed_ids]

    def list_dependents(self, job_ids: Iterable[str]) -> list[Job]:
        """Return the jobs that depend on any of `job_ids`, transitively."""
        reached_ids, dependents = set(job_ids), []
        for job in self.jobs.values():
            if not reached_ids.isdisjoint(self.dependencies[job.id]):
                reached_ids.add(job.id)
                dependents.append(job)
        return dependents
