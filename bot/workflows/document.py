"""Loading a workflow's YAML into plain values, within limits."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

MAX_FILE_SIZE = 1024 * 1024
MAX_DEPTH = 50
MAX_NODE_COUNT = 200_000  # after alias expansion
MAX_EXPANDED_SIZE = 4 * MAX_FILE_SIZE

# GitHub reads YAML 1.2, in which `on` and `no` are strings. PyYAML's constructors implement 1.1.
_CONSTANTS = frozendict(
    dict.fromkeys(("", "~", "null", "Null", "NULL"))
    | dict.fromkeys(("true", "True", "TRUE"), True)
    | dict.fromkeys(("false", "False", "FALSE"), False)
)
NUMBER = re.compile(r"[-+]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?")


class WorkflowError(ValueError):
    """A workflow file is invalid or exceeds a limit."""


def load_document(source: str | bytes) -> Any:
    """Return the first YAML document of `source`. Every number is a float, as in GitHub's expressions."""
    if len(source) > MAX_FILE_SIZE:
        raise WorkflowError(f"the file is larger than {MAX_FILE_SIZE} bytes")
    try:
        events = yaml.parse(source, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        root = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        return _DocumentBuilder(events).build_value(root, 0)[0] if root else None
    except (yaml.YAMLError, UnicodeError) as error:
        raise WorkflowError(f"invalid YAML: {' '.join(str(error).split())}") from None


class _DocumentBuilder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}  # value, height, node count, size
        self._node_count = self._size = 0

    def build_value(self, event: Any, depth: int) -> tuple[Any, int]:
        """Return the value that starts at `event`, and its height."""
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise WorkflowError(f"the alias `{event.anchor}` is undefined or recursive")
            value, height, node_count, size = self._anchors[event.anchor or ""]
            self._check_limits(depth + height, node_count, size)
            return value, height
        start_count, start_size, height = self._node_count, self._size, 0
        self._check_limits(depth, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _resolve_scalar(event.value)
        else:
            value = []
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                item, item_height = self.build_value(child, depth + 1)
                value.append(item)
                height = max(height, item_height + 1)
            if isinstance(event, yaml.MappingStartEvent):
                value = dict(zip(map(str, value[::2]), value[1::2], strict=True))
        if event.anchor:
            self._anchors[event.anchor] = (value, height, self._node_count - start_count, self._size - start_size)
        return value, height

    def _check_limits(self, depth: int, node_count: int, size: int) -> None:
        self._node_count += node_count
        self._size += size
        if depth > MAX_DEPTH:
            raise WorkflowError(f"the YAML is nested deeper than {MAX_DEPTH} levels")
        if self._node_count > MAX_NODE_COUNT or self._size > MAX_EXPANDED_SIZE:
            raise WorkflowError(f"the YAML expands to over {MAX_NODE_COUNT} nodes or {MAX_EXPANDED_SIZE} characters")


def _resolve_scalar(text: str) -> Any:
    return float(text) if NUMBER.fullmatch(text) else _CONSTANTS.get(text, text)
