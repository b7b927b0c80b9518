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
from playwright.sync_api import expect, sync_playwright

from wmlib import ink

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def test_the_pad_reads_what_it_is_given_and_has_a_still_picture():
    pad = ink.Pad(ink=ink.typeset("2x+3=7", writer=201))
    assert (pad.result["latex"], pad.result["solution"], len(pad.attention)) == ("2x+3=7", "x = 2", 1)
    assert pad._repr_mimebundle_()[0]["image/png"].startswith("iVBOR")
    pad.strokes = [[]]
    assert "each stroke must have the shape" in pad.result["error"]
    pad.strokes = []
    assert (pad.result.keys(), pad.attention) == ({"revision"}, [])


@pytest.fixture
def lab(tmp_path):
    """The address of a notebook that shows a pad."""
    cells = [nbformat.v4.new_code_cell("from wmlib import ink\nink.Pad()")]
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), tmp_path / "pad.ipynb")
    folders = {name: str(tmp_path / "jupyter") for name in ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR")}
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    flags += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *flags], cwd=tmp_path, env=os.environ | folders)
    try:
        for _ in range(600):
            if any((tmp_path / "jupyter").glob("jpserver-*-open.html")):
                break
            time.sleep(0.2)
        found = json.loads(next((tmp_path / "jupyter").glob("jpserver-*.json")).read_text())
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


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on the PATH")
def test_writing_on_the_pad_in_jupyterlab(lab):
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1300, "height": 1100}, has_touch=True)
        page.goto(lab, timeout=120_000)
        expect(page.get_by_text("Python 3 (ipykernel) | Idle")).to_be_visible()
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        expect(page.locator(".wmlib-pad canvas")).to_be_visible()
        latex, solution = page.locator(".wmlib-latex"), page.locator(".wmlib-solution")
        undo, clear = (page.locator(".wmlib-pad").get_by_role("button", name=name) for name in ("Undo", "Clear"))

        write(page, "4+7", "mouse")
        expect(latex).to_have_text("4+7")
        expect(solution).to_have_text("11")
        expect(page.locator(".wmlib-attention img")).to_be_visible()
        clear.click()
        expect(latex).to_have_count(0)
        undo.click()
        expect(latex).to_have_text("4+7")
        for _ in ink.typeset("+7").strokes:
            undo.click()
        expect(latex).to_have_text("4")

        clear.click()
        write(page, "x+y=7", "pen", top=20)
        write(page, "x-y=1", "touch", top=150)
        expect(latex).to_have_text(["x+y=7", "x-y=1"])
        page.get_by_label("as a system").check()
        expect(solution).to_have_text(["x = 4, y = 3"])
        expect(page.locator(".wmlib-status")).to_have_text("")
        browser.close()
