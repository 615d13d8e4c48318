"""Expansion of `strategy.matrix` into its combinations."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

from bot.workflows.document import WorkflowError
from bot.workflows.expressions import UNKNOWN, PartialObject, compare_values, evaluate_template, get_property

MAX_OPERATION_COUNT = 300_000  # GitHub allows 256 jobs in a matrix, after `exclude`.


@dataclass(frozen=True, slots=True)
class Combination:
    values: dict[str, Any]  # the `matrix` context
    name_values: dict[str, Any] | None  # those that GitHub appends to the job's name; None if the keys are unknown


class MatrixExpander:
    """Expands the matrices of one workflow, and limits their total cost."""

    def __init__(self) -> None:
        self._operation_count = 0

    def expand_matrix(self, matrix: Any, context: PartialObject) -> list[Combination]:
        """Return the combinations of `matrix`. An axis that is computed at run time has the one value UNKNOWN."""
        if matrix is None:
            return [Combination({}, {})]
        unknown = Combination(PartialObject(), None)
        if not isinstance(matrix := evaluate_template(matrix, context), dict):
            return [unknown]
        axes = {key: values if isinstance(values, list) else [UNKNOWN] for key, values in matrix.items()}
        includes, excludes = axes.pop("include", []), axes.pop("exclude", [])
        size = math.prod(map(len, axes.values()))
        self._operation_count += (size + 1) * (len(axes) + len(includes) + len(excludes))
        if self._operation_count > MAX_OPERATION_COUNT:
            raise WorkflowError(f"expanding the matrices takes over {MAX_OPERATION_COUNT} operations")
        rows = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())] if axes else []
        has_dynamic_include = not all(isinstance(include, dict) for include in includes)
        combinations = [
            Combination(PartialObject(row) if has_dynamic_include else dict(row), row)
            for row in rows
            if not any(_matches_filter(row, exclude) for exclude in excludes)
        ]
        additions = [unknown] if has_dynamic_include else []
        for include in (include for include in includes if isinstance(include, dict)):
            axis_values = {key: value for key, value in include.items() if key in axes}
            matches = [item for item in combinations if _matches_filter(item.name_values, axis_values)]
            for combination in matches:
                combination.values.update({key: value for key, value in include.items() if key not in axes})
            if not matches:
                values = axis_values | include  # GitHub puts the axes first.
                additions.append(Combination(values, values))
        return combinations + additions


def _matches_filter(value: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        return all(_matches_filter(get_property(value, key), item) for key, item in expected.items())
    if isinstance(expected, list):
        return all(_matches_filter(get_property(value, float(index)), item) for index, item in enumerate(expected))
    return compare_values("==", value, expected) is True
