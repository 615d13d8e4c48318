"""Failures stored under schema 0001, which does not record whether their text came from a report."""

import json

import pytest
from sqlalchemy import select, text

from bot.db.engine import create_database_engine, create_session_factory
from bot.db.migrations.runner import migrate_database
from bot.db.models.failures import FailureGroup, Occurrence
from bot.db.models.repositories import Repository
from bot.db.redaction import redact_stored_text
from bot.domain.failure import Failure
from bot.history.grouping import find_or_create_failure_group
from bot.parsing.redaction import redact_failure
from tests.support.sample_rows import insert_sample_rows

FAILURE = {"test": "test_login", "error_type": "LoginError", "message": "refused: client_secret=fake-value-4711"}


@pytest.mark.parametrize(
    ("provider", "conclusion", "is_private"),
    [
        ("actions", "failure", True),
        ("actions", "success", False),
        ("jenkins", "success", True),
        ("checks", "failure", False),
    ],
)
def test_stored_failures_are_redacted_and_still_match(database_factory, provider, conclusion, is_private):
    engine = create_database_engine(database_factory())
    migrate_database(engine, "0001")
    insert_sample_rows(engine)
    stored = json.dumps(FAILURE, separators=(",", ":"))
    with engine.begin() as connection:
        connection.execute(text("UPDATE runs SET provider = :value"), {"value": provider})
        connection.execute(text("UPDATE jobs SET conclusion = :value"), {"value": conclusion})
        connection.execute(text("UPDATE faults SET example = :value, signature = 'abc'"), {"value": stored})
        connection.execute(text("UPDATE occurrences SET failure = :value"), {"value": stored})
    migrate_database(engine)
    with create_session_factory(engine).begin() as session:
        redact_stored_text(session)
    with create_session_factory(engine)() as session:
        group = session.scalars(select(FailureGroup).order_by(FailureGroup.id)).first()
        for failure in (group.example, *session.scalars(select(Occurrence.failure))):
            assert (failure.message, failure.private) == ("refused: client_secret=[removed]", is_private)
        assert find_or_create_failure_group(session, group.repository_id, redact_failure(Failure(**FAILURE))) is group
        assert group.signature == "abc"
        assert set(session.scalars(select(Repository.redaction_stage))) == {"job_logs"}
    engine.dispose()
