"""Validates requests, responses and webhooks against GitHub's API description, in the form that githubkit generates.

Each field that is sent must exist there with that type. Only requests must also carry every required field.
"""

import ast
import functools
import importlib
import importlib.resources
import json
import re
import types
import typing
from dataclasses import dataclass
from datetime import datetime

import pydantic

SCHEMA_PACKAGE = "githubkit_schemas.v2022_11_28"
API_CATEGORIES = ("actions", "apps", "checks", "git", "issues", "pulls", "reactions", "repos", "users")
PARAMETERS_WITH_SLASHES = ("path", "ref", "basehead", "tree_sha", "name")
NON_REST_PATH_PATTERN = re.compile(r"/settings/apps/new$|^/_services/token/|^/graphql$|^/login/oauth/")


def assert_requests_match_schema(requests):
    """Validate the route, query parameters and body of each request that the fake recorded."""
    rest_requests = [request for request in list(requests) if not NON_REST_PATH_PATTERN.search(request.path)]
    _assert_no_violations(
        f"{request.method} {request.path}: {violation}"
        for request in rest_requests
        for violation in _validate_request(request)
    )


def assert_response_matches_schema(method, path, response_body):
    _assert_no_violations(
        _validate_value(
            find_operation(method, path).response_type, response_body, f"{method} {path}", requires_all_fields=False
        )
    )


def assert_deliveries_match_schema(deliveries):
    _assert_no_violations(
        violation
        for delivery in deliveries
        for violation in _validate_value(
            _get_payload_type(delivery),
            delivery.payload,
            f"{delivery.event}:{delivery.action}",
            requires_all_fields=False,
        )
    )


@dataclass(frozen=True)
class Operation:
    """A route, read from the source of githubkit's method for it, which is its only record of routes."""

    method: str
    template: str
    source: str

    def matches_request(self, method, path):
        # Comparing the last segment first avoids compiling the patterns of most operations.
        return method == self.method and path.endswith(self.suffix) and bool(self.pattern.fullmatch(path))

    @functools.cached_property
    def suffix(self):
        return self.template.rpartition("}")[2]

    @functools.cached_property
    def pattern(self):
        with_slashes = re.sub(rf"{{({'|'.join(PARAMETERS_WITH_SLASHES)})}}", ".*", self.template)
        with_numbers = re.sub(r"{\w+_(id|number)}", "[0-9]+", with_slashes)
        return re.compile(re.sub(r"{\w+}", "[^/]+", with_numbers))

    @functools.cached_property
    def query_types(self):
        annotations = {argument.arg: argument.annotation for argument in self._function.args.kwonlyargs}
        parameters_match = re.search(r"params = {(.*?)}", self.source, re.DOTALL)
        pairs = re.findall(r'"(\w+)": (\w+)', parameters_match[1]) if parameters_match else []
        return {name: _evaluate_type(annotations[variable]) for name, variable in pairs}

    @functools.cached_property
    def body_type(self):
        calls = (node for node in ast.walk(self._function) if isinstance(node, ast.Call))
        return next(
            (_evaluate_type(call.args[0]) for call in calls if ast.unparse(call.func) == "type_validate_python"), None
        )

    @functools.cached_property
    def response_type(self):
        keywords = (node for node in ast.walk(self._function) if isinstance(node, ast.keyword))
        return next((_evaluate_type(keyword.value) for keyword in keywords if keyword.arg == "response_model"), None)

    @functools.cached_property
    def _function(self):
        return ast.parse(f"def {self.source}").body[0]


@functools.cache
def find_operation(method, path):
    """Return the most specific operation that matches `method` and `path`, or None."""
    path = re.sub(r"^/repositories/\d+", "/repos/owner/repo", path)  # Where a renamed repository redirects.
    return next((operation for operation in _load_operations() if operation.matches_request(method, path)), None)


@functools.cache
def _load_operations():
    """Return every operation, those with the most literal text in their path first."""
    directory = importlib.resources.files(SCHEMA_PACKAGE) / "rest"
    source = "".join((directory / f"{category}.py").read_text(encoding="utf-8") for category in API_CATEGORIES)
    functions = re.findall(r"(?m)^    def (.*\n(?:(?:        .*|    \).*|    \].*)?\n)*)", source)
    routes = ((re.search(r"\n +([A-Z]+) (/\S*)\n", function), function) for function in functions)
    operations = [Operation(route[1], route[2], function) for route, function in routes if route]
    return sorted(operations, key=lambda operation: -len(re.sub(r"{\w+}", "", operation.template)))


class _TypeNames(dict):
    def __missing__(self, name):
        return getattr(importlib.import_module(f"{SCHEMA_PACKAGE}.models"), name)


def _evaluate_type(expression):
    names = _TypeNames(
        vars(typing), Missing=typing.Optional, datetime=datetime, _dt=importlib.import_module("datetime")
    )
    names.update({expected_type.__name__: expected_type for expected_type in (bool, int, float, str, list, dict)})
    return eval(ast.unparse(expression), {}, names)


def _get_payload_type(delivery):
    by_action = importlib.import_module(f"{SCHEMA_PACKAGE}.webhooks.{delivery.event}").action_types
    return by_action[delivery.action] if delivery.action else by_action


def _assert_no_violations(violations):
    distinct = list(dict.fromkeys(violations))
    assert not distinct, "Violations of GitHub's API description:\n" + "\n".join(distinct)


def _validate_request(request):
    operation = find_operation(request.method, request.path)
    if operation is None:
        return ["no such route"]
    violations = [
        violation
        for name, text in request.query.items()
        for violation in _validate_query_parameter(operation, name, text)
    ]
    if request.body and operation.body_type is None:
        return [*violations, "takes no body"]
    if operation.body_type is not None:
        violations += _validate_value(operation.body_type, request.body or {}, "body", requires_all_fields=True)
    return violations


def _validate_query_parameter(operation, name, text):
    if name not in operation.query_types:
        return [f"no such parameter {name}"]
    candidates = [text, json.loads(text)] if re.fullmatch(r"true|false|0|[1-9][0-9]*", text) else [text]
    return min(
        (_validate_value(operation.query_types[name], value, name, requires_all_fields=True) for value in candidates),
        key=len,
    )


def _validate_value(expected_type, value, location, requires_all_fields):
    origin, arguments = typing.get_origin(expected_type), typing.get_args(expected_type)
    if origin is typing.Annotated:
        return _validate_value(arguments[0], value, location, requires_all_fields)
    if origin in (typing.Union, types.UnionType):
        candidates = [_validate_value(option, value, location, requires_all_fields) for option in arguments]
        return min(
            candidates,
            key=lambda violations: (
                any(violation.startswith(f"{location} is") for violation in violations),
                len(violations),
            ),
        )
    if origin is list and isinstance(value, list):
        return [
            violation
            for item in value
            for violation in _validate_value(arguments[0], item, f"{location}[]", requires_all_fields)
        ]
    if isinstance(expected_type, type) and issubclass(expected_type, pydantic.BaseModel) and isinstance(value, dict):
        return _validate_fields(expected_type, value, location, requires_all_fields)
    return [] if _is_instance(expected_type, value) else [f"{location} is {value!r:.60}, not {expected_type}"]


def _validate_fields(model, value, location, requires_all_fields):
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    is_free_form = model.model_config.get("extra") == "allow" and not (requires_all_fields and fields)
    violations = [] if is_free_form else [f"{location}.{name} does not exist" for name in value if name not in fields]
    for name, field in fields.items():
        if name in value:
            violations += _validate_value(field.annotation, value[name], f"{location}.{name}", requires_all_fields)
        elif requires_all_fields and field.is_required():
            violations.append(f"{location}.{name} is required")
    return violations


def _is_instance(expected_type, value):
    if typing.get_origin(expected_type) is typing.Literal:
        return value in typing.get_args(expected_type)
    if expected_type is datetime:
        return isinstance(value, str) and bool(re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]{8,}(Z|[+-]\d\d:\d\d)", value))
    return (
        expected_type is typing.Any or type(value) is expected_type or (expected_type is float and type(value) is int)
    )
