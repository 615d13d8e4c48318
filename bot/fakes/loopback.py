"""Serves a WSGI app from a thread, on a loopback port."""

import logging
import socket
import threading
from typing import Any
from wsgiref.types import WSGIApplication

from waitress import wasyncore
from waitress.server import create_server

# Waitress expires connections by the wall clock, which tests advance by months.
CHANNEL_TIMEOUT_SECONDS = 10**10


class LoopbackServer:
    def __init__(self, app: WSGIApplication, thread_count: int = 8, port: int = 0) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        listener = socket.create_server(("127.0.0.1", port))
        self.app, self.url = app, f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._channels: dict[int, Any] = {}
        self._server: Any = create_server(
            app,
            map=self._channels,
            sockets=[listener],
            threads=thread_count,
            channel_timeout=CHANNEL_TIMEOUT_SECONDS,
            connection_limit=1000,
            asyncore_use_poll=True,
        )
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def set_thread_count(self, thread_count: int) -> None:
        self._server.task_dispatcher.set_thread_count(thread_count)

    def stop_server(self) -> None:
        self._server.task_dispatcher.shutdown()
        # Only the event loop's thread may close its sockets. The loop exits when none is left.
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join()
