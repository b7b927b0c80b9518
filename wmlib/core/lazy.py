"""Packages that import their parts on first use."""

from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def on_first_use(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A `__getattr__` for the package. `homes` gives each module's names. Submodules are found by their own names."""

    def find(name: str) -> Any:
        for module, names in homes.items():
            if name in names.split():
                return getattr(import_module(f".{module}", package), name)
        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
