import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.fakes.github.artifacts import build_zip
from bot.github import log_archive
from bot.github.log_archive import LogArchive, LogArchiveError, format_archived_job_name, open_log_archive


def read_logs(files, job_names):
    with open_log_archive([build_zip(files)]) as file:
        archive = LogArchive(file, dict(enumerate(job_names)))
        return [b"".join(archive.read_log(job_id)) if job_id in archive else None for job_id in range(len(job_names))]


@pytest.mark.parametrize(
    ("job_name", "file_name"),
    [
        ("test (3.15, linux)", "0_test (3.15, linux).txt"),
        ("ci / unit: fast", "-2147483648_ci  unit fast.txt"),
        ("1_first", "7_1_first.txt"),
        ("x" * 89 + " cut", f"3_{'x' * 89}.txt"),
        ("😀" * 50, f"3_{'😀' * 45}.txt"),
    ],
)
def test_job_is_matched_to_its_file(job_name, file_name):
    assert read_logs({file_name: "log", f"{job_name}/1_step.txt": "step"}, [job_name]) == [b"log"]


@pytest.mark.parametrize(
    ("files", "job_names"),
    [
        ({"0_test.txt": "a", "1_test.txt": "b"}, ["test"]),
        ({"0_ab.txt": "a"}, ["a/b", "ab"]),
        ({"test/1_test.txt": "a"}, ["test"]),
        ({"0_test.txt": ""}, ["test"]),
    ],
)
def test_ambiguous_missing_or_empty_file_is_not_used(files, job_names):
    assert set(read_logs(files, job_names)) == {None}


@given(st.lists(st.tuples(st.text("ab/: ", max_size=3), st.booleans()), max_size=6))
def test_job_never_gets_log_of_another_job(jobs):
    files = {
        f"{job_id}_{format_archived_job_name(name)}.txt": str(job_id)
        for job_id, (name, has_file) in enumerate(jobs)
        if has_file
    }
    logs = read_logs(files, [name for name, _ in jobs])
    assert all(log in (None, str(job_id).encode()) for job_id, log in enumerate(logs))


def test_invalid_or_oversized_archive_is_rejected(monkeypatch):
    with pytest.raises(LogArchiveError, match="invalid"), open_log_archive([b"<html>"]):
        pass
    monkeypatch.setattr(log_archive, "MAX_ARCHIVE_BYTES", 10)
    with pytest.raises(LogArchiveError, match="exceeds"):
        read_logs({"0_test.txt": "log"}, ["test"])
