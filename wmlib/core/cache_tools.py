"""What the cache holds, and emptying it."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from wmlib.core.cache import cache_folder
from wmlib.core.errors import check_choice

# Only these folders and names are touched, since WMLIB_CACHE may name a folder that holds other things.
KINDS = ("datasets", "features", "ink", "pictures", "runs", "scores", "stacks", "tables")
_OURS = re.compile(r"([0-9a-f]{16}|.+-seed\d+-[0-9a-f]{10})(\.safetensors)?(\.lock|\.\w+\.partial)?")


def _ours(kind: str) -> list[Path]:
    return [path for path in (cache_folder() / kind).glob("*") if _OURS.fullmatch(path.name)]


def cache_contents() -> dict[str, tuple[int, int]]:
    """The entries and the bytes of each kind."""
    contents = {}
    for kind in KINDS:
        entries = [path for path in _ours(kind) if path.suffix != ".lock"]
        files = (path for entry in entries for path in (entry, *entry.rglob("*")) if path.is_file())
        contents[kind] = len(entries), sum(path.stat().st_size for path in files)
    return contents


def clear_cache(kinds: Sequence[str] = ()) -> None:
    """Of these kinds, or of all."""
    for kind in kinds:
        check_choice("kind of cache entry", kind, KINDS)
    for path in [path for kind in kinds or KINDS for path in _ours(kind)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
