import pytest


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def database_factory(request, tmp_path_factory):
    """A function that returns the URL of a new, empty database."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").create_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('database')}/flakebot.db"
