"""Locations in the repository that tests read."""

from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[2]
FIXTURES = PROJECT_ROOT / "tests/fixtures"
OUTPUT_FIXTURES = FIXTURES / "output"
