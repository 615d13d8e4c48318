"""The decision whether a failure is an occurrence of a known one."""

from bot.domain.failure import Failure
from bot.parsing.masks import find_masked_values, has_mask, mask_values, may_hold_secrets
from bot.parsing.names import is_same_test, tokenize_test_name
from bot.signatures.errors import is_same_error, is_same_origin
from bot.signatures.signature import Signature, compute_signature
from bot.signatures.variable_tokens import copy_variable_tokens


def is_same_failure(known: Failure, observed: Failure) -> bool:
    """Return whether `observed` is an occurrence of `known`.

    They must have the same test and the same errors, in every part that both have. The test's name is never enough.
    """
    known, observed = _copy_masks(observed, known), _copy_masks(known, observed)
    if known.test and observed.test and not is_same_test(*map(tokenize_test_name, (known.test, observed.test))):
        return False  # Before the signatures, which take far longer.
    known_signature, observed_signature = compute_signature(known), compute_signature(observed)
    if not known_signature or not observed_signature or not _is_same_test(known_signature, observed_signature):
        return False
    if _have_same_errors(known, observed):
        return True
    if not is_same_origin(known_signature.errors[0], observed_signature.errors[0]):
        return False
    aligned = copy_variable_tokens(known, observed)
    return aligned is not observed and _have_same_errors(known, aligned)


def _copy_masks(source: Failure, target: Failure) -> Failure:
    """Return `target` with the values masked that `source` masks. A value that a log shows is no secret, and stays."""
    if not may_hold_secrets(target) or not has_mask(source):
        return target
    return mask_values(target, find_masked_values(source, target, is_same_job=False))


def _is_same_test(known: Signature, observed: Signature) -> bool:
    return known.key == observed.key and is_same_test(known.name_tokens, observed.name_tokens)


def _have_same_errors(known: Failure, observed: Failure) -> bool:
    """Return whether each error of either failure matches one of the other's.

    If a failure's `other_errors` were not recorded, it may have had any.
    """
    first, second = compute_signature(known), compute_signature(observed)
    if not first or not second:
        return False
    known_errors, observed_errors = first.errors + first.incidental_errors, second.errors + second.incidental_errors
    matches = {
        (known_index, observed_index)
        for known_index, known_error in enumerate(known_errors)
        for observed_index, observed_error in enumerate(observed_errors)
        if is_same_error(known_error, observed_error)
    }
    are_known_matched = {index for index, _ in matches}.issuperset(range(len(first.errors)))
    are_observed_matched = {index for _, index in matches}.issuperset(range(len(second.errors)))
    return (
        bool(matches)
        and (are_known_matched or observed.other_errors is None)
        and (are_observed_matched or known.other_errors is None)
    )
