"""Queries about repositories, and the revocable tokens with which their CI jobs call the service."""

import hashlib
import secrets
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from bot import clock
from bot.db.models.repositories import SUSPENDED_UNTIL, Installation, Repository, Token

BACKFILL_PERIOD = timedelta(days=30)
TOKEN_PREFIX = "flakebot_"


def find_repository_by_name(session: Session, full_name: str) -> Repository | None:
    """Return the repository `full_name` if the App is installed on it. As on GitHub, case does not matter."""
    named = select(Repository).where(func.lower(Repository.full_name) == full_name.lower().replace("\0", ""))
    return session.scalar(named.filter_by(removed_at=None))


def is_repository_public(session: Session, repository: Repository) -> bool:
    """Return whether `repository` is known to be public. A suspended installation gets no event when that changes."""
    paused_until = session.scalar(select(Installation.paused_until).filter_by(id=repository.installation_id))
    return not repository.private and paused_until != SUSPENDED_UNTIL


def list_installed_repositories(session: Session) -> list[Repository]:
    """Return the repositories that the App is installed on, ordered by name."""
    return list(
        session.scalars(select(Repository).filter_by(removed_at=None).order_by(func.lower(Repository.full_name)))
    )


def list_repositories_with_invalid_settings(session: Session) -> list[Repository]:
    active = select(Repository).filter_by(removed_at=None, archived=False)
    return list(
        session.scalars(active.where(Repository.invalid_settings_file.is_not(None)).order_by(Repository.full_name))
    )


def create_token(session: Session, repository_id: int) -> str:
    token = TOKEN_PREFIX + secrets.token_urlsafe(32)
    session.add(Token(digest=_hash_token(token), repository_id=repository_id, created_at=clock.now()))
    return token


def revoke_tokens(session: Session, repository_id: int) -> int:
    return len(session.scalars(delete(Token).filter_by(repository_id=repository_id).returning(Token.digest)).all())


def find_repository_by_token(session: Session, token: str) -> Repository | None:
    return session.scalar(select(Repository).join(Token).where(Token.digest == _hash_token(token)))


def _hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
