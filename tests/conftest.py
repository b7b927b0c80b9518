import html
import os
import tempfile

import matplotlib
import pytest
from hypothesis import settings
from jaxtyping import install_import_hook

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
# The shapes in these modules' signatures are checked on every call that a test makes.
_SHAPED = ["nback.model", "core.backbones", "fewshot.attention", "fewshot.model", "fewshot.heads"]
_SHAPED += ["fewshot.whitening", "ink.model", "ink.wide", "ink.data.render"]
install_import_hook([f"wmlib.{name}" for name in _SHAPED], "beartype.beartype")


@pytest.fixture(scope="session", autouse=True)
def own_cache():
    """Tests start cold, and leave the user's cache alone."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("WMLIB_CACHE", os.path.join(folder, "cache"))
        patch.setenv("WMLIB_DEVICE", "cpu")
        patch.delenv("WMLIB_PROFILE", raising=False)
        yield


@pytest.fixture(autouse=True)
def no_open_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def smoke(own_cache):
    from wmlib import nback

    return nback.preset("smoke")


@pytest.fixture(scope="session")
def run(smoke):
    from wmlib import nback

    return nback.train(smoke)[0]


@pytest.fixture(scope="session")
def ink_run(own_cache):
    from wmlib import ink

    return ink.train("smoke")[0]


@pytest.fixture
def inkml(tmp_path):
    """Writes an InkML file, from the XML inside `<ink>` or from an `Ink`."""

    def write(body, name="a.inkml"):
        if not isinstance(body, str):
            truth = f'<annotation type="truth">{html.escape(" ".join(body.tokens))}</annotation>'
            body = truth + "".join(f"<trace>{', '.join(f'{x} {y}' for x, y in s)}</trace>" for s in body.strokes)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f'<ink xmlns="http://www.w3.org/2003/InkML">{body}</ink>', encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def picture_folder(tmp_path):
    """Makes `<category>/<identity>/<view>.png` folders of distinct, noisy pictures."""
    import numpy as np
    from PIL import Image

    def make(categories=("cup", "pear"), identities=4, views=("a", "b", "c", "d"), name="pictures"):
        rng = np.random.default_rng(0)
        for category in categories:
            for number in range(1, identities + 1):
                folder = tmp_path / name / category / f"{category}{number}"
                folder.mkdir(parents=True)
                for view in views:
                    Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(folder / f"{view}.png")
        return tmp_path / name

    return make


@pytest.fixture
def class_folder(tmp_path):
    """Makes `<class>/<number>.png` folders of drawn characters, with the given number in each."""
    from PIL import Image

    from wmlib import fewshot

    def make(counts, names=None, wobble=0.1):
        drawn = fewshot.generate_alphabets(len(counts), 1, max(counts), size=56, wobble=wobble, seed=5)
        for label, count in enumerate(counts):
            folder = tmp_path / "classes" / (names[label] if names else f"class {label}")
            folder.mkdir(parents=True)
            for number in range(count):
                Image.fromarray(drawn.images[drawn.starts[label] + number, 0]).save(folder / f"{number}.png")
        return tmp_path / "classes"

    return make


@pytest.fixture
def timm_file(tmp_path):
    """Makes a timm network with random weights, and the file that holds them."""
    import timm
    from safetensors.torch import save_file

    def make(name):
        network, file = timm.create_model(name).eval(), tmp_path / f"{name}.safetensors"
        save_file(network.state_dict(), file)
        return network, file

    return make
