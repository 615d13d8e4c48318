"""The generated history of a large repository, inserted directly into the database.

At 1,000,000 jobs it spans 90 days of a 20-job matrix. The suite has 100,000 tests, but a passing test is never stored:
10,000 of them have a signature, and a few of those fail far more often than the rest.
"""

from collections import Counter
from datetime import date, datetime, timedelta
from itertools import accumulate
from random import Random

from sqlalchemy import Engine, func, insert, select, text
from sqlalchemy.orm import Session

from bot import clock
from bot.db.models.base import Base
from bot.db.models.failures import FailureGroup, Occurrence, VerdictOutcome
from bot.db.models.issues import Issue
from bot.db.models.pull_requests import PullRequest
from bot.db.models.runs import DailyRunCount, Job, Run
from bot.domain.ci import Trigger, build_job_key
from bot.domain.failure import Failure, Frame
from bot.signatures.signature import compute_signature

HISTORY_DURATION, WORKFLOW = timedelta(days=90), "ci.yml"
JOB_NAMES = [f"test ({system}, {shard})" for system in ("linux", "macos", "windows", "arm") for shard in range(5)]
JOBS_PER_SIGNATURE, FAILURE_PROBABILITY, RERUN_PROBABILITY, ISSUE_FRACTION = 100, 0.04, 0.7, 0.03
FIRST_NUMBER = 100_000  # Above the numbers of the pull requests and issues that a benchmark opens.
RUNS_PER_BATCH = 1000
MODELS_WITH_IDS = (Issue, FailureGroup, PullRequest, Run, Job, Occurrence)


def build_failure(index: int) -> Failure:
    path, name = f"tests/part_{index % 50}/test_area_{index % 1000}.py", f"test_case_{index}"
    statement, message = "wait_until(order.is_paid)", "the order is not paid after 5.02s"
    return Failure(
        f"{path}::{name}",
        runner="pytest",
        error_type="TimeoutError",
        message=message,
        statement=statement,
        frames=(Frame(path, name),),
        file=path,
        excerpt=f"    def {name}():\n>       {statement}\nE       TimeoutError: {message}\n\n{path}:12: TimeoutError",
    )


def insert_history(engine: Engine, repository_id: int, job_count: int) -> None:
    """Insert about `job_count` jobs for an existing repository.

    `build_failure(0)` is the most frequent failure, and occurs in `JOB_NAMES[0]`.
    """
    run_count, end = job_count // len(JOB_NAMES), clock.now() - timedelta(hours=1)
    with Session(engine) as session:
        generator = _HistoryGenerator(session, repository_id, max(job_count // JOBS_PER_SIGNATURE, 1))
        for index in range(run_count):
            generator.add_run(index, end - HISTORY_DURATION * (1 - (index + 1) / run_count))
            if index % RUNS_PER_BATCH == 0:
                generator.flush_rows()
        generator.flush_rows()
        rows = [
            {"job_key": job_key, "base_branch": base_branch, "day": day, "run_count": count}
            for (job_key, base_branch, day), count in generator.daily_run_counts.items()
        ]
        session.execute(insert(DailyRunCount).values(repository_id=repository_id), rows)
        if engine.dialect.name == "postgresql":  # In normal operation, sequences and statistics update themselves.
            for model in MODELS_WITH_IDS:
                sequence = func.pg_get_serial_sequence(model.__tablename__, "id")
                session.execute(select(func.setval(sequence, func.max(model.id))))
            session.execute(text("ANALYZE"))
        session.commit()


class _HistoryGenerator:
    def __init__(self, session: Session, repository_id: int, signature_count: int) -> None:
        self._session, self._repository_id, self._random = session, repository_id, Random(1)
        self._last_ids = {model: session.scalar(select(func.max(model.id))) or 0 for model in MODELS_WITH_IDS}
        self._rows: dict[type[Base], list[dict]] = {model: [] for model in (*MODELS_WITH_IDS, VerdictOutcome)}
        issue_count = signature_count * ISSUE_FRACTION
        self._groups = [self._add_group(index, has_issue=index < issue_count) for index in range(signature_count)]
        self._weights = list(accumulate(1 / (index + 10) for index in range(signature_count)))
        self.daily_run_counts: Counter[tuple[str, str, date]] = Counter()

    def add_run(self, index: int, created_at: datetime) -> None:
        """Add a run. One in three is on main, and the others are pull requests of two commits each."""
        commit, on_base, number = f"{self._random.getrandbits(160):040x}", index % 3 == 0, 2 * FIRST_NUMBER + index // 3
        author = f"dev{number % 200}"
        if index % 3 == 2:
            self._add_pull_request(number, author, commit, created_at)
        failure_count = sum(self._random.random() < FAILURE_PROBABILITY for _ in JOB_NAMES)
        indexes = self._random.choices(range(len(self._groups)), cum_weights=self._weights, k=failure_count)
        group_by_job = {JOB_NAMES[group_index % len(JOB_NAMES)]: self._groups[group_index] for group_index in indexes}
        is_rerun = bool(indexes) and self._random.random() < RERUN_PROBABILITY
        run_id = self._add_row(
            Run,
            provider="actions",
            external_id=f"generated-{index}",
            workflow=WORKFLOW,
            url="",
            fork=False,
            event="push" if on_base else "pull_request",
            trigger=Trigger.PUSH if on_base else Trigger.PULL_REQUEST,
            commit=commit,
            tested_revision=commit,
            branch="main",
            on_base=on_base,
            pull_number=None if on_base else number,
            author=author,
            created_at=created_at,
            attempt=1 + is_rerun,
            synced_attempt_count=1 + is_rerun,
            conclusion="failure" if indexes and not is_rerun else "success",
        )
        for name in JOB_NAMES:
            job_id = self._add_job(run_id, name, on_base, created_at, attempt=1, failed=name in group_by_job)
            if name in group_by_job:
                self._add_occurrence(job_id, *group_by_job[name], created_at, on_base=on_base, recovered=is_rerun)
                if is_rerun:
                    self._add_job(run_id, name, on_base, created_at + timedelta(seconds=30), attempt=2, failed=False)

    def flush_rows(self) -> None:
        for model, rows in self._rows.items():
            if rows:
                self._session.connection().execute(insert(model), rows)
                rows.clear()

    def _add_group(self, index: int, *, has_issue: bool) -> tuple[int, Failure]:
        example, issue_id = build_failure(index), None
        if has_issue:
            issue_id = self._add_row(
                Issue,
                number=FIRST_NUMBER + index,
                marker=f"generated-{index}",
                title=f"[FLAKY] {example.test}",
                path=example.file,
                owners=[f"@acme/team-{index % 12}"],
            )
        signature = compute_signature(example)
        group_id = self._add_row(
            FailureGroup, test_key=signature.key, signature=signature.id, example=example, issue_id=issue_id
        )
        return group_id, example

    def _add_pull_request(self, number: int, author: str, commit: str, merged_at: datetime) -> None:
        self._add_row(
            PullRequest,
            number=number,
            author=author,
            open=False,
            head_commit=commit,
            head_branch=f"change-{number}",
            base_commit="",
            base_branch="main",
            updated_at=merged_at,
            merged_at=merged_at,
        )

    def _add_job(
        self, run_id: int, name: str, on_base: bool, finished_at: datetime, *, attempt: int, failed: bool
    ) -> int:
        job_key, base_branch = build_job_key(WORKFLOW, name), "main" if on_base else ""
        self.daily_run_counts[job_key, base_branch, finished_at.date()] += 1
        return self._add_row(
            Job,
            run_id=run_id,
            external_id=f"{name}/{attempt}",
            name=name,
            job_key=job_key,
            base_branch=base_branch,
            attempt=attempt,
            url="",
            conclusion="failure" if failed else "success",
            finished_at=finished_at,
            duration_seconds=600,
            recorded=True,
            tested=True,
            complete=failed,
            failure_count=int(failed),
        )

    def _add_occurrence(
        self, job_id: int, group_id: int, failure: Failure, occurred_at: datetime, *, on_base: bool, recovered: bool
    ) -> None:
        occurrence_id = self._add_row(
            Occurrence,
            job_id=job_id,
            failure_group_id=group_id,
            failure=failure,
            occurred_at=occurred_at,
            recovered=recovered,
            is_absent_in_next_run=on_base,
            verdict=None if on_base else "flaky",
        )
        if not on_base:
            outcome = "passed_on_rerun" if recovered else "not_known"
            row = {"repository_id": self._repository_id, "occurrence_id": occurrence_id, "occurred_at": occurred_at}
            self._rows[VerdictOutcome].append(row | {"label": "flaky", "outcome": outcome})

    def _add_row(self, model: type[Base], **values: object) -> int:
        """Buffer a row and return its id. Core's insert ignores unknown keys, so they are rejected here."""
        if unknown_columns := values.keys() - model.__table__.c.keys():
            raise KeyError(f"{model.__tablename__} has no columns {unknown_columns}")
        self._last_ids[model] += 1
        self._rows[model].append({"id": self._last_ids[model], "repository_id": self._repository_id, **values})
        return self._last_ids[model]
