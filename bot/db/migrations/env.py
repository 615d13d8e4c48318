"""The Alembic environment. It uses the connection that `build_alembic_config` passes."""

from typing import Literal

from alembic import context
from sqlalchemy import BigInteger, TypeDecorator

from bot.db.models.base import Base


def render_plain_type(kind: str, item: object, _: object) -> str | Literal[False]:
    """Render a custom column type as its SQLAlchemy type, so that migrations do not depend on the models."""
    if isinstance(item, TypeDecorator):
        return f"sa.{item.impl_instance!r}"
    return "INTEGER" if isinstance(item, BigInteger) else False


context.configure(
    context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_item=render_plain_type,
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
