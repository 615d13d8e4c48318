from pathlib import Path

import pytest

from bot.domain.failure import Failure
from bot.domain.stress import StressError
from bot.stress.selection import FileSelector, find_files_of_test

FILES = {
    "tests/test_cart.py": "def test_total(): ...",
    "tests/conftest.py": "",
    "tests/fixtures/test_sample.py": "def test_sample(): ...",
    "tests/test_helpers.py": "def build_test_cart(): ...",
    "-p/test_option.py": "class OptionTest(Base): ...",
    "speed/speed_test.go": "func BenchmarkTotal(b *B) {}",
    "cart/cart_test.go": "func TestMain(m *M) {}\nfunc TestTotal(t *T) {}\nfunc TestEmpty(t *T) {}",
    "cart/suite_test.go": "func (s *Suite) TestRefund() {}",
    "root_test.go": "func TestRoot(t *T) {}",
    "tools/go.mod": "",
    "tools/tool_test.go": "func TestTool(t *T) {}",
    "app/[id]/page.test.ts": "test('renders the title', () => {})",
    "e2e/login.spec.ts": "",
    "package.json": '{"scripts": {"test": "jest --ci"}}',
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path, text in FILES.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("uv run pytest", ["./-p/test_option.py", "./tests/test_cart.py"]),
        ("go test -race", ["./cart", ".", "-run=^(TestEmpty|TestRoot|TestTotal)$"]),
        ("npx vitest run", ["./app/[id]/page.test.ts", "./e2e/login.spec.ts"]),
        ("npx jest", [r"./app/\[id\]/page.test.ts", "./e2e/login.spec.ts"]),
        ("npm test --", [r"./app/\[id\]/page.test.ts", "./e2e/login.spec.ts"]),
        ("npx playwright test", [r"./app/\[id\]/page.test.ts", "./e2e/login.spec.ts"]),
    ],
)
def test_arguments_by_runner(command, expected):
    selector = FileSelector([*command.split(), "{tests}"])
    selection = {path: [] for path in selector.filter_test_files([*FILES, "tests/test_deleted.py"])}
    assert selector.build_command(selection) == [*command.split(), *expected]


def test_globs_override_the_convention():
    assert FileSelector(["jest", "{tests}"], [], ["e2e/**"]).filter_test_files(FILES) == ["app/[id]/page.test.ts"]
    assert FileSelector(["./check", "{tests}"], ["*.json"]).filter_test_files(FILES) == ["package.json"]


@pytest.mark.parametrize("command", [["pytest"], ["{tests}"], ["sh", "-c", "pytest {tests}", "{tests}"]])
def test_placeholder_must_be_a_whole_argument(command):
    with pytest.raises(StressError, match="whole argument"):
        FileSelector(command)


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("tests/test_cart.py::Cart::test_total[a b]", "./tests/test_cart.py::Cart::test_total"),
        ("tests/test_cart.py::test_total --version; id", "./tests/test_cart.py"),
        ("test_total", "./tests/test_cart.py"),
    ],
)
def test_only_identifiers_of_a_name_reach_pytest(test, expected):
    assert FileSelector(["pytest", "{tests}"]).build_command({"tests/test_cart.py": [test]}) == ["pytest", expected]


def test_go_runs_only_the_function_of_an_issue():
    command = FileSelector(["go", "test", "{tests}"]).build_command({"cart/cart_test.go": ["shop/cart.TestTotal/a|b"]})
    assert command == ["go", "test", "./cart", "-run=^(TestTotal)$"]


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("tests/test_cart.py::test_total", ["tests/test_cart.py"]),
        ("test_total", ["tests/test_cart.py"]),
        ("TestTotal/empty", ["cart/cart_test.go"]),
        ("page › renders the title", ["app/[id]/page.test.ts"]),
        ("../../test_outside.py::test_other", []),
    ],
)
def test_files_of_a_named_test(test, expected):
    assert find_files_of_test(Failure(test=test), list(FILES)) == expected
