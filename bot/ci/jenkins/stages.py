"""The stages of a pipeline, from Blue Ocean's API."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field

from bot.ci.jenkins.builds import CONCLUSIONS_BY_RESULT, JenkinsBuild
from bot.ci.jenkins.client import BuildNotFoundError, InvalidResponseError, JenkinsClient

MAX_NODE_COUNT = 10_000


class Node(BaseModel, coerce_numbers_to_str=True):
    id: str = Field(pattern=r"^[0-9]{1,18}(-[\w-]+)?$")
    name: str = Field(alias="displayName")
    type: str = "STAGE"
    result: str | None = None
    parent: str | None = Field(None, alias="firstParent")  # The enclosing node, or else the preceding one.
    started_at: datetime | None = Field(None, alias="startTime")
    milliseconds: int | None = Field(None, alias="durationInMillis")

    @property
    def is_synthetic(self) -> bool:
        """Whether Blue Ocean added the node, as it adds `13-parallel-synthetic` around a `parallel` in no stage."""
        return "-" in self.id

    @property
    def sort_key(self) -> tuple[int, bool]:
        """The position in the pipeline. A synthetic node has the number of the first branch that it encloses."""
        return int(self.id.partition("-")[0]), not self.is_synthetic


@dataclass(frozen=True)
class Stage:
    node: Node
    path: tuple[str, ...]  # The names of the enclosing stages, then its own.

    @property
    def name(self) -> str:
        return " / ".join(self.path)

    @property
    def conclusion(self) -> str:
        result = self.node.result or "NOT_BUILT"
        return "skipped" if result == "NOT_BUILT" else CONCLUSIONS_BY_RESULT.get(result, "cancelled")


def fetch_stages(client: JenkinsClient, build: JenkinsBuild) -> list[Stage]:
    """Fetch the leaf stages of `build`.

    The list is empty, so that the console is read, if Blue Ocean is missing or fails, or at `MAX_NODE_COUNT` nodes.
    """
    try:
        nodes = client.fetch_json(list[Node], build_nodes_path(build), limit=MAX_NODE_COUNT)
    except BuildNotFoundError, InvalidResponseError:
        return []
    return list_leaf_stages(nodes) if len(nodes) < MAX_NODE_COUNT else []


def is_result_explained_by_stages(stages: list[Stage], build: JenkinsBuild) -> bool:
    """Return whether a stage has the result of `build`, which may instead have failed outside its stages."""
    return any(stage.node.result == build.record.result for stage in stages)


def build_nodes_path(build: JenkinsBuild) -> str:
    return f"{build.address.build_blue_ocean_path(multibranch=bool(build.record.revision))}/nodes/"


def list_leaf_stages(nodes: list[Node]) -> list[Stage]:
    """List the stages that enclose no others, and each enclosing stage with a failure that its children lack."""
    stages: dict[str, Stage] = {}
    containers: dict[str, Node | None] = {}
    for node in sorted(nodes, key=lambda node: node.sort_key):
        predecessor = stages[node.parent].node if node.parent in stages else None
        container = containers[node.id] = predecessor and _find_container(node, predecessor, containers[predecessor.id])
        container_path = stages[container.id].path if container and not container.is_synthetic else ()
        stages[node.id] = Stage(node, (*container_path, node.name))
    redundant_ids = {
        container.id
        for node in nodes
        if (container := containers[node.id])
        and (container.result == node.result or stages[container.id].conclusion != "failure")
    }
    return [stage for stage in stages.values() if stage.node.id not in redundant_ids]


def _find_container(node: Node, predecessor: Node, predecessor_container: Node | None) -> Node | None:
    if node.type == "PARALLEL":
        return predecessor
    branch = predecessor if predecessor.type == "PARALLEL" else predecessor_container
    if not branch or not branch.started_at or not node.started_at:
        return None
    return branch if (node.started_at - branch.started_at).total_seconds() * 1000 < (branch.milliseconds or 0) else None
