import re
import subprocess
import sys

import pytest

from bot.parsing.lazy_regex import compile_regex


def test_flags_and_bytes_are_supported():
    assert compile_regex("a+", re.IGNORECASE).findall("aA b A") == ["aA", "A"]
    assert compile_regex(rb"\d").sub(b"", b"a1") == b"a"


def test_pattern_is_compiled_on_first_use():
    regex = compile_regex("(")
    assert regex.pattern == "("
    with pytest.raises(re.PatternError):
        regex.match("")


def test_every_module_level_pattern_compiles():
    """Runs in a new process, because `gc.get_objects` omits the objects that another test has frozen."""
    script = """
import gc, importlib, pkgutil
from bot.parsing.lazy_regex import LazyRegex
for package in ("bot.parsing", "bot.signatures", "bot.diagnosis"):
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        importlib.import_module(module.name)
print(len([value.groups for value in gc.get_objects() if type(value) is LazyRegex]))
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) > 100
