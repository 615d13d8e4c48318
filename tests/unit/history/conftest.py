import pytest

from bot.db.models.repositories import Repository
from tests.support.history_builder import HistoryBuilder


@pytest.fixture
def history(session):
    session.add(
        Repository(id=1, installation_id=1, full_name="acme/shop", default_branch="main", private=False, url="")
    )
    session.flush()
    return HistoryBuilder(session)
