"""A loopback server that records what Apprise posts."""

from contextlib import contextmanager

from flask import Flask, request

from bot.fakes.loopback import LoopbackServer


class NotificationReceiver:
    def __init__(self):
        self.requests, self.failure_count = [], 0
        app = Flask(__name__)
        app.post("/<path:path>")(self.receive_request)
        self.server = LoopbackServer(app)

    def receive_request(self, path):
        if self.failure_count:
            self.failure_count -= 1
            return "unavailable", 503
        self.requests.append((path, request.get_json(force=True)))
        return "ok"

    def build_url(self, channel):
        return f"{self.server.url.replace('http', 'json')}/{channel}"

    def list_messages(self, channel="default"):
        return [body["message"] for path, body in self.requests if path == channel]


@contextmanager
def receive_notifications():
    receiver = NotificationReceiver()
    try:
        yield receiver
    finally:
        receiver.server.stop_server()
