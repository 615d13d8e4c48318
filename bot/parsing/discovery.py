"""Discovering a package's modules, so that a new parser needs no registration."""

import pkgutil
from importlib import import_module
from types import ModuleType


def import_submodules(package: str) -> list[ModuleType]:
    """Import and return the modules of `package`, sorted by name."""
    return [
        import_module(f"{package}.{module.name}") for module in pkgutil.iter_modules(import_module(package).__path__)
    ]
