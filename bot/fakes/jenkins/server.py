"""The fake Jenkins as a running HTTP server."""

from typing import Self

from bot.fakes.jenkins.api import URL_PREFIX, create_jenkins_api
from bot.fakes.jenkins.state import JenkinsState
from bot.fakes.loopback import LoopbackServer


class FakeJenkins(JenkinsState):
    def __init__(self) -> None:
        super().__init__()
        self.server = LoopbackServer(create_jenkins_api(self))
        self.url = self.server.url + URL_PREFIX

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.server.stop_server()
