import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.parsing.seeds import find_seed, get_seed_value
from bot.parsing.tolerance import parse_tolerance_violation


def build_numpy_message(rtol, atol, absolute, relative, qualifier=""):
    return (
        f"\nNot equal to tolerance rtol={rtol}, atol={atol}\n\nMismatched elements: 3 / 600 (0.5%)\n"
        f"Max absolute difference{qualifier}: {absolute}\n"
        f"Max relative difference{qualifier}: {relative}\n x: array([1., 2.])"
    )


def build_torch_message(absolute, relative):
    return (
        "Tensor-likes are not close!\n\nMismatched elements: 2 / 8 (25.0%)\n"
        f"Greatest absolute difference: {absolute} at index (1, 0) (up to 1e-05 allowed)\n"
        f"Greatest relative difference: {relative} at index (1,) (up to 1.3e-06 allowed)"
    )


GTEST = (
    "The difference between area(r) and 3.0 is 0.25, which exceeds kEps, where\n"
    "area(r) evaluates to 3.25,\n3.0 evaluates to 3, and\nkEps evaluates to 0.1."
)
APPROX_TABLE = (
    "assert [1.0, 2.0] == approx([1.1 ± 0.05, 2.2 ± 0.05])\n  comparison failed. Mismatched elements: 2 / 2:\n"
    "  Index | Obtained | Expected\n  0     | 1.0      | 1.1 ± 0.05\n  1     | 2.0      | 2.2 ± 0.05"
)


@pytest.mark.parametrize(
    ("message", "ratio", "is_large"),
    [
        (build_numpy_message(0.001, 0, 0.04, 0.0012), 1.2, False),
        (build_numpy_message(0.001, 0.01, 0.03, 7.5, " among violations"), 3, False),
        (build_numpy_message(0.001, 0.0001, 0.5, 2e-05), 5000, True),
        (build_numpy_message(0.001, 0.0001, 0.5, "inf", " among violations"), 5000, True),
        (build_numpy_message(1e-07, 0, 0.5, "inf"), None, True),
        (build_numpy_message(1e-07, 0, 1e-17, "inf"), None, False),
        (build_numpy_message(1e-07, 0, 0.001, 3e-06), 30, False),
        ("\nArrays are not almost equal to 2 decimals\n ACTUAL: 2.33\n DESIRED: 2.36", 2, False),
        (build_torch_message(2e-05, 0.001), 2, False),
        ("Absolute difference: 0.5 (up to 1e-05 allowed)\nRelative difference: 0.2 (up to 0.001 allowed)", 200, True),
        (
            "Error 2.5 exceeds tolerance rtol=0.01, atol=0.01.  Location of maximum error:(7,), a=1.05, b=1.0",
            2.5,
            False,
        ),
        ("assert 0.33 == 0.3 ± 1.0e-02", 3, False),
        ("assert np.float64(0.33) == 0.3 ± 0.01", 3, False),
        ("assert 0.3 ± 1.0e-02 == 0.33", 3, False),
        (APPROX_TABLE, 4, False),
        ("1.0 != 1.01 within 2 places (0.01 difference)", 2, False),
        ("1.0 != 1.3 within 0.1 delta (0.3 difference)", 3, False),
        (GTEST, 2.5, False),
        ("Max difference between 1 and 1.5 allowed is 0.25, but difference was -0.5", 2, False),
        ("Expecting actual:\n  8.2\nto be close to:\n  8.0\nby less than 0.1 but difference was 0.2.", 2, False),
        ("Expected: a numeric value within <0.1> of <1.0>\n     but: <1.3> differed by <0.2> more", 3, False),
        ("Expected difference: < 0.005\nReceived difference:   0.01", 2, False),
        ("Expected: 1.0d +/- 0.1d\n  But was:  1.2d", 2, False),
        ("expected:<1.0> but was:<1.0004>", None, False),
        ("expected: <1.0> but was: <2.5E3>", None, True),
    ],
)
def test_violation_ratio_and_size_are_parsed(message, ratio, is_large):
    violation = parse_tolerance_violation(message)
    assert (violation.ratio, violation.is_large) == (ratio and pytest.approx(ratio), is_large)


@pytest.mark.parametrize(
    "message",
    [
        "\nNot equal to tolerance rtol=1e-07, atol=0\n\nx and y nan location mismatch:\n x: array([nan])",
        build_torch_message("nan", "nan"),
        "assert nan == 0.3 ± 3.0e-07",
        "expected:<1.0> but was:<NaN>",
    ],
)
def test_nan_is_large_violation(message):
    violation = parse_tolerance_violation(message)
    assert (violation.is_non_finite, violation.is_large, violation.ratio) == (True, True, None)


@pytest.mark.parametrize(
    "message",
    [
        "assert 3 == 4",
        "expected:<3> but was:<4>",
        "Not equal to tolerance rtol=1, atol=0\n(shapes (2,), (3,) mismatch)",
    ],
)
def test_other_assertions_are_not_violations(message):
    assert parse_tolerance_violation(message) is None


@settings(derandomize=True, deadline=None)
@given(st.floats(), st.floats(), st.floats(), st.floats())
def test_ratio_is_finite_and_at_least_one(rtol, atol, absolute, relative):
    violation = parse_tolerance_violation(build_numpy_message(rtol, atol, absolute, relative))
    assert violation is None or violation.ratio is None or 1 <= violation.ratio < math.inf


@pytest.mark.parametrize(
    ("text", "seed"),
    [
        ("Setting seeds, use SHOP_TEST_SEED=4711 to reproduce.", "SHOP_TEST_SEED=4711"),
        ("Using --randomly-seed=12", "--randomly-seed=12"),
        ("add @seed(33) to this test or run pytest with --hypothesis-seed=33 to", "--hypothesis-seed=33"),
        ("py311 run-test-pre: PYTHONHASHSEED='99'", "PYTHONHASHSEED=99"),
        ("./gradlew test -Dtests.seed=DEADBEEF:1A2B -Dtests.locale=de", "-Dtests.seed=DEADBEEF:1A2B"),
        ("-test.shuffle 1700000000", "-test.shuffle=1700000000"),
        ("Randomized with seed 5150", "5150"),
        ("Run options: --seed 8", "8"),
        ("Random Seed:   1618", "1618"),
        ("Note: Randomizing tests' orders with a seed of 77 .", "77"),
        ('Running tests with seed "41"', "41"),
        ('{ seed: -1527, path: "0:1" }', "-1527"),
        ("Used shuffle seed: 6 (generated)", "6"),
        ("np.random.seed(0)", None),
        ("seeded 40 rows; seed 1.5", None),
    ],
)
def test_seed_is_found(text, seed):
    assert find_seed(text) == seed
    assert seed is None or "=" not in get_seed_value(seed)
