"""Assigning node ids to pytest's tracebacks, whose headings have only a short title."""

from dataclasses import replace

from bot.domain.failure import Failure


def assign_node_ids(
    tracebacks: list[Failure], failures_by_test: dict[str, Failure], root_directory: str
) -> list[Failure]:
    """Return `tracebacks` with node ids, followed by the `failures_by_test` that have no traceback.

    `failures_by_test` comes from the progress and summary lines.
    """
    tests_by_title: dict[str, list[str]] = {}
    for test in failures_by_test:
        tests_by_title.setdefault(_get_traceback_title(test), []).append(test)
    unpaired, failures = dict(failures_by_test), []
    for failure in tracebacks:
        title = failure.test or ""
        names = (
            [title]
            if title in failures_by_test
            else tests_by_title.get(title) or [_infer_node_id(failure, root_directory)]
        )
        test = max(names, key=lambda name: (_has_frame_in_file(failure, extract_node_id_path(name)), name in unpaired))
        unpaired.pop(test, None)
        failures.append(replace(failure, test=test, file=extract_node_id_path(test)))
    return failures + list(unpaired.values())


def extract_node_id_path(test: str) -> str | None:
    path = test.partition("::")[0]
    return path if "::" in test or path.endswith(".py") else None


def _get_traceback_title(test: str) -> str:
    path, bracket, parameters = test.partition("[")
    return (".".join(path.replace("::()", "").split("::")[1:]) or path) + bracket + parameters


def _infer_node_id(failure: Failure, root_directory: str) -> str:
    """Build a node id from the frame of the test function, for output that has no summary."""
    title, bracket, parameters = (failure.test or "").partition("[")
    file = next((frame.path for frame in failure.frames if frame.function == title.rpartition(".")[2]), None)
    if file and "::" not in title:
        title = (
            file.replace("\\", "/").removeprefix(root_directory.replace("\\", "/") + "/")
            + "::"
            + title.replace(".", "::")
        )
    return title + bracket + parameters


def _has_frame_in_file(failure: Failure, file: str | None) -> bool:
    return any(frame.path.replace("\\", "/").endswith(file) for frame in failure.frames) if file else False
