"""Writes that either finish or leave the old file as it was."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from wmlib.core.errors import WmlibError, first_line

_FORMULA_START = r"^(?=[=+\-@\t\r])"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise WmlibError(f"{path} is damaged ({first_line(error)}): restore it or make it again") from error


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    as_text = table.replace(_FORMULA_START, "'", regex=True)
    return as_text.to_csv(index=False, float_format="%.7g", lineterminator="\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, csv_text(table))
