"""Column types and the declarative base."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import TypeAdapter
from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, InstrumentedAttribute, MappedColumn, mapped_column
from sqlalchemy.schema import ColumnCollectionMixin

from bot.domain.failure import Failure
from bot.domain.stress import StressSummary
from bot.domain.text import sanitize_text, shorten_key
from bot.domain.work import StepWork

_FAILURE_ADAPTER = TypeAdapter(Failure)
_WORK_ADAPTER = TypeAdapter(tuple[StepWork, ...])
_STRESS_ADAPTER = TypeAdapter(tuple[StressSummary, ...])


class UtcDateTime(TypeDecorator[datetime]):
    """An aware datetime, stored as naive UTC because SQLite has no time zones."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class SanitizedText(TypeDecorator[str]):
    """Text from any source. It is sanitized alike when it is stored and when it is compared with a stored value."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and sanitize_text(value)


class IndexedText(SanitizedText):
    """`SanitizedText` that is also shortened to fit into an index entry."""

    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and shorten_key(sanitize_text(value))


class FailureJson(TypeDecorator[Failure]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Failure | None, dialect: Dialect) -> str | None:
        return _FAILURE_ADAPTER.dump_json(value, exclude_defaults=True).decode() if value else None

    def process_result_value(self, value: str | None, dialect: Dialect) -> Failure | None:
        return _FAILURE_ADAPTER.validate_json(value) if value else None


class WorkJson(TypeDecorator[tuple[StepWork, ...]]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[StepWork, ...] | None, dialect: Dialect) -> str | None:
        return None if value is None else _WORK_ADAPTER.dump_json(value, exclude_defaults=True).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[StepWork, ...] | None:
        return None if value is None else _WORK_ADAPTER.validate_json(value)


class StressSummariesJson(TypeDecorator[tuple[StressSummary, ...]]):
    """Stores an empty tuple as NULL."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[StressSummary, ...] | None, dialect: Dialect) -> str | None:
        return _STRESS_ADAPTER.dump_json(value, exclude_defaults=True).decode() if value else None

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[StressSummary, ...]:
        return _STRESS_ADAPTER.validate_json(value) if value else ()


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {  # noqa: RUF012
        int: BigInteger().with_variant(Integer, "sqlite"),  # GitHub's ids need 64 bits, which SQLite's INTEGER has.
        str: SanitizedText,
        datetime: UtcDateTime,
        Failure: FailureJson,
        list[str]: JSON(none_as_null=True),
        list[int]: JSON(none_as_null=True),
        dict[str, Any]: JSON(none_as_null=True),
    }

    @classmethod
    def __table_cls__(cls, *arguments: Any, **options: Any) -> Table:
        """Create the model's table, with `IndexedText` for each text column of a key or an index."""
        table = Table(*arguments, **options)
        unique_constraints = [key for key in table.constraints if isinstance(key, UniqueConstraint)]
        keys: list[ColumnCollectionMixin] = [table.primary_key, *unique_constraints, *table.indexes]
        for column in (column for key in keys for column in key.columns if isinstance(column.type, SanitizedText)):
            column.type = IndexedText()
        return table


PrimaryKey = Annotated[int, mapped_column(primary_key=True)]


NEVER_REUSE_IDS = {"sqlite_autoincrement": True}  # A pending task may reference the id of a deleted row.


type ColumnValues = dict[InstrumentedAttribute[Any], object]


def build_parameters(values: ColumnValues) -> dict[str, object]:
    """Key `values` by column name, for `execute`, which silently ignores a misspelled name."""
    return {column.key: value for column, value in values.items()}


def create_cascade_foreign_key(table: str, **options: Any) -> MappedColumn[Any]:
    """Create a foreign key to `table.id` with ON DELETE CASCADE."""
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)
