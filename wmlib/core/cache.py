"""The one disposable cache. An entry's name is a digest of everything that it was made from."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from wmlib.core.files import atomic


def cache_folder() -> Path:
    return Path(os.environ.get("WMLIB_CACHE") or user_cache_path("wmlib")).expanduser()


def digest(*parts: Any) -> str:
    """A short, stable name for arrays, bytes and anything that JSON can hold."""
    summary = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            part = f"{part.dtype}{part.shape}".encode() + part.tobytes()
        content = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        summary.update(hashlib.sha256(content).digest())
    return summary.hexdigest()[:16]


def lock(path: Path) -> FileLock:
    """Hold this while making `path`, so that a second process waits and then finds it made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(path.name + ".lock"))


def cached_array(kind: str, key: str, name: str, compute: Callable[[], dict[str, np.ndarray]]) -> np.ndarray:
    """One array of an entry that holds several. A missing or damaged entry is computed again."""
    path = cache_folder() / kind / f"{key}.safetensors"
    with lock(path):
        try:
            with safe_open(path, framework="numpy") as entry:
                return entry.get_tensor(name)
        except (FileNotFoundError, SafetensorError):
            pass
        arrays = {label: np.ascontiguousarray(array) for label, array in compute().items()}
        with atomic(path) as scratch:
            scratch.write_bytes(save(arrays))
        return arrays[name]
