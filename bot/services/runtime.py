"""The dependencies that one process shares between requests and tasks."""

from bot.db.engine import create_database_engine, create_session_factory
from bot.github.app import GitHubApp
from bot.tasks.metrics import MetricsRecorder
from config.environment.settings import Settings


class AppNotConfiguredError(Exception):
    """The GitHub App's credentials are neither in the environment nor saved by the setup page."""


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = create_database_engine(settings.database_url)
        self.session_factory = create_session_factory(self.engine)
        self._app: GitHubApp | None = None
        self.metrics = MetricsRecorder(
            self.session_factory, lambda: self._app.collect_changed_rate_limits() if self._app else {}
        )

    @property
    def app(self) -> GitHubApp:
        """The App client. It is created on first use, because the setup page may save credentials later."""
        if not self._app:
            credentials = self.settings.load_credentials()
            if not credentials:
                raise AppNotConfiguredError
            self._app = GitHubApp(self.settings.github_api_url, credentials)
        return self._app
