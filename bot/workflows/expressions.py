"""Evaluation of GitHub's `${{ }}` expressions over partly known contexts."""

import json
import math
import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from bot.workflows.document import NUMBER

MAX_EXPRESSION_LENGTH = 21_000  # GitHub's limit
_MAX_DEPTH = 50
_TOKEN = re.compile(r"'(?:[^']|'')*+'|-?\d[\w.]*|[A-Za-z_][\w-]*|[=!<>]=|&&|\|\||\S")
_TEMPLATE_EXPRESSION = re.compile(r"\$\{\{((?:'[^']*+'|[^'}$]|\}(?!\}))*+)\}\}")
_REFERENCE = re.compile(r"(?<![\w.-])[a-z_][\w-]*+(?:\.[\w*-]++)*+(?!\s*\()")
_LITERALS = frozendict({"true": True, "false": False, "null": None})
_PRECEDENCE = frozendict({"||": 1, "&&": 2, "==": 3, "!=": 3, "<": 4, "<=": 4, ">": 4, ">=": 4})
_COMPARISONS = frozendict({"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}) | {
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True, slots=True)
class Unknown:
    """A value that is only known at run time. Its truth may be known: `x && false` is falsy for every `x`."""

    truth: bool | None = None


UNKNOWN = Unknown()


class PartialObject(dict[str, Any]):
    """An object whose missing properties are unknown rather than null."""


class _FilteredArray(list[Any]):
    """The result of `.*`, on which property access applies to each item."""


def evaluate_expression(expression: str, context: PartialObject) -> Any:
    """Return the value of `expression`, or UNKNOWN if it is invalid.

    `context` holds the named contexts, and the status functions under keys such as `success()`.
    """
    if len(expression) > MAX_EXPRESSION_LENGTH:
        return UNKNOWN
    try:
        evaluator = _Evaluator(expression, context)
        value = evaluator.read_expression(0)
        evaluator.expect_token("")
    except ValueError, IndexError, RecursionError:
        return UNKNOWN
    return value


def split_template(template: str) -> list[str]:
    """Return the parts of `template`: literal text at even indexes, and expressions at odd indexes."""
    return _TEMPLATE_EXPRESSION.split(template)


def evaluate_template(value: Any, context: PartialObject) -> Any:
    """Return the YAML `value` with its expressions evaluated. A string that is one expression keeps its type."""
    if isinstance(value, dict):
        return {key: evaluate_template(item, context) for key, item in value.items()}
    if isinstance(value, list):
        return [evaluate_template(item, context) for item in value]
    if not isinstance(value, str) or len(parts := split_template(value)) == 1:
        return value
    if len(parts) == 3 and not (parts[0] + parts[2]).strip():
        return evaluate_expression(parts[1], context)
    return _join_values(evaluate_expression(part, context) if index % 2 else part for index, part in enumerate(parts))


def evaluate_condition(condition: str, context: PartialObject) -> bool | None:
    """Return the truth of an `if`, or None if unknown. Without a status function, it implies `success() &&`."""
    parts = split_template(condition.strip())
    if len(parts) == 3 and not parts[0] + parts[2]:
        condition = parts[1]
    elif len(parts) > 1:  # Text around `${{ }}` makes it a string, whatever the author meant.
        return None
    if not re.search(r"(?i)\b(?:success|failure|always|cancelled)\s*\(", condition):
        condition = f"success() && ({condition.strip() or 'true'})"
    return get_truth(evaluate_expression(condition, context))


def list_references(expression: str) -> list[str]:
    """Return the lower-case context paths in `expression`, such as `needs.test.result`."""
    expression = re.sub(r"\['([\w-]+)'\]", r".\1", expression.lower())
    return [path for path in _REFERENCE.findall(re.sub(r"'[^']*'", "", expression)) if path not in _LITERALS]


def get_truth(value: Any) -> bool | None:
    if isinstance(value, Unknown):
        return value.truth
    return isinstance(value, list | dict) or (bool(value) and value == value)  # NaN is falsy.


def compute_conjunction(truths: Iterable[bool | None]) -> bool | None:
    values = set(truths)
    return False if False in values else None if None in values else True


def compute_disjunction(truths: Iterable[bool | None]) -> bool | None:
    values = set(truths)
    return True if True in values else None if None in values else False


def format_value(value: Any) -> str | None:
    """Return `value` as GitHub converts it to a string, or None if it is unknown or a collection."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            return f"{value:.15g}"
        case str():
            return value
    return None


def get_property(value: Any, key: Any) -> Any:
    if isinstance(value, Unknown) or isinstance(key, Unknown):
        return UNKNOWN
    if isinstance(value, _FilteredArray):
        return _FilteredArray(result for item in value if (result := get_property(item, key)) is not None)
    if isinstance(value, dict):
        key = (format_value(key) or "").lower()
        default = UNKNOWN if isinstance(value, PartialObject) else None
        return next((item for name, item in value.items() if name.lower() == key), default)
    if isinstance(value, list) and isinstance(key, float) and 0 <= key < len(value):
        return value[int(key)]
    return None


def compare_values(symbol: str, left: Any, right: Any) -> bool | Unknown:
    """Compare as GitHub does: strings ignore case, and values of different types are converted to numbers."""
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return UNKNOWN
    if isinstance(left, str) and isinstance(right, str):
        return bool(_COMPARISONS[symbol](left.upper(), right.upper()))
    return bool(_COMPARISONS[symbol](_convert_to_number(left), _convert_to_number(right)))


def _convert_to_number(value: Any) -> float:
    if isinstance(value, str):
        text = value.strip() or "0"
        return float(text) if NUMBER.fullmatch(text) else math.nan
    return math.nan if isinstance(value, list | dict) else float(value or 0)


def _join_values(values: Iterable[Any], separator: str = "") -> str | Unknown:
    texts, length = [], 0
    for value in values:
        if (text := format_value(value)) is None or (length := length + len(text + separator)) > MAX_EXPRESSION_LENGTH:
            return UNKNOWN
        texts.append(text)
    return separator.join(texts)


def _apply_operator(symbol: str, left: Any, right: Any) -> Any:
    if symbol in _COMPARISONS:
        return compare_values(symbol, left, right)
    deciding_truth = symbol == "||"
    if (truth := get_truth(left)) is not None:
        return left if truth is deciding_truth else right
    return Unknown(deciding_truth) if get_truth(right) is deciding_truth else UNKNOWN


def _call_function(name: str, arguments: list[Any], context: PartialObject) -> Any:
    match name, arguments:
        case "always", []:
            return True
        case "success" | "failure" | "cancelled", []:
            return UNKNOWN if (status := context.get(f"{name}()")) is None else status
        case "contains", [list(items), item]:
            truth = compute_disjunction(get_truth(compare_values("==", other, item)) for other in items)
            return UNKNOWN if truth is None else truth
        case "contains" | "startswith" | "endswith", [left, right]:
            if (text := format_value(left)) is None or (part := format_value(right)) is None:
                return UNKNOWN
            return getattr(text.upper(), "__contains__" if name == "contains" else name)(part.upper())
        case "join", [list(items)]:
            return _join_values(items, ",")
        case "join", [list(items), str(separator)]:
            return _join_values(items, separator)
        case "format", [str(template), *values]:
            parts = re.split(r"(\{\{|\}\}|\{[0-9]+\})", template)
            return _join_values(
                part if index % 2 == 0 else part[0] if part in ("{{", "}}") else values[int(part[1:-1])]
                for index, part in enumerate(parts)
            )
        case "fromjson", [str(text)] if text.count("[") + text.count("{") <= 500:
            return json.loads(text, parse_int=float)
    return UNKNOWN


class _Evaluator:
    """A precedence-climbing parser that evaluates as it reads."""

    def __init__(self, expression: str, context: PartialObject) -> None:
        self._tokens: list[str] = ["", *reversed(_TOKEN.findall(expression))]
        self._context = context

    def read_expression(self, depth: int, min_precedence: int = 1) -> Any:
        value = self._read_operand(depth + 1)
        while (precedence := _PRECEDENCE.get(self._tokens[-1], 0)) >= min_precedence:
            value = _apply_operator(self._tokens.pop(), value, self.read_expression(depth, precedence + 1))
        return value

    def expect_token(self, token: str) -> None:
        if not self._accept_token(token):
            raise ValueError(f"expected {token!r}")

    def _accept_token(self, token: str) -> bool:
        if is_next := self._tokens[-1] == token:
            self._tokens.pop()
        return is_next

    def _read_operand(self, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError(f"the expression is nested deeper than {_MAX_DEPTH} levels")
        if self._accept_token("!"):
            truth = get_truth(self._read_operand(depth + 1))
            return UNKNOWN if truth is None else not truth
        value = self._read_primary(depth)
        while self._tokens[-1] in (".", "["):
            is_index = self._tokens.pop() == "["
            if self._accept_token("*"):
                items = value.values() if type(value) is dict else value
                is_known = not isinstance(value, Unknown | PartialObject | _FilteredArray)
                value = _FilteredArray(items if isinstance(value, dict | list) else ()) if is_known else UNKNOWN
            else:
                value = get_property(value, self.read_expression(depth) if is_index else self._tokens.pop())
            if is_index:
                self.expect_token("]")
        return value

    def _read_primary(self, depth: int) -> Any:
        token = self._tokens.pop()
        if token == "(":
            value = self.read_expression(depth)
            self.expect_token(")")
            return value
        if len(token) > 1 and token[0] == "'":
            return token[1:-1].replace("''", "'")
        if not token[0].isalpha():
            return float(token)
        if not self._accept_token("("):
            return _LITERALS[token] if token in _LITERALS else get_property(self._context, token)
        arguments: list[Any] = []
        while not self._accept_token(")"):
            if arguments:
                self.expect_token(",")
            arguments.append(self.read_expression(depth))
        return _call_function(token.lower(), arguments, self._context)
