"""What the cache holds, and emptying it."""

import shutil
from collections.abc import Sequence

from wmlib.core.cache import cache_folder
from wmlib.core.errors import check_choice

# Only these folders are touched, since WMLIB_CACHE may name a folder that holds other things.
KINDS = ("datasets", "features", "ink", "pictures", "runs", "scores", "stacks", "tables")


def cache_contents() -> dict[str, tuple[int, int]]:
    """The entries and the bytes of each kind."""
    contents = {}
    for kind in KINDS:
        entries = [path for path in (cache_folder() / kind).glob("*") if path.suffix != ".lock"]
        size = sum(path.stat().st_size for path in (cache_folder() / kind).rglob("*") if path.is_file())
        contents[kind] = len(entries), size
    return contents


def clear_cache(kinds: Sequence[str] = ()) -> None:
    """Of these kinds, or of all. An entry is known by the lock file that was made beside it."""
    for kind in kinds:
        check_choice("kind of cache entry", kind, KINDS)
    for lock in [lock for kind in kinds or KINDS for lock in (cache_folder() / kind).glob("*.lock")]:
        if (entry := lock.with_suffix("")).is_dir():
            shutil.rmtree(entry)
        entry.unlink(missing_ok=True)
        lock.unlink()
