import importlib
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from wmlib import WmlibError
from wmlib.publish.notebooks import execute, find_notebooks

PARAMETERS = "profile = None\nout = None"


def write_notebook(path, *sources):
    cells = [new_code_cell(source) for source in sources]
    cells[0].metadata.tags = ["parameters"]
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


@pytest.mark.parametrize("path", find_notebooks(), ids=lambda path: path.stem)
def test_a_stored_notebook_gives_nbval_something_to_check(path):
    code = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    checked = [cell for cell in code if "nbval-check-output" in cell.metadata.get("tags", [])]
    assert checked and all(cell.outputs for cell in checked)
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert path.stat().st_size < 2_000_000


def test_an_unchanged_result_is_an_unchanged_file(tmp_path):
    path = write_notebook(
        tmp_path / "a.ipynb", PARAMETERS, "import sys; print(profile); print('bar', file=sys.stderr)", "1"
    )
    execute(path, path, "smoke", tmp_path)
    first = path.read_text()
    execute(path, path, "smoke", tmp_path)
    assert path.read_text() == first and str(tmp_path) not in first
    assert [[output.get("text") for output in cell.outputs] for cell in nbformat.read(path, 4).cells] == [
        [],
        ["smoke\n"],
        [None],
    ]


def test_a_downloads_bar_is_not_stored_and_other_widgets_are(tmp_path):
    bars = "from tqdm.notebook import tqdm\nfor total in 5, None: tqdm(total=total, disable=False).close()"
    path = write_notebook(tmp_path / "a.ipynb", PARAMETERS, bars, "import ipywidgets; ipywidgets.Label('kept')")
    execute(path, path, "smoke", tmp_path)
    _, with_bars, with_label = nbformat.read(path, 4).cells
    assert with_bars.outputs == [] and "kept" in with_label.outputs[0].data["text/plain"]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([PARAMETERS, "1 / 0"], "a.ipynb failed: ZeroDivisionError"),
        ([PARAMETERS, "raise SystemExit", "1"], "stopped before its end"),
        ([PARAMETERS, "import os; os._exit(1)"], "was stopped"),
        (["profile = None"], "has no parameter 'out'"),
    ],
)
def test_a_notebook_that_does_not_finish_is_left_as_it_was(tmp_path, sources, message):
    path = write_notebook(tmp_path / "a.ipynb", *sources)
    before = path.read_text()
    with pytest.raises(WmlibError, match=message):
        execute(path, path, "smoke", tmp_path)
    assert path.read_text() == before


@pytest.mark.parametrize("path", find_notebooks(), ids=lambda path: path.stem)
def test_a_stored_notebook_is_complete_without_a_kernel(path):
    for cell in nbformat.read(path, 4).cells:
        for shown in (output.data for output in cell.get("outputs", []) if "data" in output):
            assert shown.keys() <= {"text/plain", "text/markdown", "text/html", "image/png", "image/jpeg"}
            assert "<script" not in shown.get("text/html", "") and "<th>...</th>" not in shown.get("text/html", "")
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", cell.source if cell.cell_type == "markdown" else ""):
            assert (path.parent / link).exists()


@pytest.mark.parametrize("path", find_notebooks(), ids=lambda path: path.stem)
def test_a_notebook_uses_only_public_names(path):
    code = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
    assert not re.search(r"(from|import) wmlib\.", code)
    for package, name in re.findall(r"(?<![\w.\"'])(wmlib\.core|wmlib|nback|fewshot|ink|probes)\.(\w+)", code):
        module = importlib.import_module(package if package.startswith("wmlib") else f"wmlib.{package}")
        assert name in module.__all__, f"{package}.{name}"
