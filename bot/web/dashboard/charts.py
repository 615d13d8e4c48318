"""Computes the axes of the charts, which the templates draw as SVG."""

from itertools import count


def compute_axis_ticks(maximum: float, unit: float = 1) -> list[float]:
    """Return round values from zero to at least `maximum`, in at most four steps that are multiples of `unit`."""
    steps = (unit * digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if step * 4 >= maximum)
    last = next(index for index in count(1) if step * index >= maximum)
    return [step * index for index in range(last + 1)]
