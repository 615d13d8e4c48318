"""A failure whose secret is masked in the log and not in a report."""

from dataclasses import replace

import pytest

from bot.domain.failure import ErrorDetail, Failure, ParseResult
from bot.parsing.logs import parse_log
from bot.parsing.merging import merge_reports_into_log
from bot.signatures.matching import is_same_failure
from bot.signatures.signature import compute_signature

SECRET = "fake-value-4711"


def build_failure(message, test="tests/test_api.py::test_login", **fields):
    return Failure(test, error_type="LoginError", message=message, **fields)


def merge_failures(logged, reported):
    report = ParseResult(tuple(replace(failure, private=True) for failure in reported), complete=True)
    return merge_reports_into_log(
        ParseResult(tuple(logged), complete=True), [report], reports_belong_to_job=True
    ).failures


@pytest.mark.parametrize("secret", [SECRET, "fake value with spaces", "f(a)k[e]+$"])
@pytest.mark.parametrize(
    ("logged_name", "reported_name"),
    [
        ("tests/test_api.py::test_login", "tests.test_api.test_login"),
        ("tests/test_api.py::test_login[***]", "tests.test_api.test_login[***]"),
        ("api › logs in with ***", "api logs in with ***"),
    ],
)
def test_masked_and_unmasked_versions_merge_without_the_secret(secret, logged_name, reported_name):
    logged = build_failure("*** was refused", logged_name)
    reported = build_failure(f"{secret} was refused", reported_name.replace("***", secret), statement="login()")
    [failure] = merge_failures([logged], [replace(reported, excerpt=f"user = {secret}")])
    assert (failure.logged, failure.statement) == (logged, "login()")
    assert secret not in repr(failure)
    assert is_same_failure(failure, logged)


def test_line_that_cannot_be_aligned_still_merges():
    logged = build_failure("login as *** was ref...")
    [failure] = merge_failures([logged], [build_failure(f"login as {SECRET} was refused")])
    assert failure.logged == logged


def test_value_that_the_log_shows_is_not_masked_in_another_test_case():
    logged = [build_failure("*** was refused", "test_login[1]"), build_failure("guest was refused", "test_login[2]")]
    reported = [logged[1], replace(logged[0], message=f"{SECRET} was refused")]
    assert [failure.message for failure in merge_failures(logged, reported)] == ["*** was refused", "guest was refused"]


def test_report_keeps_its_signature_id_behind_the_logs_text():
    reported = build_failure("refused\nby the proxy", statement="login()")
    [failure] = merge_failures([build_failure("refused")], [reported])
    assert compute_signature(failure).id == compute_signature(reported).id


@pytest.mark.parametrize(
    ("message", "is_unmasked", "expected"),
    [
        (f"login as {SECRET} failed after 7 tries", True, True),
        ("login as [removed] failed after 3 tries", True, True),
        (f"login as {SECRET} failed after 3 tries", False, False),
        ("login as None failed after 3 tries", True, False),
        ("login as a deleted user failed after 3 tries", True, False),
        (f"login as {SECRET} crashed after 3 tries", True, False),
    ],
)
def test_mask_matches_one_token_of_unmasked_output(message, is_unmasked, expected):
    masked, other = build_failure("login as *** failed after 3 tries"), build_failure(message, private=is_unmasked)
    assert is_same_failure(masked, other) == is_same_failure(other, masked) == expected


def test_mask_alone_matches_no_other_message():
    assert not is_same_failure(build_failure("***"), build_failure("refused", private=True))


def test_report_explains_a_step_whose_error_is_masked():
    log = parse_log([b"LoginError: login as *** was refused\n##[error]Process completed with exit code 1.\n"])
    report = ParseResult((build_failure(f"login as {SECRET} was refused", private=True),), complete=True)
    [failure] = merge_reports_into_log(log, [report], reports_belong_to_job=True).failures
    assert (failure.test, failure.message) == (report.failures[0].test, "login as *** was refused")


def test_secret_in_a_further_error_is_masked():
    logged, reported = (
        build_failure("refused", other_errors=(ErrorDetail(message=f"logout of {user} failed"),))
        for user in ("***", SECRET)
    )
    [failure] = merge_failures([logged], [replace(reported, statement="login()")])
    assert SECRET not in repr(failure)
