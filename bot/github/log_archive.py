"""The zip archive with the logs of all jobs of one run attempt, which costs one request."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryFile

MAX_ARCHIVE_BYTES = 1 << 30
MAX_NAME_UNITS = 90  # UTF-16 code units.
CHUNK_BYTES = 1 << 20
_JOB_FILE_PATTERN = re.compile(r"-?[0-9]+_(?P<name>[^/]*)\.txt")  # The number is an ordinal, not a job id.


class LogArchiveError(Exception):
    """The archive is too large, or is not a zip file."""


class LogArchive:
    """The logs that the archive attributes to exactly one job. Files can be missing, and their names can collide."""

    def __init__(self, archive: zipfile.ZipFile, job_names_by_id: Mapping[int, str]) -> None:
        members_by_name = defaultdict(list)
        for member in archive.infolist():
            if match := _JOB_FILE_PATTERN.fullmatch(member.filename):
                members_by_name[match["name"]].append(member)
        file_names = {job_id: format_archived_job_name(name) for job_id, name in job_names_by_id.items()}
        job_counts = Counter(file_names.values())
        self._archive = archive
        self._members_by_job_id = {
            job_id: members_by_name[name][0]
            for job_id, name in file_names.items()
            if job_counts[name] == len(members_by_name[name]) == 1 and members_by_name[name][0].file_size
        }

    def __contains__(self, job_id: int) -> bool:
        return job_id in self._members_by_job_id

    def read_log(self, job_id: int) -> Iterator[bytes]:
        with self._archive.open(self._members_by_job_id[job_id]) as file:
            yield from iter(partial(file.read, CHUNK_BYTES), b"")


@contextmanager
def open_log_archive(chunks: Iterable[bytes]) -> Iterator[zipfile.ZipFile]:
    """Store `chunks` in a temporary file, and open it as a zip archive."""
    with TemporaryFile() as file:
        for chunk in chunks:
            file.write(chunk)
            if file.tell() > MAX_ARCHIVE_BYTES:
                raise LogArchiveError(f"the log archive exceeds MAX_ARCHIVE_BYTES={MAX_ARCHIVE_BYTES}")
        try:
            archive = zipfile.ZipFile(file)
        except zipfile.BadZipFile as error:
            raise LogArchiveError(f"the log archive is invalid: {error}") from None
        with archive:
            yield archive


def format_archived_job_name(name: str) -> str:
    """Return the job name `name` as GitHub writes it in the archive's file names."""
    encoded = re.sub("[/:]", "", name).encode("utf-16-le", "replace")
    return encoded[: 2 * MAX_NAME_UNITS].decode("utf-16-le", "replace").strip()
