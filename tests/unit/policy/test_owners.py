import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.failure import Failure, Frame
from bot.parsing.codeowners import list_code_owners
from bot.parsing.source_files import find_test_file


@pytest.mark.parametrize(
    ("pattern", "covered", "not_covered"),
    [
        ("*", ["a", "a/b/.c"], []),
        ("/*", ["a"], ["a/b"]),
        ("*.js", ["a.js", "x/y/a.js"], ["a.json", "a.JS", "axjs"]),
        ("docs/*", ["docs/a.md"], ["docs/x/a.md", "x/docs/a.md"]),
        ("apps/", ["apps/a", "x/apps/y/a"], ["apps", "myapps/a"]),
        ("/apps/", ["apps/y/a"], ["x/apps/a"]),
        ("**/logs", ["logs/a", "x/y/logs/z/a", "x/logs"], ["x/logs2/a"]),
        ("/apps/github", ["apps/github", "apps/github/x/a"], ["apps/github2"]),
        ("a/**/b.py", ["a/b.py", "a/x/y/b.py"], ["x/a/b.py", "a/xb.py"]),
        ("a/**", ["a/b", "a/b/c"], ["a", "x/a/b"]),
        ("t?st.c++", ["test.c++", "tést.c++"], ["t/st.c++", "test.cc"]),
        (r"my\ docs/", ["my docs/a"], ["my/a"]),
        (r"/app/\[id\]/", ["app/[id]/a"], ["app/i/a"]),
        ("[ab].py", [], ["a.py"]),
        ("!a.py", [], ["a.py", "b.py", "!a.py"]),
        (r"\#a", [], ["#a"]),
        ("/", [], ["a"]),
    ],
)
def test_patterns_follow_githubs_syntax(pattern, covered, not_covered):
    assert [path for path in covered + not_covered if list_code_owners(f"{pattern} @a", path)] == covered


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n\n"])
def test_last_valid_line_wins(line_end):
    lines = [
        "\ufeff* @all",
        "# * @no",
        "  /a/\t@org/a-team  me@example.com @b_c # @no",
        "/a/free",
        "/a/ no-at-sign @no",
    ]
    codeowners = line_end.join(lines)
    assert list_code_owners(codeowners, "z") == ("@all",)
    assert list_code_owners(codeowners, "a/z") == ("@org/a-team", "me@example.com", "@b_c")
    assert list_code_owners(codeowners, "a/free/z") == ()


def test_pathological_files_do_not_hang():
    assert list_code_owners(f"{'a*' * 300}b?a @a\n{'**/a/' * 100}c?a @a", "a/" * 200 + "a" * 500) == ()
    assert list_code_owners("* @a\n" + "#" * 4_000_000, "a") == ()


@settings(derandomize=True, deadline=None)
@given(st.text("ab/*?\\[]!#.( é"), st.text("ab/.é", min_size=1))
def test_any_line_either_matches_or_leaves_the_earlier_owner(pattern, path):
    assert list_code_owners(f"/** @first\n{pattern} @second", f"x{path}") in [("@first",), ("@second",)]


PATHS = [
    "tests/test_pool.py",
    "shop/tests/test_pool.py",
    "backend/tests/test_cart.py",
    "a/tests/test_twin.py",
    "b/tests/test_twin.py",
    "src/lib/tests/test_io.py",
    "tests/common.py",
    "web/src/cart.test.ts",
    "core/src/test/java/com/acme/PoolTest.java",
    "core/src/test/java/org/other/PoolTest.java",
    "app/src/test/kotlin/CartSpec.kt",
    "test/Acme.Shop.Tests/OrderTests.cs",
    "test/Acme.Bank.Tests/OrderTests.cs",
    "pool_test.go",
    "net/pool_test.go",
    "net/dial_test.go",
    "internal/net/pool_test.go",
    "crates/x/src/queue/mod.rs",
    "crates/x/src/cache.rs",
    "crates/x/src/cache/tests.rs",
]


@pytest.mark.parametrize(
    ("test", "file", "expected"),
    [
        ("t", "tests/test_pool.py", "tests/test_pool.py"),
        ("t", "/home/runner/work/shop/shop/tests/test_pool.py", "tests/test_pool.py"),
        ("t", "/var/jenkins/workspace/PR-7/shop/tests/test_pool.py", "shop/tests/test_pool.py"),
        ("t", r"D:\a\shop\shop\backend\tests\test_cart.py", "backend/tests/test_cart.py"),
        ("t", r".\tests\test_cart.py", "backend/tests/test_cart.py"),
        ("t", "../../tests/test_cart.py", "backend/tests/test_cart.py"),
        ("t", "/opt/venv/site-packages/lib/tests/test_io.py", "src/lib/tests/test_io.py"),
        ("t", "tests/test_twin.py", None),
        ("t", "c/tests/test_pool.py", None),
        ("t", "pool.py", None),
        ("tests/test_cart.py::TestCart::test_add[a/b.py]", None, "backend/tests/test_cart.py"),
        ("src/cart.test.ts > cart > adds", None, "web/src/cart.test.ts"),
        ("lib.tests.test_io.IoTest.test_read", None, "src/lib/tests/test_io.py"),
        ("test_read (lib.tests.test_io.IoTest)", None, "src/lib/tests/test_io.py"),
        ("test_io.test_read(1.5)", None, "src/lib/tests/test_io.py"),
        ("shop.tests.test_pool.PoolTest.test_x", None, "shop/tests/test_pool.py"),
        ("tests.test_twin.Twin.test_x", None, None),
        ("com.acme.PoolTest$Inner.drains[2]", None, "core/src/test/java/com/acme/PoolTest.java"),
        ("com.acme.PoolTest#drains", "PoolTest.java", "core/src/test/java/com/acme/PoolTest.java"),
        ("drains(org.other.PoolTest)", None, "core/src/test/java/org/other/PoolTest.java"),
        ("net.third.PoolTest.drains", None, None),
        ("PoolTest.drains", None, None),
        ("com.acme.CartSpec > adds an item()", None, "app/src/test/kotlin/CartSpec.kt"),
        ("Acme.Bank.Tests.OrderTests.Pays(amount: 1.5)", None, "test/Acme.Bank.Tests/OrderTests.cs"),
        ("github.com/acme/shop/net.TestDrain/slow", "pool_test.go", "net/pool_test.go"),
        ("github.com/acme/net/v2.TestDrain", "pool_test.go", "pool_test.go"),
        ("go.acme.io/shop/internal/net.TestDrain", "pool_test.go", "internal/net/pool_test.go"),
        ("github.com/acme/shop/internal/net.TestDrain", None, "internal/net/pool_test.go"),
        ("github.com/acme/shop/net.TestDrain", None, None),
        ("TestDrain", "pool_test.go", None),
        ("TestDial", "dial_test.go", "net/dial_test.go"),
        ("queue::tests::drains", None, "crates/x/src/queue/mod.rs"),
        ("cache::tests::evicts", None, "crates/x/src/cache/tests.rs"),
        (None, None, None),
    ],
)
def test_tests_file_is_found_or_not_guessed(test, file, expected):
    assert find_test_file(Failure(test=test, file=file), PATHS) == expected


def test_frame_resolves_an_ambiguous_file():
    frames = (Frame("/ci/tests/common.py"), Frame("/ci/b/tests/test_twin.py"))
    assert find_test_file(Failure(test="t", file="tests/test_twin.py", frames=frames), PATHS) == "b/tests/test_twin.py"


def test_only_the_tests_own_frame_names_its_file():
    frames = (Frame("tests/common.py", "with_seed"), Frame("tests/test_cart.py", "test_add"))
    assert find_test_file(Failure(test="test_add", frames=frames), PATHS) == "backend/tests/test_cart.py"
    assert find_test_file(Failure(test="test_add", frames=frames[:1]), PATHS) is None


@settings(derandomize=True, deadline=None)
@given(st.text("aT./:$\\( ") | st.text(), st.none() | st.sampled_from(PATHS) | st.text())
def test_result_is_a_repository_path_regardless_of_order(test, file):
    failure = Failure(test=test, file=file)
    assert find_test_file(failure, PATHS) in [*PATHS, None]
    assert find_test_file(failure, PATHS) == find_test_file(failure, PATHS[::-1])
