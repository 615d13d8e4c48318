"""Lookup time by number of signatures: `python benchmarks/signature_lookup.py [SIGNATURE_COUNT]...`."""

import sys
from random import Random
from tempfile import TemporaryDirectory
from time import process_time

from sqlalchemy import insert
from sqlalchemy.orm import Session

from bot.db.engine import create_database_engine, create_session_factory
from bot.db.migrations.runner import migrate_database
from bot.db.models.failures import FailureGroup
from bot.db.models.repositories import Installation, Repository
from bot.domain.failure import Failure, Frame
from bot.history.grouping import find_or_create_failure_group
from bot.parsing.names import tokenize_test_name
from bot.signatures.signature import compute_signature

LOOKUP_COUNT = 1000


def build_failure(index: int, port: int = 32_768) -> Failure:
    return Failure(
        test=f"tests/test_cart_{index % 500}.py::test_total_{index}",
        error_type="ConnectionError",
        message=f"no answer from the till at 127.0.0.1:{port}",
        statement="pay(cart)",
        frames=(Frame(f"tests/test_cart_{index % 500}.py", f"test_total_{index}"), Frame("shop/till.py", "pay")),
    )


def insert_groups(session: Session, group_count: int) -> None:
    session.add(Installation(id=1))
    session.flush()
    session.add(
        Repository(id=1, installation_id=1, full_name="acme/shop", default_branch="main", private=False, url="")
    )
    session.flush()
    rows = []
    for example in map(build_failure, range(group_count)):
        signature = compute_signature(example)
        rows.append({"repository_id": 1, "test_key": signature.key, "signature": signature.id, "example": example})
    session.execute(insert(FailureGroup), rows)


def measure_lookup_milliseconds(session: Session, group_count: int) -> float:
    indexes, start = Random(1).choices(range(group_count), k=LOOKUP_COUNT), process_time()
    for port, index in enumerate(indexes, 32_768):
        compute_signature.cache_clear()  # Otherwise the caches would hold all of the small set.
        tokenize_test_name.cache_clear()
        assert find_or_create_failure_group(session, 1, build_failure(index, port)).id == index + 1
    return (process_time() - start) / LOOKUP_COUNT * 1000


def main() -> None:
    for group_count in [int(argument) for argument in sys.argv[1:]] or (100, 100_000):
        with TemporaryDirectory() as directory:
            migrate_database(engine := create_database_engine(f"sqlite:///{directory}/flakebot.db"))
            with create_session_factory(engine)() as session:
                insert_groups(session, group_count)
                best = min(measure_lookup_milliseconds(session, group_count) for _ in range(3))
                print(f"{group_count:,} signatures: {best:.2f} ms a lookup")
            engine.dispose()


if __name__ == "__main__":
    main()
