"""Executing one notebook, and storing it without what changes from run to run."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from wmlib.core.errors import WmlibError
from wmlib.core.files import atomic, write_text
from wmlib.publish import layout, links
from wmlib.publish.console import Console

_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
_LIVE_WIDGET = "application/vnd.jupyter.widget-view+json"  # it needs its kernel


def find_notebooks(only: Sequence[str] = ()) -> list[Path]:
    """Those whose names start with one of `only`, or all, in the order to run them."""
    paths = sorted(layout.NOTEBOOKS.glob("[0-9][0-9]*_*.ipynb"))
    paths.sort(key=lambda path: path.name.startswith("00"))  # it shows others' tables
    for prefix in only:
        if not any(path.name.startswith(prefix) for path in paths):
            numbers = ", ".join(path.name.split("_")[0] for path in paths)
            raise WmlibError(
                f"no notebook starts with {prefix!r}: choose from {numbers}"
            )
    return [path for path in paths if not only or path.name.startswith(tuple(only))]


def copy_notebooks(folder: Path) -> None:
    """The pages that they link to go into `manual/`. No edited copy is overwritten."""

    def place(path: Path) -> Path:
        if path.parent == layout.NOTEBOOKS:
            return folder / path.name
        return folder / "manual" / os.path.relpath(path, layout.ROOT)

    def content_of(path: Path) -> bytes:
        if path.suffix not in links.PAGES:
            return path.read_bytes()
        return links.relink(path.read_text("utf-8"), path, place(path), place).encode()

    notebooks = find_notebooks()
    files = sorted(links.reachable(notebooks, layout.ROOT))
    copies = {place(path): content_of(path) for path in files}
    for target, content in copies.items():
        if target.exists() and target.read_bytes() != content:
            raise WmlibError(
                f"{target} exists and differs from wmlib's copy: "
                "move it, or give another folder"
            )
    for target, content in copies.items():
        with atomic(target) as scratch:
            scratch.write_bytes(content)
    print(f"Copied {len(notebooks)} notebooks to {folder}, with the manual.")


def execute(
    source: Path,
    target: Path,
    profile: str,
    folder: Path,
    console: Console | None = None,
) -> None:
    """Run `source`, with its results going to `folder`, and store it as `target`.

    `target` is replaced only if every cell ran.
    """
    parameters = {"profile": profile, "out": str(folder)}
    unknown = parameters.keys() - papermill.inspect_notebook(_literal(source)).keys()
    if unknown:  # papermill would only warn
        raise WmlibError(
            f"{source.name} has no parameter {min(unknown)!r}: "
            "add it to the cell tagged parameters"
        )
    unfinished = folder / "executed" / f"{source.stem}.unfinished.ipynb"
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        notebook = papermill.execute_notebook(
            _literal(source),
            _literal(unfinished),
            parameters,
            kernel_name="python3",
            progress_bar=False,
            stderr_file=console or Console(),
            request_save_on_cell_execute=False,
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
        )
    except papermill.PapermillExecutionError as error:
        cause = " ".join(error.evalue.split())
        if not error.ename.endswith(("WmlibError", "DatasetError")):
            cause = f"{error.ename}: {cause} (see {unfinished})"
        raise WmlibError(f"{source.name} failed: {cause}") from error
    except DeadKernelError as error:
        raise WmlibError(
            f"{source.name} was stopped, or ran out of memory: run it again to resume"
        ) from error
    if any(cell.metadata.papermill.status != "completed" for cell in notebook.cells):
        raise WmlibError(
            f"{source.name} was stopped before its end: run it again to resume"
        )
    tidy(notebook)
    write_text(target, nbformat.writes(notebook) + "\n")
    unfinished.unlink()


def tidy(notebook: NotebookNode) -> None:
    """Drop the injected parameters, progress bars, times and paths.

    An unchanged result is then an unchanged file.
    """
    notebook.metadata = nbformat.from_dict(_METADATA)
    notebook.cells = [
        cell for cell in notebook.cells if "injected-parameters" not in _tags(cell)
    ]
    for cell in notebook.cells:
        cell.metadata = nbformat.from_dict(_cell_metadata(cell))
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code_cells, start=1):
        cell.execution_count = count
        cell.outputs = _tidy_outputs(cell.outputs, count)


def _cell_metadata(cell: NotebookNode) -> dict[str, Any]:
    """Its tags. A cell that begins with Colab's `# @title` is folded."""
    metadata: dict[str, Any] = {"tags": _tags(cell)} if _tags(cell) else {}
    if cell.cell_type == "code" and cell.source.startswith("# @title"):
        metadata |= {"cellView": "form", "jupyter": {"source_hidden": True}}
    return metadata


def _tidy_outputs(outputs: list[NotebookNode], count: int) -> list[NotebookNode]:
    kept: list[NotebookNode] = []
    for output in outputs:
        if _is_progress_widget(output):
            continue
        if "execution_count" in output:
            output.execution_count = count
        output.get("data", {}).pop(_LIVE_WIDGET, None)
        stream = output.get("name")
        if stream == "stdout" and kept and kept[-1].get("name") == "stdout":
            kept[-1].text += output.text  # where the kernel splits it depends on timing
        elif stream != "stderr":
            kept.append(output)
    return kept


def _is_progress_widget(output: NotebookNode) -> bool:
    """A download's bar is a widget, whose text is tqdm's line with the clock at 0."""
    shown = output.get("data", {})
    return _LIVE_WIDGET in shown and " [00:00" in shown.get("text/plain", "")


def _tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def _literal(path: Path) -> str:
    """Papermill takes a path for a template, in which braces must be doubled."""
    return str(path).replace("{", "{{").replace("}", "}}")
