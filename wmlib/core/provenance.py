"""What a result was made with."""

import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import wmlib
from wmlib.core.cache import digest

# Raise a study's number whenever the same configuration would give other results. It is part of
# every cached run's key, and marks the committed tables of earlier numbers as stale.
REVISIONS = {"nback": 1, "fewshot": 1, "ink": 1}
_PACKAGES = ("torch", "timm", "numpy", "pandas", "scipy", "matplotlib")


def package_and_datasets() -> str:
    """A digest that changes with any edit to wmlib or its shipped weights, and when a dataset comes or goes."""
    files = sorted(path for path in Path(wmlib.__file__).parent.rglob("*") if path.suffix in (".py", ".safetensors"))
    data = os.environ.get("WMLIB_DATA")
    datasets = sorted(map(str, Path(data).expanduser().glob("*"))) if data else []
    return digest(datasets, *(path.read_bytes() for path in files))


def environment() -> dict[str, Any]:
    from wmlib.core.device import describe_hardware

    versions = {"wmlib": wmlib.__version__, "python": platform.python_version()}
    return {"versions": versions | {name: version(name) for name in _PACKAGES}, "hardware": describe_hardware()}
