from sqlalchemy import event, func, select

from bot.db.models.tasks import Task
from bot.web import health
from bot.web.app import create_app


def test_health_check_fails_while_database_rejects_writes(runtime, monkeypatch):
    def reject_writes(connection, _):
        if runtime.engine.dialect.name == "sqlite":
            connection.execute("PRAGMA max_page_count = 1")  # Caps the file at its current size, as a full disk does.
        else:
            connection.read_only = True

    monkeypatch.setattr(health, "PROBE_INTERVAL_SECONDS", 0)
    client = create_app(runtime, lambda: None, "setup-token").test_client()
    event.listen(runtime.engine, "connect", reject_writes)
    runtime.engine.dispose()
    assert client.get("/healthz").status_code == 503
    event.remove(runtime.engine, "connect", reject_writes)
    runtime.engine.dispose()
    assert client.get("/healthz").status_code == 200
    with runtime.session_factory() as session:
        assert session.scalar(select(func.count(Task.id))) == 0
