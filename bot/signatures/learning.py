"""Inference of the tokens that vary in a flake's message, where no masking rule recognizes them as generated."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.failure import Failure
from bot.signatures.masking import mask_variable_text
from bot.signatures.matching import is_same_failure
from bot.signatures.variable_tokens import align_tokens, can_be_generated_name

MIN_EXAMPLE_COUNT = 5
_MAX_VARIABLE_TOKENS = 3
_MIN_CONSTANT_WORDS = 2


def infer_variable_tokens(example: Failure, others: Sequence[Failure]) -> tuple[str, ...]:
    """Return the tokens in the message of `example` that are generated names, by comparison with `others`.

    Each failure must be one occurrence that passed on a re-run. At least `MIN_EXAMPLE_COUNT` of them must be equal
    but for these tokens, and no value may repeat: a state or an error code would, and a generated name does not.
    """
    values_by_tokens: defaultdict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for other in others:
        values = _list_differing_tokens(example, other)
        tokens = tuple(values)
        if 0 < len(tokens) <= _MAX_VARIABLE_TOKENS and is_same_failure(replace(example, variable_tokens=tokens), other):
            values_by_tokens[tokens].append(tuple(values.values()))
    candidates = (
        tokens
        for tokens, rows in values_by_tokens.items()
        if len(rows) + 1 >= MIN_EXAMPLE_COUNT
        and all(len(set(column)) == len(column) for column in zip(*rows, strict=True))
        and all(map(can_be_generated_name, tokens))
        and len(set(re.findall(r"[^\W\d][\w-]*", example.message)) - set(tokens)) >= _MIN_CONSTANT_WORDS
    )
    return min(candidates, key=len, default=())


def _list_differing_tokens(example: Failure, other: Failure) -> dict[str, str]:
    """Map each token of `example` to its counterpart in `other`, if masking does not make the two equal."""
    pairs = align_tokens(example, other)
    return {token: value for token, value in pairs if mask_variable_text(token) != mask_variable_text(value)}
