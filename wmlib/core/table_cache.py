"""Slow tables of analysis, kept in the cache for as long as nothing that led to them has changed."""

import json
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from wmlib.core.cache import cached_array

Tables: TypeAlias = pd.DataFrame | dict[str, pd.DataFrame]


def cached_tables(key: str, compute: Callable[[], Tables]) -> Any:
    """A table, or several by name. The first call returns the stored copy too, so that every call gives the same."""

    def stored() -> dict[str, np.ndarray]:
        tables = compute()
        content = _columns(tables) if isinstance(tables, pd.DataFrame) else {n: _columns(t) for n, t in tables.items()}
        return {"json": np.frombuffer(json.dumps(content).encode(), np.uint8)}

    content = json.loads(cached_array("tables", key, "json", stored).tobytes())
    return _table(content) if isinstance(content, list) else {name: _table(own) for name, own in content.items()}


def _columns(table: pd.DataFrame) -> list[Any]:
    """Python's JSON keeps every digit of a float, and pandas's does not."""
    return [(name, str(column.dtype), column.tolist()) for name, column in table.items()]


def _table(columns: list[Any]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(values, dtype=dtype) for name, dtype, values in columns})
