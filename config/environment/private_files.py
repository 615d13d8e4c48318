"""Atomic writes of files that only their owner can read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkstemp


def write_private_file(path: Path, text: str) -> None:
    with _write_temporary_file(path, text) as temporary_path:
        temporary_path.replace(path)


def write_private_file_if_absent(path: Path, text: str) -> None:
    """Create `path` unless it exists. Of several concurrent processes, the first wins."""
    with _write_temporary_file(path, text) as temporary_path, suppress(FileExistsError):
        path.hardlink_to(temporary_path)


@contextmanager
def _write_temporary_file(path: Path, text: str) -> Iterator[Path]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
