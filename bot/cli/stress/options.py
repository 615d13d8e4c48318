"""The parsed options of `flakebot stress`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class StressOptions:
    command: list[str]
    run_count: int | None
    baseline: str | None
    parallel_count: int
    time_limit_seconds: float | None
    timeout_seconds: float | None
    fail_fast: bool
    cpu_load_count: int
    output_directory: Path | None
    changed: bool
    since: str | None
    include_globs: list[str]
    exclude_globs: list[str]
    as_json: bool
