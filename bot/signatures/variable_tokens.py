"""Recognition of the generated names in which two messages differ.

One token rarely shows whether it is random. Two of one length at one position do, so they are scored as a pair.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise

from bot.domain.failure import Failure, rewrite_failure_text
from bot.parsing.lazy_regex import compile_regex
from bot.parsing.traces.error_summary import ERROR_KEYWORD_PATTERN

_MAX_TOKENS = 300
_MIN_RANDOM_LENGTH = 5
_MAX_TOKEN_SCORE = 0
_MAX_PAIR_SCORE = -14
_FRAGMENT_SCORE = -3  # For each run of digits or of under three letters that is not the first such run.

# Row i, column j: 6 + log2 of how much more frequent the letter pair is in words than in random letters, from 0 to 9.
# Counted over the distinct words in the source of Python's standard library.
_BIGRAM_SCORES = (
    "27873472715978071989665562", "64436010650742640564621052", "82638338607743933758732050",
    "74469432821634630665632340", "85897764524879575998466853", "61346621800522721655612040",
    "62328056600546520653511022", "72238100701433720535400030", "76877770203879862788270507",
    "40104000301000400121400000", "42437232601424421363313120", "83569422913834850367642082",
    "86248112703463770254600030", "84888694725546753489664141", "56774562525789770977767422",
    "83448325702722762867623050", "00000000000202000220600000", "93669562815676850687654160",
    "62749547825654773389724260", "84659528903653850887745373", "66646550600768460777220100",
    "70108200700120400211002100", "61236205600405520553002100", "43535303500331360036121330",
    "23424210500445360255023003", "40016200400010400030000011",
)  # fmt: skip

_TOKEN = compile_regex(r"[\w-]+")
_NUMERIC_TOKEN = compile_regex(r"[\d-]+[a-zµ]{0,2}")
_TOKEN_PART = compile_regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_HEXADECIMAL = compile_regex(r"(?=.*\d)[0-9a-f]{6,}")
# Tokens that state an outcome, so that a change to or from one is never a change of name.
_OUTCOME = compile_regex(
    r"(?:E|SIG)[A-Z_]{3,}$|(?:ERR|CKR|SSL)_|.*Exception|(?i:(?:none|null|nil|undefined|nan|true|false|empty|unknown)$"
    r"|.*(?:crash|abort|kill|dead|invalid|denied|refused|missing|corrupt|reject|cancel|forbidden|unauthorized|expired))"
)


def copy_variable_tokens(known: Failure, observed: Failure) -> Failure:
    """Return `observed` with the tokens of `known` in place of its random names, and of those learned to vary."""
    replacements = {
        observed_token: known_token
        for known_token, observed_token in align_tokens(known, observed)
        if is_random_pair(known_token, observed_token)
        or (known_token in known.variable_tokens and can_be_generated_name(observed_token))
    }
    if not replacements:
        return observed
    return rewrite_failure_text(observed, lambda text: _TOKEN.sub(lambda m: replacements.get(m[0], m[0]), text))


def align_tokens(known: Failure, observed: Failure) -> Iterator[tuple[str, str]]:
    """Yield the pairs of different tokens that have one position in the messages of `known` and `observed`."""
    for known_tokens, observed_tokens in zip(_split_messages(known), _split_messages(observed), strict=False):
        opcodes = SequenceMatcher(None, known_tokens, observed_tokens, autojunk=False).get_opcodes()
        for operation, known_start, known_end, observed_start, observed_end in opcodes:
            if operation == "replace":
                yield from zip(
                    known_tokens[known_start:known_end], observed_tokens[observed_start:observed_end], strict=False
                )


def is_random_pair(first: str, second: str) -> bool:
    """Return whether the parts in which two tokens differ look like two outputs of one random name generator."""
    first_part, second_part = _strip_common_parts(first, second)
    shorter_length, longer_length = sorted((len(first_part), len(second_part)))
    # A number in base 36 loses its leading or trailing zeros.
    if shorter_length < _MIN_RANDOM_LENGTH or longer_length - shorter_length > shorter_length // 10 * 2:
        return False
    if not can_be_generated_name(first_part) or not can_be_generated_name(second_part):
        return False
    segment_pairs = zip(re.split("[-_]", first_part), re.split("[-_]", second_part), strict=False)
    if any(pair[0] != pair[1] and all(map(_is_word, pair)) for pair in segment_pairs):
        return False
    if _HEXADECIMAL.fullmatch(first_part + second_part) and shorter_length == longer_length:
        return True
    scores = _score_word_likelihood(first_part), _score_word_likelihood(second_part)
    return max(scores) <= _MAX_TOKEN_SCORE and sum(scores) <= _MAX_PAIR_SCORE


def can_be_generated_name(token: str) -> bool:
    """Return whether `token` is neither an error's name nor a value such as `None`."""
    return not _OUTCOME.match(token) and not ERROR_KEYWORD_PATTERN.search(token)


def _split_messages(failure: Failure) -> Iterator[list[str]]:
    return map(_split_tokens, (failure.message, *(error.message for error in failure.details)))


def _split_tokens(message: str) -> list[str]:
    return [token for token in _TOKEN.findall(message) if not _NUMERIC_TOKEN.fullmatch(token)][:_MAX_TOKENS]


def _strip_common_parts(first: str, second: str) -> tuple[str, str]:
    """Remove the leading and trailing parts, delimited by `-` or `_`, that both tokens have."""
    first_parts, second_parts = re.split(r"(?<=[-_])|(?=[-_])", first), re.split(r"(?<=[-_])|(?=[-_])", second)
    for index in (0, -1):
        while first_parts and second_parts and first_parts[index] == second_parts[index]:
            del first_parts[index], second_parts[index]
    return "".join(first_parts), "".join(second_parts)


def _is_word(segment: str) -> bool:
    return len(segment) > 2 and segment.isalpha() and _score_word_likelihood(segment) > 0


def _score_word_likelihood(token: str) -> int:
    """Return the log2 likelihood ratio of `token` being made of words, against being random."""
    parts = _TOKEN_PART.findall(token)
    bigrams = (bigram for part in parts if part.isalpha() for bigram in pairwise(part.lower().encode()))
    bigram_score = sum(int(_BIGRAM_SCORES[first - ord("a")][second - ord("a")]) - 6 for first, second in bigrams)
    fragment_count = sum(len(part) < 3 or part.isdigit() for part in parts)
    return bigram_score + _FRAGMENT_SCORE * max(0, fragment_count - 1)
