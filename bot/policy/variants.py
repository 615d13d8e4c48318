"""The regression check for a failure that matches a flake, but in a variant that the flake has never shown.

A signature ignores line numbers, because they move. While the test's file is unchanged they do not, so a new line is
another assertion. That is too uncertain for a verdict, and enough to withhold a waiver until a re-run passes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.classification.regression_checks import find_touched_path
from bot.domain.failure import Failure, Frame
from bot.signatures.stacks import get_file_name


@dataclass(frozen=True)
class KnownVariants:
    """What a flake's trusted occurrences have shown. The default accepts every variant."""

    lines: tuple[tuple[int, ...], ...] = ()  # Results of `list_test_file_lines`. Empty if the lines may have moved.
    error_count: int | None = None  # The most errors in one attempt.


def collect_known_variants(failures: Sequence[Failure], changed_paths: Sequence[str]) -> KnownVariants:
    """Summarize the trusted `failures` of a flake. `changed_paths` are the files that were edited after them."""
    test_paths = {_list_test_file_frames(failure)[0].path for failure in failures if failure.frames}
    has_file_changed = any(find_touched_path(Failure(frames=(Frame(path),)), changed_paths) for path in test_paths)
    lines = () if has_file_changed else sorted(set(filter(None, map(list_test_file_lines, failures))))
    return KnownVariants(tuple(lines), max(map(_count_errors, failures), default=None))


def is_known_variant(failure: Failure, known: KnownVariants) -> bool:
    """Return whether `failure` is at known lines, and has no more errors than the flake has had.

    The latter matters where the flake's example does not record its other errors, and so matches any.
    """
    if known.error_count is not None and _count_errors(failure) > known.error_count:
        return False
    lines = list_test_file_lines(failure)
    # One source may have fewer outer frames than another.
    return not known.lines or any(lines[: len(other)] == other[: len(lines)] for other in known.lines)


def list_test_file_lines(failure: Failure) -> tuple[int, ...]:
    """Return the line numbers of the frames of `failure` that are in the test's file, innermost first."""
    return tuple(dict.fromkeys(frame.line for frame in _list_test_file_frames(failure) if frame.line))


def _list_test_file_frames(failure: Failure) -> list[Frame]:
    """Return the frames in the test's file, or else in that of the outermost frame, innermost first."""
    file_names = [get_file_name(frame.path) for frame in failure.frames]
    test_file_name = get_file_name(failure.file or "")
    file_name = test_file_name if test_file_name in file_names else "".join(file_names[:1])
    return [frame for frame in reversed(failure.frames) if get_file_name(frame.path) == file_name]


def _count_errors(failure: Failure) -> int:
    """Count the errors of `failure`. Those raised at one location, as in a loop, count once."""
    other_errors = (error for error in failure.other_errors or () if not error.is_incidental)
    return len({failure.frames, *(error.frames for error in other_errors)})
