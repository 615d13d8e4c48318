"""Jenkins's record of a build: the code that it tested, and its result."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Annotated
from urllib.parse import unquote

from pydantic import AliasPath, BaseModel, BeforeValidator, Field, JsonValue

from bot.ci.jenkins.client import BuildNotFoundError, JenkinsClient
from bot.ci.jenkins.urls import BuildAddress, parse_build_addresses
from bot.ci.provider import OutputNotFoundError

BUILD_FIELDS = (
    "number,building,result,timestamp,duration,actions[causes[shortDescription,userId],parameters[name,value],"
    "revision[hash,pullHash,merge,target[hash]],lastBuiltRevision[SHA1,branch[name]]]"
)
CONCLUSIONS_BY_RESULT = {"SUCCESS": "success", "UNSTABLE": "failure", "FAILURE": "failure"}  # Others are cancelled.
MAX_REPLAY_CHAIN_LENGTH = 20


class Revision(BaseModel):
    """The SCM revision, which only the builds of a multibranch project have."""

    hash: str | None = None
    pull_hash: str | None = Field(None, alias="pullHash")
    merge: bool = True
    base: str | None = Field(None, validation_alias=AliasPath("target", "hash"))


class Parameter(BaseModel):
    name: str = ""
    value: JsonValue = None


class Cause(BaseModel):
    class_name: str = Field("", alias="_class")
    description: str | None = Field(None, alias="shortDescription")
    user: str | None = Field(None, alias="userId")


class Action(BaseModel):
    causes: list[Cause] | None = None
    parameters: list[Parameter] | None = None
    revision: Revision | JsonValue = Field(None, union_mode="left_to_right")  # Other plugins use the name too.
    checkout: str | None = Field(None, validation_alias=AliasPath("lastBuiltRevision", "SHA1"))
    branch: str | None = Field(None, validation_alias=AliasPath("lastBuiltRevision", "branch", 0, "name"))


class BuildRecord(BaseModel):
    number: int
    building: bool
    result: str | None = None
    timestamp: datetime
    duration: int = 0  # milliseconds
    actions: list[Annotated[Action, BeforeValidator(lambda action: action or {})]] = []

    @property
    def revision(self) -> Revision | None:
        valid_revisions = (action.revision for action in self.actions if isinstance(action.revision, Revision))
        return next((revision for revision in valid_revisions if revision.hash or revision.pull_hash), None)

    @property
    def parameters(self) -> dict[str, JsonValue]:
        return {parameter.name: parameter.value for action in self.actions for parameter in action.parameters or ()}

    @property
    def is_restart(self) -> bool:
        """Whether the build was restarted from a stage, and so skipped the earlier stages."""
        return self.find_cause("RestartDeclarativePipelineCause") is not None

    def find_cause(self, class_name: str) -> Cause | None:
        causes = (cause for action in self.actions for cause in action.causes or ())
        return next((cause for cause in causes if cause.class_name.endswith(f".{class_name}")), None)

    def has_built_commit(self, commit: str) -> bool:
        """Return whether the build tested `commit`. Prefer `revision`, as a checkout may be a shared library's."""
        if self.revision:
            return commit == (self.revision.pull_hash or self.revision.hash)
        merged_head = self.parameters.get("ghprbActualCommit")  # The Pull Request Builder checks out a merge.
        return commit in (merged_head, *(action.checkout for action in self.actions))

    @property
    def inputs(self) -> str:
        """A string that identifies the build's inputs other than its commit."""
        if not (revision := self.revision):
            return repr((sorted({action.checkout for action in self.actions if action.checkout}), self.parameters))
        return repr(
            ((revision.base or self.number) if revision.pull_hash and revision.merge else None, self.parameters)
        )


@dataclass(frozen=True)
class JenkinsBuild:
    address: BuildAddress
    record: BuildRecord
    commit: str
    script_number: int | None = None  # The replay whose script it ran, if that may differ from the commit's.

    @property
    def conclusion(self) -> str | None:
        return None if self.record.building else CONCLUSIONS_BY_RESULT.get(self.record.result or "", "cancelled")

    @property
    def is_pinned(self) -> bool:
        """Whether a rebuild tests the same commit. It copies only the revision and the parameters."""
        return bool(self.record.revision) or self.commit in self.record.parameters.values()

    @property
    def finished_at(self) -> datetime:
        return self.record.timestamp + timedelta(milliseconds=self.record.duration)

    @property
    def tested_revision(self) -> str:
        script = f" script {self.script_number}" if self.script_number else ""
        digest = hashlib.sha256(f"{self.address.job_path} {self.record.inputs}{script}".encode()).hexdigest()
        return f"{self.commit}+{digest[:16]}"

    @property
    def pull_number(self) -> int | None:
        match = re.fullmatch(r"PR-([0-9]{1,9})(?:-head|-merge)?", self.address.names[-1])
        return int(match[1]) if match and self.record.revision and self.record.revision.pull_hash else None

    @property
    def base_commit(self) -> str | None:
        return self.record.revision.base if self.record.revision else None

    @property
    def branch(self) -> str:
        if self.record.revision:
            return "" if self.record.revision.pull_hash else unquote(self.address.names[-1])
        names = (action.branch for action in self.record.actions if action.checkout == self.commit)
        return (next(names, "") or "").removeprefix("refs/remotes/").removeprefix("origin/")


def fetch_jenkins_build(client: JenkinsClient, url: str, commit: str) -> JenkinsBuild:
    """Fetch the build at `url`, and verify that it tested `commit`.

    Every read starts here, so that a commit status cannot make the bot quote another project's build.
    """
    for address in parse_build_addresses(url, client.root_url):
        with suppress(BuildNotFoundError):
            record = _fetch_record(client, address)
            if not record.has_built_commit(commit):
                raise OutputNotFoundError("the build that it links to is not a build of this commit")
            return JenkinsBuild(address, record, commit, _find_edited_replay(client, address, record))
    raise BuildNotFoundError


def _fetch_record(client: JenkinsClient, address: BuildAddress) -> BuildRecord:
    return client.fetch_json(BuildRecord, f"{address.path}/api/json", tree=BUILD_FIELDS)


def _find_edited_replay(client: JenkinsClient, address: BuildAddress, record: BuildRecord) -> int | None:
    """Return the number of the replay that may have edited the script of `record`, following rebuilds to their origin.

    An unedited replay is described as `Rebuilt #N`. Older plugins say `Replayed #N` for both, and then only the bot's
    own are known to be unedited.
    """
    for _ in range(MAX_REPLAY_CHAIN_LENGTH):
        if not (cause := record.find_cause("ReplayCause")):
            return None
        description, user_cause = cause.description or "", record.find_cause("Cause$UserIdCause")
        is_own = bool(user_cause and user_cause.user and user_cause.user.lower() == client.user.lower())
        original_number = re.sub("[^0-9]", "", description)  # It may have a thousands separator.
        if not original_number or not (is_own or description.startswith("Rebuilt")):
            break
        try:
            record = _fetch_record(client, replace(address, number=int(original_number)))
        except BuildNotFoundError:
            break
    return record.number
