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
install_import_hook(["wmlib.nback.model", "wmlib.nback.cells", "wmlib.core.backbones"], "beartype.beartype")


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
