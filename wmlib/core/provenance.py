"""What a result was made with."""

import platform
from importlib.metadata import version
from typing import Any

import wmlib

# Raise a study's number whenever the same configuration would give other results. It is part of
# every cached run's key, and marks the committed tables of earlier numbers as stale.
REVISIONS = {"nback": 1, "fewshot": 1, "ink": 1}
_PACKAGES = ("torch", "timm", "numpy", "pandas", "scipy", "matplotlib")


def environment() -> dict[str, Any]:
    from wmlib.core.device import describe_hardware

    versions = {"wmlib": wmlib.__version__, "python": platform.python_version()}
    return {"versions": versions | {name: version(name) for name in _PACKAGES}, "hardware": describe_hardware()}
