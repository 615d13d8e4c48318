import pytest

from bot.domain.failure import Failure, ParseResult
from bot.domain.uploads import MAX_UPLOAD_BYTES, MAX_UPLOADED_FAILURES, encode_upload, truncate_upload

JOB_FIELDS = {"commit": "a" * 40, "job": "test"}


def build_result(failure_count, character):
    text = "\n".join([character * 500] * 30)
    return ParseResult(tuple(Failure(f"t{n}", message=text, excerpt=text) for n in range(failure_count)), complete=True)


def test_result_that_fits_is_unchanged():
    result = build_result(MAX_UPLOADED_FAILURES, "a")
    assert truncate_upload(JOB_FIELDS, result) is result


@pytest.mark.parametrize(
    ("failure_count", "character"), [(301, "a"), (300, "я"), (300, "試"), (300, "😀"), (300, "\x01")]
)
def test_large_result_keeps_what_fits_and_is_incomplete(failure_count, character):
    result = truncate_upload(JOB_FIELDS, build_result(failure_count, character))
    assert 90 < len(result.failures) < failure_count
    assert (result.complete, result.doubted) == (False, True)
    assert len(encode_upload(JOB_FIELDS, result)) <= MAX_UPLOAD_BYTES
