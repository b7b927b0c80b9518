"""`make gpu`: the training chapters at full size on a GPU, stored by themselves."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wmlib.core.cache import cache_folder, digest
from wmlib.core.device import describe_hardware, pick_device
from wmlib.core.errors import WmlibError
from wmlib.core.files import read_json, write_text
from wmlib.publish import layout
from wmlib.publish.links import relink
from wmlib.publish.notebooks import find_notebooks
from wmlib.publish.runner import make_figures

CHAPTERS = ("12_", "21_", "32_")
PROFILE = "paper"


def run_on_gpu(out: Path | None = None) -> None:
    """Execute the chapters into `out`. Repeating the call resumes it."""
    if pick_device().type == "cpu":
        raise WmlibError(
            "this needs a GPU, and torch finds none (or WMLIB_DEVICE is cpu): on a "
            f"CPU, run wmlib figures --profile {PROFILE} --only {','.join(CHAPTERS)}"
        )
    folder = (out or layout.figures_folder("gpu")).resolve()
    if folder == layout.NOTEBOOKS:
        raise WmlibError(f"{folder} holds the chapters themselves: give another folder")
    hardware = describe_hardware()
    print(f"Device: {hardware}", flush=True)
    # A run is named by its settings, so the usual cache may hold it, trained on a CPU.
    with _using_cache(cache_folder() / "gpu" / digest(hardware)):
        make_figures(PROFILE, folder, CHAPTERS, jobs=1)  # they share the GPU's memory

    manifest = read_json(folder / "manifest.json")
    for chapter in find_notebooks(CHAPTERS):
        _store(chapter, folder)
        skipped = ", ".join(manifest["notebooks"][chapter.stem]["skipped"])
        lacking = f", without {skipped}, which WMLIB_DATA lacks" if skipped else ""
        print(f"Stored {folder / chapter.name}{lacking}.")


@contextmanager
def _using_cache(folder: Path) -> Iterator[None]:
    """The notebooks' kernels inherit the variable."""
    usual = cache_folder()
    os.environ["WMLIB_CACHE"] = str(folder)
    try:
        yield
    finally:
        os.environ["WMLIB_CACHE"] = str(usual)


def _store(chapter: Path, folder: Path) -> None:
    """Beside its tables. Inside a checkout, its links still lead to the other pages."""
    executed, stored = folder / "executed" / chapter.name, folder / chapter.name
    text = executed.read_text("utf-8")
    if folder.is_relative_to(layout.ROOT):
        text = relink(text, chapter, stored, place=lambda target: target)
    write_text(stored, text)
    executed.unlink()
