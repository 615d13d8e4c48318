"""A small project with a real flaky test, which the demo runs to get its logs."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

MAX_RUN_COUNT = 100
CART_SOURCE = """\
def total(prices, discount=0):
    return sum(prices) * (100 - discount) // 100


def receipt(items):
    return ", ".join(set(items))
"""
TEST_SOURCE = """\
import unittest

from shop import cart


class CartTest(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(cart.total([60, 40], discount=10), 90)

    def test_receipt(self):
        self.assertEqual(cart.receipt(["tea", "milk"]), "tea, milk")
"""
# A set's order depends on the hash seed, which Python randomizes for each process.
PROJECT_FILES = {
    "shop/__init__.py": "",
    "shop/cart.py": CART_SOURCE,
    "tests/__init__.py": "",
    "tests/test_cart.py": TEST_SOURCE,
    ".github/CODEOWNERS": "* @owner\n",
}
RECEIPT_REGRESSION_FILES = {"shop/cart.py": CART_SOURCE.replace("set(items)", "item.name for item in items")}


def generate_test_log(changes: Mapping[str, str], *, should_pass: bool) -> bytes:
    """Apply `changes`, run the suite until its result equals `should_pass`, and return that run's log."""
    with tempfile.TemporaryDirectory() as directory:
        for path, text in {**PROJECT_FILES, **changes}.items():
            Path(directory, path).parent.mkdir(exist_ok=True)
            Path(directory, path).write_text(text)
        for _ in range(MAX_RUN_COUNT):
            process = subprocess.run([sys.executable, "-E", "-m", "unittest"], cwd=directory, capture_output=True)
            if (process.returncode == 0) == should_pass:
                exit_line = b"" if should_pass else b"##[error]Process completed with exit code 1.\n"
                output = process.stderr.replace(str(Path(directory).resolve()).encode(), b"/home/runner/work/shop/shop")
                return output + exit_line
    raise RuntimeError(f"none of {MAX_RUN_COUNT} runs of the sample suite matched should_pass={should_pass}")
