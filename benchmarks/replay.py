"""Replay speed, and a verdict's cost as history grows: `python benchmarks/replay.py [EMPTY_DATABASE_URL]`."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from random import Random
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from time import perf_counter

from large_history import build_failure, insert_history
from sqlalchemy import Engine, select
from sqlalchemy.orm import Session

from bot import clock
from bot.db.engine import create_database_engine, create_session_factory
from bot.db.migrations.runner import migrate_database
from bot.db.models.failures import Occurrence, VerdictOutcome
from bot.db.models.repositories import Repository
from bot.history.classifier import Classifier
from bot.history.verdict_outcomes import compute_accuracy

COMMIT_COUNT, JOB_NAMES, FAILURE_PROBABILITY, FLAKE_COUNT = 3000, ("linux", "macos", "windows"), 0.2, 40
HISTORY_SIZES, VERDICT_COUNT = (100_000, 1_000_000), 300


def build_log(index: int) -> str:
    failure = build_failure(index)
    dots = [f"tests/test_area_{part}.py {'.' * 40} [{part * 2:3}%]" for part in range(50)]
    start = ["=== test session starts ===", "collected 2001 items", *dots, "=== FAILURES ==="]
    summary = ["=== short test summary info ===", f"FAILED {failure.test} - {failure.headline}"]
    end = ["=== 1 failed, 2000 passed in 61.20s ===", "##[error]Process completed with exit code 1."]
    return "\n".join([*start, f"____ test_case_{index} ____", "", failure.excerpt, *summary, *end])


def generate_history() -> Iterator[dict[str, object]]:
    """Yield jobs. A third are on main. A fifth fail, most with a flake, and half of those are re-run."""
    random, finished_at = Random(1), datetime(2026, 3, 2, tzinfo=UTC)
    for commit in range(COMMIT_COUNT):
        number = commit // 3
        pull = {"number": number + 1, "author": f"dev{number % 30}", "fork": False, "base_commit": f"c{number * 3}"}
        pull["changed_files"] = []
        revision = {"commit": f"c{commit}", "branch": "main", "pull": pull if commit % 3 else None}
        for job_name in JOB_NAMES:
            for attempt in (1, 2):
                finished_at += timedelta(minutes=5)
                is_failed = random.random() < FAILURE_PROBABILITY
                failure_index = random.randrange(FLAKE_COUNT) if random.random() < 0.7 else commit
                job = {
                    "id": f"{commit}-{job_name}-{attempt}",
                    "finished_at": str(finished_at),
                    "job": job_name,
                    "attempt": attempt,
                }
                outcome = (
                    {"conclusion": "failure", "log": build_log(failure_index)}
                    if is_failed
                    else {"conclusion": "success"}
                )
                yield job | revision | outcome
                if not is_failed or random.random() < 0.5:
                    break


def measure_replay(directory: str) -> None:
    lines, path = [json.dumps(job) for job in generate_history()], Path(directory, "history.jsonl")
    path.write_text("\n".join(lines))
    start, command = perf_counter(), [Path(sys.executable).with_name("flakebot"), "replay", "--json", path]
    failed_count = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.count(b"\n")
    speed = len(lines) / (perf_counter() - start)
    print(
        f"replay of {len(lines):,} jobs, {failed_count:,} of them failed: {speed:,.0f} jobs a second, start-up included"
    )


def measure_milliseconds(action: Callable[[], object]) -> float:
    start = perf_counter()
    action()
    return (perf_counter() - start) * 1000


def classify_occurrence_by_id(session: Session, occurrence_id: int) -> None:
    """Classify one occurrence with an empty identity map."""
    session.expunge_all()
    Classifier(session, clock.now()).classify_occurrence(session.get_one(Occurrence, occurrence_id), [])


def measure_verdicts(engine: Engine, repository_id: int, job_count: int) -> None:
    names = {"full_name": f"acme/shop-{repository_id}", "default_branch": "main", "url": ""}
    with create_session_factory(engine).begin() as session:
        session.add(Repository(id=repository_id, installation_id=1, private=False, **names))
    insert_history(engine, repository_id, job_count)
    with create_session_factory(engine)() as session:
        newest = (
            select(VerdictOutcome.occurrence_id)
            .filter_by(repository_id=repository_id)
            .order_by(VerdictOutcome.occurred_at.desc())
        )
        durations = [
            measure_milliseconds(partial(classify_occurrence_by_id, session, occurrence_id))
            for occurrence_id in session.scalars(newest.limit(VERDICT_COUNT)).all()
        ]
        accuracy_time = min(
            measure_milliseconds(partial(compute_accuracy, session, repository_id, clock.now())) for _ in range(5)
        )
    p50, p95 = median(durations), quantiles(durations, n=20)[-1]
    print(f"{job_count:,} jobs: a verdict in {p50:.1f} ms (p95 {p95:.1f}), the accuracy in {accuracy_time:.1f} ms")


def main() -> None:
    with TemporaryDirectory() as directory:
        measure_replay(directory)
        migrate_database(
            engine := create_database_engine(sys.argv[1] if sys.argv[1:] else f"sqlite:///{directory}/flakebot.db")
        )
        for repository_id, job_count in enumerate(HISTORY_SIZES, 1):
            measure_verdicts(engine, repository_id, job_count)
        engine.dispose()


if __name__ == "__main__":
    main()
