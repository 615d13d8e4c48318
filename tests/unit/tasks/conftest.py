from unittest.mock import patch

import pytest

from bot.db.models.repositories import Repository
from bot.fakes.service_process import prepare_service_environment
from bot.services.runtime import Runtime
from config.environment.settings import load_settings


@pytest.fixture
def runtime(github, migrated_database_factory, tmp_path):
    """A service with repository 1 and no running workers."""
    variables = prepare_service_environment(github, tmp_path) | {"DATABASE_URL": migrated_database_factory()}
    with patch.dict("os.environ", variables, clear=True):
        service = Runtime(load_settings())
    with service.session_factory.begin() as session:
        names = {"full_name": "acme/shop", "default_branch": "main", "url": ""}
        session.add(Repository(id=1, installation_id=1, private=False, settings={}, **names))
    yield service
    service.engine.dispose()
