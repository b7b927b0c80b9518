"""Finding the real datasets, which the user keeps in the folder named by `WMLIB_DATA`."""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

from wmlib.core.cache import cache_folder, digest, lock
from wmlib.core.errors import WmlibError, first_line


class MissingDatasetError(WmlibError):
    """A real dataset is not on this machine."""


def find_dataset(name: str) -> Path:
    """The folder `name` under `WMLIB_DATA`, or else its tar archive there, unpacked into the cache."""
    if setting := os.environ.get("WMLIB_DATA"):
        root = Path(setting).expanduser()
        if (root / name).is_dir():
            return root / name
        for archive in sorted([*root.glob(f"{name}.tar*"), *root.glob(f"{name}.tgz")]):
            unpacked = _unpacked(archive)
            return unpacked / name if (unpacked / name).is_dir() else unpacked
    raise MissingDatasetError(
        f"the dataset {name} was not found: set WMLIB_DATA to a folder that holds {name}/ or {name}.tar.xz"
    )


def _unpacked(archive: Path) -> Path:
    target = cache_folder() / "datasets" / digest(archive.read_bytes())
    with lock(target):
        if not target.exists():
            scratch = Path(tempfile.mkdtemp(dir=target.parent))
            try:
                with tarfile.open(archive) as opened:
                    opened.extractall(scratch, filter="data")
                scratch.rename(target)
            except (tarfile.TarError, EOFError) as error:
                raise WmlibError(f"cannot unpack {archive} ({first_line(error)}): download it again") from error
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return target
