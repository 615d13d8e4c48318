"""Decides which text of a failure may be quoted. Report artifacts, uploads and Jenkins builds are private output."""

import re

from bot.db.models.repositories import Repository
from bot.domain.failure import Failure
from config.repository.settings import deserialize_repository_settings

# pytest's and JUnit's parameters, PHPUnit's data sets, ExUnit's and Jest's objects, and Go's subtests.
_PARAMETERS = re.compile(r"(?<=\S)\[.*|(?<=\w)\([^)].*| with data set .*| \{.*|(\bTest\w*)/[^:]*$", re.DOTALL)


def hide_private_output(repository: Repository, failure: Failure) -> Failure:
    """Return the form of `failure` that messages and pages of `repository` may quote.

    The log's text takes precedence over a report's, because CI masks secrets only in the log. Of private output, a
    public repository gets only the test's name without parameters. Call this before rendering any failure.
    """
    quotes_private_output = deserialize_repository_settings(repository.settings).quote_private_output
    if failure.logged and (failure.logged.message or not quotes_private_output):
        failure = failure.logged
    if not failure.private or repository.private or quotes_private_output:
        return failure
    test = failure.test and _PARAMETERS.sub(lambda parameters: parameters[1] or "", failure.test)
    return Failure(test=test, kind=failure.kind, runner=failure.runner, private=True)


def find_public_example(repository: Repository, example: Failure) -> Failure | None:
    """Return the form of `example` that an anonymous gate may match against, or None if its error is private."""
    public_example = hide_private_output(repository, example)
    return public_example if public_example.headline or not public_example.private else None
