"""Text that PostgreSQL rejects: NUL, lone surrogates and values too long for an index. Run it with --servers too."""

import json
import random
from importlib import import_module

from alembic.migration import MigrationContext
from alembic.operations import Operations
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import Text, insert, literal, select

from bot import clock
from bot.db.models.repositories import Repository
from bot.db.models.runs import OutputSample
from bot.domain.text import MAX_KEY_BYTES, sanitize_json, sanitize_text, shorten_key

LONG_NAME = "".join(map(chr, random.Random(1).choices(range(0x4E00, 0x9FFF), k=3000)))


def test_any_text_can_be_stored_and_looked_up(session):
    keys = ["nul\0", "surrogate\ud83d", f"{LONG_NAME}a{LONG_NAME}", f"{LONG_NAME}b{LONG_NAME}"]
    names = {"full_name": "acme/shop", "default_branch": "main", "url": f"\0\udc00{LONG_NAME}"}
    session.add(Repository(id=1, installation_id=1, private=False, settings={"a": "\0\ud83d"}, **names))
    session.flush()
    session.add_all(OutputSample(repository_id=1, job_key=key, sampled_at=clock.now()) for key in keys)
    session.commit()
    session.expunge_all()
    assert len({session.get_one(OutputSample, (1, key)).job_key for key in keys}) == len(keys)
    assert session.scalar(select(Repository.url)) == f"\ufffd{LONG_NAME}"


@given(st.lists(st.sampled_from(["\0", "\\", "u0000", "ud83d", "\ud83d-", "-\ude00", "😀", "é", '"'])).map("".join))
def test_sanitizing_json_equals_sanitizing_its_strings(text):
    assert json.loads(sanitize_json(json.dumps(text))) == sanitize_text(text)


@given(st.text(min_size=1), st.integers(1, 3000))
def test_shortened_key_fits_keeps_its_suffix_and_is_stable(text, count):
    key = shorten_key(text * count + " [sharded]")
    assert len(key.encode()) <= MAX_KEY_BYTES and key.endswith(" [sharded]") and shorten_key(key) == key


def test_migration_shortens_stored_keys(session):
    key = "試" * 1000  # It is compressible, so PostgreSQL accepted it too.
    session.add(Repository(id=1, installation_id=1, private=False, full_name="a/b", default_branch="main", url=""))
    session.flush()
    session.execute(insert(OutputSample).values(repository_id=1, job_key=literal(key, Text), sampled_at=clock.now()))
    assert session.get(OutputSample, (1, key)) is None
    with Operations.context(MigrationContext.configure(session.connection())):
        import_module("bot.db.migrations.versions.0009_long_keys").upgrade()
    assert session.get(OutputSample, (1, key))
