"""The book around the notebooks: chapters' parts, Colab, links, the site and `make gpu`."""

import importlib
import json
import os
import re
from pathlib import Path
from unittest.mock import MagicMock

import nbformat
import pytest
import torch
from IPython.core.inputtransformer2 import TransformerManager
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from wmlib import WmlibError
from wmlib.publish import colab, gpu, links
from wmlib.publish.notebooks import copy_notebooks, find_notebooks
from wmlib.publish.site import make_site

ROOT = Path(__file__).parents[1]
ADDRESS = "https://github.com/lab/wmlib"
CHAPTERS = find_notebooks(["1", "2"])


def has_picture(cell):
    return any("image/png" in output.get("data", {}) for output in cell.get("outputs", []))


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_a_chapter_has_exercises_whose_solutions_ran_and_are_folded(path):
    cells = nbformat.read(path, 4).cells
    count = sum(len(re.findall(r"^### Exercise \d", cell.source, re.MULTILINE)) for cell in cells)
    solutions = [cell for cell in cells if cell.source.startswith("# @title Solution")]
    unsolved = [
        cell for cell in cells if any(o.get("text", "").startswith("Not begun") for o in cell.get("outputs", []))
    ]
    assert 2 <= count <= 4 and len(solutions) == len(unsolved) == count
    for cell in solutions:
        assert cell.metadata.jupyter.source_hidden and "Right." in cell.outputs[-1].text


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_words_follow_each_picture_before_the_next_picture_or_heading(path):
    cells = nbformat.read(path, 4).cells
    pictures = [number for number, cell in enumerate(cells) if has_picture(cell)]
    assert len(pictures) >= 3
    for number in pictures:
        after = next(cell for cell in cells[number + 1 :] if cell.cell_type == "markdown" or has_picture(cell))
        assert after.cell_type == "markdown" and not after.source.startswith("#"), cells[number].source


def stamped(address):
    notebook = new_notebook(cells=[new_markdown_cell("# Title\n\nWords."), new_code_cell("1")])
    colab.stamp(notebook, "10_a.ipynb", address)
    return notebook


def installs(notebook, shell):
    """What the set-up cell asks pip for, in a kernel of this kind."""
    kernel = MagicMock(**{"__str__.return_value": f"<{shell}.Shell object>"})
    names = {"get_ipython": lambda: kernel}
    exec(TransformerManager().transform_cell(notebook.cells[1].source), names)
    return [eval(f"f{call.args[1]!r}", names) for call in kernel.run_line_magic.call_args_list]


def test_the_set_up_cell_installs_from_the_address_and_only_in_colab():
    notebook = stamped(ADDRESS)
    assert installs(notebook, "google.colab._shell") == [f"install --quiet git+{ADDRESS}"]
    assert installs(notebook, "ipykernel.zmqshell") == []
    assert "colab.research.google.com/github/lab/wmlib/blob/main/notebooks/10_a.ipynb" in notebook.cells[0].source


def test_with_no_address_colab_takes_a_wheel_or_says_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError, match="Type the address"):
        installs(stamped(""), "google.colab._shell")
    (tmp_path / "wmlib-1.whl").touch()
    assert installs(stamped(""), "google.colab._shell") == ['install --quiet "wmlib-1.whl"']


def test_a_new_address_replaces_the_old_one():
    notebook = stamped("https://github.com/old/name")
    for address in ADDRESS, "":
        colab.stamp(notebook, "10_a.ipynb", address)
        assert [cell.source for cell in notebook.cells] == [cell.source for cell in stamped(address).cells]


def test_an_address_is_taken_as_people_copy_it_and_only_from_github():
    assert colab.check_address(f"{ADDRESS}.git") == colab.check_address(f"{ADDRESS}/") == ADDRESS
    with pytest.raises(WmlibError, match="OWNER/NAME"):
        colab.check_address("lab/wmlib")


@pytest.mark.parametrize("path", find_notebooks(), ids=lambda path: path.stem)
def test_a_stored_notebook_has_the_projects_set_up_cell(path):
    notebook = nbformat.read(path, 4)
    before = nbformat.writes(notebook)
    colab.stamp(notebook, path.name, colab.read_address(ROOT))
    assert nbformat.writes(notebook) == before and sum(map(colab.is_set_up, notebook.cells)) == 1


def test_the_links_of_copied_notebooks_lead_to_copied_pages(tmp_path):
    copy_notebooks(tmp_path)
    pages = [path for path in tmp_path.rglob("*") if path.suffix in links.PAGES]
    assert tmp_path / "manual/docs/glossary.md" in pages
    for page in pages:
        text = page.read_text("utf-8")
        if page.suffix == ".ipynb":
            text = "".join(cell.source for cell in nbformat.reads(text, 4).cells if cell.cell_type == "markdown")
        for link in re.findall(r"\]\(([\w./-]+\.(?:md|ipynb|png))[#)]", text):
            assert (page.parent / link).is_file(), (page, link)


def test_a_page_of_the_site_folds_bookkeeping_and_shows_claims_as_text(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "website")
    notebook = stamped(ADDRESS)
    told = new_output("display_data", {"text/markdown": "It **holds**."})
    printed = new_output("stream", name="stdout", text="42")
    notebook.cells[2] = new_code_cell("# @title Judge it\njudge()", outputs=[told, printed])
    importlib.import_module("book_pages").as_page(notebook, "10_a.ipynb", ADDRESS)
    opening, code, claim, shown = notebook.cells
    assert shown.outputs == [printed] and shown.source  # MyST-NB drops a cell with none
    assert "[Open in Colab](" in opening.source and ".svg" not in opening.source
    assert (code.source, code.metadata.tags) == ("judge()", ["hide-input"])
    assert (claim.cell_type, claim.source) == ("markdown", "It **holds**.")


def test_the_site_never_replaces_a_folder_of_other_files(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(WmlibError, match="holds other files"):
        make_site(tmp_path)
    assert (tmp_path / "thesis.tex").exists()


def test_the_sites_check_finds_planted_faults(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    check_site = importlib.import_module("check_site")
    if not check_site.BROWSER:
        pytest.skip("there is no Chromium on the PATH")
    faulty = r"""<a href="gone.html">a</a> <a href="#nowhere">b</a> <p>So $\alpha^2$.</p>
    <div style="overflow: hidden; width: 200px"><table style="width: 900px"><tr><td>wide</td></tr></table></div>"""
    for name, body in {"index": faulty, "search": "<p>Sound.</p>"}.items():
        (tmp_path / f"{name}.html").write_text(f'<main><article class="bd-article">{body}</article></main>')
    faults = check_site.check(tmp_path)
    for kind in "broken link", "broken anchor", "formula", "table":
        assert any(fault.startswith("index.html") and kind in fault for fault in faults), faults
    assert [fault for fault in faults if fault.startswith("search.html")] == [
        "search.html: search for 'lure' misses docs/glossary.html"
    ]


def test_make_gpu_refuses_on_a_cpu_and_writes_nothing(tmp_path):
    with pytest.raises(WmlibError, match="needs a GPU"):
        gpu.run_on_gpu(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_make_gpu_trains_afresh_at_full_size_and_stores_the_chapters(tmp_path, monkeypatch, capsys):
    asked = []

    def make_figures(profile, folder, only, jobs):
        asked.append((profile, only, os.environ["WMLIB_CACHE"]))
        (folder / "executed").mkdir()
        for path in find_notebooks(only):
            (folder / "executed" / path.name).write_text("executed")
        entries = {path.stem: {"skipped": ["eth80"]} for path in find_notebooks(only)}
        (folder / "manifest.json").write_text(json.dumps({"notebooks": entries}))

    usual = os.environ["WMLIB_CACHE"]
    monkeypatch.setattr(gpu, "pick_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(gpu, "make_figures", make_figures)
    gpu.run_on_gpu(tmp_path)
    ((profile, only, cache),) = asked
    assert (profile, only) == ("paper", ("12_", "21_", "32_"))
    assert cache != usual == os.environ["WMLIB_CACHE"]
    assert sorted(path.name[:3] for path in tmp_path.glob("*.ipynb")) == list(only)
    assert "without eth80" in capsys.readouterr().out
