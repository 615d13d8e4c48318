"""Each field that GitHub's API description allows to be null must be accepted as null."""

import functools
import importlib
import typing
from types import NoneType

import pytest
from pydantic import AliasPath, BaseModel, ValidationError

from bot.github import app, external_ci, issues, payloads
from tests.support.github_contract import SCHEMA_PACKAGE

SCHEMA_NAMES = {
    payloads.Installation: "Installation",
    payloads.Repository: "FullRepository Repository RepositoryWebhooks",
    payloads.PullRequest: "PullRequest PullRequestSimple WebhookPullRequestSynchronizePropPullRequest",
    payloads.Issue: "Issue WebhookIssuesOpenedPropIssue WebhookIssuesClosedPropIssue",
    payloads.Comment: "IssueComment WebhookIssueCommentCreatedPropComment",
    payloads.WorkflowRun: "WorkflowRun WebhookWorkflowRunCompletedPropWorkflowRun",
    payloads.WorkflowJob: "Job WebhookWorkflowJobCompletedPropWorkflowJob",
    payloads.Artifact: "Artifact",
    issues.IssueEvent: "IssueEvent",
    external_ci.CommitStatus: "SimpleCommitStatus WebhookStatus",
    external_ci.ExternalCheckRun: "CheckRun CheckRunWithSimpleCheckSuite",
    external_ci.Annotation: "CheckAnnotation",
    app.DeliveryAttempt: "HookDeliveryItem",
    app.AppPermissions: "Installation Integration",
}


def list_nested_models(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in typing.get_args(annotation) for model in list_nested_models(argument)]


def find_annotations(schema, path):
    """Return the types that `schema` gives the value at `path`."""
    fields = {field.alias or name: field for name, field in schema.model_fields.items()}
    if path[0] not in fields:
        return []
    annotation = fields[path[0]].annotation
    if len(path) == 1:
        return [annotation]
    return [nested for model in list_nested_models(annotation) for nested in find_annotations(model, path[1:])]


def accepts_null(model, path):
    document = functools.reduce(lambda value, key: {key: value}, reversed(path), None)
    try:
        model.model_validate(document)
    except ValidationError as error:  # The other required fields are missing.
        return not any(list(detail["loc"]) == list(path) for detail in error.errors())
    return True


def list_rejected_nulls(model, schema):
    for name, field in model.model_fields.items():
        path = field.validation_alias.path if isinstance(field.validation_alias, AliasPath) else [name]
        for annotation in find_annotations(schema, path):
            if NoneType in typing.get_args(annotation) and not accepts_null(model, path):
                yield f"{model.__name__}.{name}"
            for nested_model in list_nested_models(field.annotation):
                for nested_schema in list_nested_models(annotation):
                    yield from list_rejected_nulls(nested_model, nested_schema)


@pytest.mark.parametrize("model", SCHEMA_NAMES)
def test_nullable_fields_accept_null(model):
    schemas = importlib.import_module(f"{SCHEMA_PACKAGE}.models")
    names = SCHEMA_NAMES[model].split()
    assert {field for name in names for field in list_rejected_nulls(model, getattr(schemas, name))} == set()
