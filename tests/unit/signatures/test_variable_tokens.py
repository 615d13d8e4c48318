"""Random names, and names that are learned to vary."""

import string
from dataclasses import replace
from itertools import combinations
from random import Random

import pytest

from bot.domain.failure import Failure
from bot.signatures.learning import infer_variable_tokens
from bot.signatures.matching import is_same_failure
from bot.signatures.variable_tokens import is_random_pair

NAMES = ["brave_turing", "calm_noether", "eager_hopper", "witty_curie", "keen_euler"]
TERMS = """postgresql clickhouse rabbitmq memcached zookeeper mongodb mariadb sqlite3 nginx kafka minio grpcurl kubectl
    webhook graphql openssl utf16le sha256sum x86_64 aarch64 ipv4addr getUserId setOrderId http2push oauth2""".split()  # noqa: SIM905


def build_failure(name, template="container {} did not start in time"):
    return Failure("test_start", error_type="TimeoutError", message=template.format(name))


@pytest.mark.parametrize(
    ("alphabet", "length"),
    [
        (string.ascii_lowercase, 8),
        (string.ascii_lowercase + string.digits, 8),
        (string.ascii_uppercase + string.digits, 8),
        (string.ascii_letters, 8),
        (string.ascii_letters + string.digits + "-_", 16),
        (string.hexdigits[:16], 6),
    ],
)
def test_most_random_names_match(alphabet, length):
    generator = Random(1)
    failures = (build_failure("cart_" + "".join(generator.choices(alphabet, k=length))) for _ in range(400))
    assert sum(map(is_same_failure, failures, failures, strict=True)) >= 160


def test_technical_terms_are_not_random_names():
    assert [pair for pair in combinations(TERMS, 2) if is_random_pair(*pair)] == []


def test_learned_token_matches_other_names_only():
    example, *others = map(build_failure, NAMES)
    learned = replace(example, variable_tokens=infer_variable_tokens(example, others))
    assert learned.variable_tokens == ("brave_turing",)
    assert is_same_failure(learned, build_failure("proud_gauss"))
    assert not is_same_failure(example, build_failure("proud_gauss"))
    assert not is_same_failure(learned, build_failure("proud_gauss", "container {} did not stop in time"))
    assert not is_same_failure(learned, replace(build_failure("proud_gauss"), error_type="KeyError"))
    for value in ("None", "undefined", "ECONNRESET", "KeyError", "crashed"):
        assert not is_same_failure(learned, build_failure(value))


@pytest.mark.parametrize(
    "failures",
    [
        [build_failure(name) for name in NAMES[:4]],
        [build_failure(name) for name in (*NAMES, NAMES[1])],
        [build_failure(name, "{}") for name in NAMES],
        [replace(build_failure(name), statement=f"start({name})") for name in NAMES],
    ],
    ids=["too few", "repeated value", "no constant text", "other statements"],
)
def test_nothing_is_learned_without_evidence_of_a_generated_name(failures):
    assert infer_variable_tokens(failures[0], failures[1:]) == ()
