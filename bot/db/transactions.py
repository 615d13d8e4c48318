"""Transaction blocks on a session that outlives them."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from bot.db.models.repositories import Repository

_IS_OPEN = "is_transaction_block_open"  # A key of `Session.info`.
_LOCK_REPOSITORY = select(Repository).from_statement(
    update(Repository).where(Repository.id == bindparam("key")).values(url=Repository.url).returning(Repository)
)


@contextmanager
def transaction(session: Session, *, defer_commit: bool = False) -> Iterator[None]:
    """Commit `session` when the block ends, or roll it back if the block raises.

    A nested block is part of the outermost one. With `defer_commit`, the transaction stays open after the block,
    until `commit_transaction` or `roll_back_transaction`. Make no network call in a block: SQLite has one writer.
    """
    if is_in_transaction(session):
        yield
        return
    session.info[_IS_OPEN] = True
    try:
        yield
        if not defer_commit:
            commit_transaction(session)
    except BaseException:
        roll_back_transaction(session)
        raise


def is_in_transaction(session: Session) -> bool:
    """Return whether a `transaction` block is open on `session`, or has deferred its commit."""
    return _IS_OPEN in session.info


def commit_transaction(session: Session) -> None:
    session.commit()
    session.info.pop(_IS_OPEN, None)


def roll_back_transaction(session: Session) -> None:
    session.info.pop(_IS_OPEN, None)
    session.rollback()


def lock_repository(session: Session, repository_id: int) -> None:
    """Lock the repository's row until the transaction ends, and expire loaded rows so that reads are current."""
    session.flush()
    session.expire_all()
    session.scalar(_LOCK_REPOSITORY, {"key": repository_id})  # The returned row refreshes the expired one.
