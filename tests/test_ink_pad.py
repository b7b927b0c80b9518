"""The drawing pad: by itself, and in a real JupyterLab on loopback, in headless Chromium."""

import json
import os
import shutil
import subprocess
import sys
import time

import nbformat
import numpy as np
import pytest
from hypothesis import given, strategies as st
from playwright.sync_api import expect, sync_playwright

from wmlib import WmlibError, ink

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
WINDOW = {"width": 1300, "height": 1100}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def test_the_pad_reads_what_it_is_given_and_has_a_still_picture():
    pad = ink.Pad(ink=ink.typeset("2x+3=7", writer=201))
    assert (pad.result["latex"], pad.result["solution"], len(pad.attention)) == ("2x+3=7", "x = 2", 1)
    assert pad._repr_mimebundle_()[0]["image/png"].startswith("iVBOR")
    pad.strokes = [[]]
    assert "each stroke must have the shape" in pad.result["error"]
    pad.strokes = []
    assert (pad.result.keys(), pad.attention) == ({"revision"}, [])


def test_ink_may_be_given_first_and_anything_else_is_refused():
    assert ink.Pad(ink.typeset("4+7", writer=201)).result["solution"] == "11"
    with pytest.raises(WmlibError, match="takes a Run"):
        ink.Pad("sum.inkml")
    with pytest.raises(WmlibError, match="no strokes"):
        ink.Pad(ink.Ink([]))


def test_a_correction_is_solved_saved_and_lasts_while_its_strokes_do(tmp_path):
    pad = ink.Pad(ink.typeset("2x+3=7", writer=201), folder=tmp_path)
    (first,) = pad.save()
    pad.correct("2x + 3 ≤ 9")
    assert (pad.result["latex"], pad.result["corrected"]) == (r"2x+3\leq 9", True)
    assert "3" in pad.result["solution"] and pad.result["alternatives"][0]["latex"] == "2x+3=7"
    assert pad.save() == [first] == list(tmp_path.iterdir())
    saved = ink.load_ink(first)
    assert saved.tokens == tuple(ink.normalise(r"2x+3\leq9"))
    assert [stroke.tolist() for stroke in saved.strokes] == pad.strokes
    assert ink.evaluate(pad.run, tmp_path).correct.tolist() == [False]

    strokes, pad.strokes = pad.strokes, pad.strokes[:-1]
    assert "corrected" not in pad.result
    pad.strokes = strokes
    assert pad.result["corrected"]


def test_a_correction_that_is_unclear_changes_nothing(tmp_path):
    pad = ink.Pad(ink.typeset("4+7", writer=201))
    for latex, cause in {"x^10": "needs braces", "sqrt(2)": "needs braces", " ": "empty", r"\frac{1": "}"}.items():
        with pytest.raises(WmlibError, match=cause):
            pad.correct(latex)
    with pytest.raises(WmlibError, match="no line 2"):
        pad.correct("1", line=2)
    assert pad.result["solution"] == "11"
    pad.strokes = []
    with pytest.raises(WmlibError, match="nothing to save"):
        pad.save(tmp_path)


points = st.tuples(*2 * [st.floats(-1e6, 1e6, width=32)])


@given(st.lists(st.lists(points, min_size=1, max_size=5), min_size=1, max_size=4))
def test_saved_ink_comes_back_the_same(tmp_path_factory, strokes):
    path = tmp_path_factory.mktemp("ink") / "é & co.inkml"
    written = ink.Ink([np.float32(stroke) for stroke in strokes], tuple(ink.normalise(r"a<\frac{1}{b}")))
    ink.save_ink(written, path)
    back = ink.load_ink(path)
    assert back.tokens == written.tokens
    assert [np.float32(s).tolist() for s in back.strokes] == [s.tolist() for s in written.strokes]


@pytest.mark.parametrize("width", [3, 7.9])
@pytest.mark.parametrize("latex", ["4", "4+7", "x^2-5x+6=0"])
def test_the_picture_of_attention_holds_all_its_labels(latex, width):
    figure = ink.plot_attention(ink.record(ink.shipped_run(), ink.typeset(latex)), width=width)
    figure.draw_without_rendering()
    bar = figure.axes[-1]
    label = (bar.xaxis if bar.get_xlabel() else bar.yaxis).label.get_window_extent()
    assert figure.bbox.contains(*label.min) and figure.bbox.contains(*label.max)
    assert figure.get_figwidth() == pytest.approx(width)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def lab(folder):
    """The address of a notebook that shows a pad."""
    cells = [nbformat.v4.new_code_cell("from wmlib import ink\nink.Pad()")]
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), folder / "pad.ipynb")
    folders = {name: str(folder / "jupyter") for name in ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR")}
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    flags += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *flags], cwd=folder, env=os.environ | folders)
    try:
        for _ in range(600):
            if any((folder / "jupyter").glob("jpserver-*-open.html")):
                break
            time.sleep(0.2)
        found = json.loads(next((folder / "jupyter").glob("jpserver-*.json")).read_text())
        yield f"{found['url']}lab/tree/pad.ipynb?token={found['token']}"
    finally:
        server.terminate()
        server.wait(60)


def write(page, latex, pointer, top=40):
    """Real input events, through the browser's own protocol."""
    box, protocol = page.locator(".wmlib-pad canvas").bounding_box(), page.context.new_cdp_session(page)
    strokes = ink.typeset(latex, writer=201).strokes
    for stroke in strokes:
        points = (45 * (stroke - np.concatenate(strokes).min(0)) + [box["x"] + 30, box["y"] + top]).tolist()
        phases = [(0, points[0]), *((1, point) for point in points[1:]), (2, points[-1])]
        for phase, (x, y) in phases:
            if pointer == "touch":
                kind, touches = ("touchStart", "touchMove", "touchEnd")[phase], [{"x": x, "y": y}] * (phase < 2)
                protocol.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
            else:
                kind = ("mousePressed", "mouseMoved", "mouseReleased")[phase]
                event = {"type": kind, "x": x, "y": y, "button": "left", "buttons": int(phase < 2), "clickCount": 1}
                protocol.send("Input.dispatchMouseEvent", event | {"pointerType": pointer})


def command(page, name):
    page.evaluate(f"void jupyterapp.commands.execute('{name}')")


def press(page, name):
    page.locator(".wmlib-pad").get_by_role("button", name=name).click()


def retype(page, latex):
    expect(page.locator(".wmlib-result")).not_to_have_attribute("inert", "")
    page.locator(".wmlib-latex").click()
    page.keyboard.press("Control+a")
    page.keyboard.type(latex + "\n")


def saved(page, folder):
    """All that is in the pad's folder after Save, by label."""
    press(page, "Save")
    expect(page.locator(".wmlib-status")).to_contain_text("Saved")
    return {"".join(one.tokens): one for one in map(ink.load_ink, (folder / "handwriting").iterdir())}


def on_the_kernel(page, action):
    session = "jupyterapp.shell.currentWidget.sessionContext"
    page.evaluate(f"{session}.{action}().then(() => {{}})")


@pytest.fixture(scope="module")
def opened(lab):
    if not BROWSER:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE)
        page = browser.new_page(viewport=WINDOW, has_touch=True)
        page.goto(lab, timeout=120_000)
        expect(page.get_by_text("Python 3 (ipykernel) | Idle")).to_be_visible()
        yield page
        browser.close()


@pytest.fixture
def page(opened):
    """The notebook, with a new pad."""
    opened.set_viewport_size(WINDOW)
    command(opened, "notebook:clear-all-cell-outputs")
    expect(opened.locator(".wmlib-pad")).to_have_count(0)
    command(opened, "notebook:run-all-cells")
    expect(opened.locator(".wmlib-pad canvas")).to_be_visible()
    return opened


def test_writing_on_the_pad_in_jupyterlab(page):
    latex, solution = page.locator(".wmlib-latex"), page.locator(".wmlib-solution")
    write(page, "4+7", "mouse")
    expect(latex).to_have_text("4+7")
    expect(solution).to_have_text("11")
    expect(page.locator(".wmlib-attention img")).to_be_visible()
    press(page, "Clear")
    expect(latex).to_have_count(0)
    press(page, "Undo")
    expect(latex).to_have_text("4+7")
    for _ in ink.typeset("+7").strokes:
        press(page, "Undo")
    expect(latex).to_have_text("4")

    press(page, "Clear")
    write(page, "x+y=7", "pen", top=20)
    write(page, "x-y=1", "touch", top=150)
    expect(latex).to_have_text(["x+y=7", "x-y=1"])
    page.get_by_label("as a system").check()
    expect(solution).to_have_text(["x = 4, y = 3"])
    expect(page.locator(".wmlib-status")).to_have_text("")


def test_a_reading_is_chosen_or_typed_and_saved(page, folder):
    latex, status = page.locator(".wmlib-latex"), page.locator(".wmlib-status")
    write(page, "9q=18", "mouse")
    expect(status).to_have_text("")
    other = page.locator(".wmlib-alternatives button").first
    chosen = other.inner_text().rsplit(" (")[0]
    other.click()
    expect(latex).to_have_text(chosen)
    expect(page.locator(".wmlib-confidence")).to_have_text("Corrected by you")

    for typed, shown, text in ("9a=x^10", status, "needs braces"), ("9a=27", page.locator(".wmlib-solution"), "a = 3"):
        retype(page, typed)  # as a command, the key a would add a cell
        expect(shown).to_contain_text(text)
    assert "9a=27" in saved(page, folder)


def test_the_eraser_takes_one_stroke_and_what_leaves_the_canvas_is_not_read(page, folder):
    latex, box = page.locator(".wmlib-latex"), page.locator(".wmlib-pad canvas").bounding_box()
    write(page, "4+7", "mouse", top=180)
    x, bottom = box["x"] + 300, box["y"] + box["height"]
    page.mouse.move(x, bottom - 60)
    page.mouse.down()
    for step in range(1, 60):  # a line, which runs on into a zigzag under the canvas
        page.mouse.move(x + 40 * (step > 12) * (step % 2), bottom - 60 + 5 * step)
    page.mouse.up()
    retype(page, "4+71")
    expect(page.locator(".wmlib-solution")).to_have_text(["75"])
    strokes = saved(page, folder)["4+71"].strokes
    assert strokes[-1][:, 1].max() == pytest.approx(box["height"], abs=5.5) and np.ptp(strokes[-1][:, 0]) == 0
    page.get_by_label("Eraser").check()
    page.mouse.click(x + 4, bottom - 30)
    expect(latex).to_have_text(["4+7"])


def test_a_narrow_window_gets_a_picture_that_is_drawn_for_it(page):
    write(page, "4+7", "mouse")
    expect(page.locator(".wmlib-attention img")).to_be_visible()
    command(page, "application:toggle-left-area")
    page.set_viewport_size({"width": 480, "height": 1100})
    shrunk = "(img => img.clientWidth < 480 && img.naturalWidth <= 2 * img.clientWidth)"
    page.wait_for_function(f"{shrunk}(document.querySelector('.wmlib-attention img'))")
    command(page, "application:toggle-left-area")


def test_after_a_restart_the_pad_says_so_and_a_reopened_notebook_shows_a_still(page, folder):
    still = page.get_by_alt_text("A picture of the pad")
    empty = still.get_attribute("src")
    write(page, "4+7", "mouse")
    expect(page.locator(".wmlib-solution")).to_have_text("11")
    expect(still).not_to_have_attribute("src", empty)
    expect(still).to_be_hidden()
    written = still.get_attribute("src")
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")

    on_the_kernel(page, "restartKernel")
    write(page, "1", "mouse", top=150)
    expect(page.locator(".wmlib-status")).to_contain_text("run this cell again")
    expect(page.locator(".wmlib-solution")).to_be_hidden()

    on_the_kernel(page, "shutdown")
    page.reload()
    expect(still).to_be_visible()
    expect(still).to_have_attribute("src", written)
    expect(page.get_by_text("model not found")).to_have_count(1)
    expect(page.get_by_text("model not found")).to_be_hidden()
