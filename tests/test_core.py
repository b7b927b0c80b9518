"""What all studies share: backbones, runs on disk, and the direction of imports."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch

import wmlib
from wmlib import WmlibError, ink
from wmlib.cli import main
from wmlib.core.backbones import FrozenBackbone, embed, load_backbone
from wmlib.core.cache import digest
from wmlib.core.checkpoints import read_tensors, save_tensors

STORED = Path(__file__).parent / "stored" / "format1"
PACKAGE = Path(wmlib.__file__).parent


@pytest.mark.parametrize(
    ("name", "shape"),
    [("resnet10t", (512, 7, 7)), ("vit_tiny_patch16_224", (192, 14, 14)), ("swin_s3_tiny_224", (768, 7, 7))],
)
def test_any_backbone_gives_timms_features_as_a_map(name, shape, timm_file):
    network, file = timm_file(name)
    images, backbone = torch.rand(1, 3, 224, 224), FrozenBackbone(name, str(file))
    mean, spread = (torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    with torch.no_grad():
        theirs = network.forward_features((images - mean) / spread)
    last_place = theirs[0, :, -1, -1] if name == "resnet10t" else theirs.flatten(0, -2)[-1]
    state = torch.get_rng_state()
    assert backbone.channels == shape[0] and torch.equal(state, torch.get_rng_state())
    assert backbone(images).shape == (1, *shape)
    torch.testing.assert_close(backbone(images)[0, :, -1, -1], last_place, atol=1e-4, rtol=1e-3)


def test_a_mistyped_tag_is_named_with_the_real_ones():
    with pytest.raises(WmlibError, match=r"resnet18 has no weights tagged 'a1_in2k': choose from resnet18\.a1_in1k"):
        load_backbone("resnet18.a1_in2k")


def test_only_a_wrong_size_is_answered_with_another_size(monkeypatch):
    network = timm.create_model("vit_tiny_patch16_224")
    with pytest.raises(WmlibError, match=r"fails at size 32 .*: try 224"):
        embed(network, torch.rand(1, 3, 32, 32))

    def full(_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

    monkeypatch.setattr(network, "forward_features", full)
    with pytest.raises(torch.OutOfMemoryError):
        embed(network, torch.rand(1, 3, 32, 32))


def test_running_out_of_memory_gets_one_line(monkeypatch, capsys):
    monkeypatch.setattr(wmlib, "paper_table", lambda _: torch.empty(2**60, dtype=torch.uint8))
    assert main(["table", "claims"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("wmlib: out of memory")


def test_a_hub_that_cannot_be_reached_is_asked_only_once(tmp_path):
    code = "import time; from wmlib.core.backbones import load_backbone\n"
    code += "time.sleep = lambda _: exit('it waits to try again')\nload_backbone('resnet18.a1_in1k')"
    with socket.socket() as deaf:  # our own port, on which nothing listens
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        variables = os.environ | hub | {"no_proxy": "*", "NO_PROXY": "*"}
        result = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True)
    assert "cannot load resnet18.a1_in1k from the model hub" in result.stderr.splitlines()[-1]


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="it reads Linux's list of mapped files")
def test_a_file_of_tensors_is_not_left_mapped(tmp_path):
    save_tensors(tmp_path / "a.safetensors", {"a": torch.arange(5000)})
    tensors, _ = read_tensors(tmp_path / "a.safetensors")
    assert str(tmp_path) not in Path("/proc/self/maps").read_text() and tensors["a"][-1] == 4999


@pytest.mark.parametrize("kept", [0, 8, 26, 40, -3])
def test_a_cut_history_is_refused_by_name(kept, tmp_path):
    history = Path(shutil.copytree(STORED / "ink", tmp_path / "run")) / "history.csv"
    history.write_bytes(history.read_bytes()[:kept])
    with pytest.raises(WmlibError, match=r"cannot read .*history\.csv"):
        ink.load_run(history.parent)


def test_imports_run_one_way():
    studies = {"nback", "fewshot", "ink"}
    allowed = {"core": set(), "probes": {"core"}, "publish": {"core", "workers"}}
    allowed |= {study: {"core", "probes"} for study in studies}
    for package, below in allowed.items():
        for path in (PACKAGE / package).rglob("*.py"):
            imported = re.findall(r"^ *from wmlib(?:\.| import )(\w+)", path.read_text("utf-8"), re.MULTILINE)
            assert set(imported) <= below | {package}, path


def test_the_device_is_chosen_in_one_place():
    sources = [
        *PACKAGE.rglob("*.py"),
        *PACKAGE.parent.glob("notebooks/*.ipynb"),
        *PACKAGE.parent.glob("benchmarks/*.py"),
    ]
    asking = [path for path in sources if re.search(r"(cuda|mps)\.is_available|\.cuda\(\)", path.read_text("utf-8"))]
    assert asking == [PACKAGE / "core" / "device.py"]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a file's name must be valid Unicode")
def test_a_run_opens_from_a_folder_with_a_latin_1_name(tmp_path):
    folder = shutil.copytree(STORED / "ink", tmp_path / os.fsdecode(b"caf\xe9"))
    assert len(ink.load_run(folder).history) == 2


def test_a_digest_follows_an_arrays_values_and_not_their_order_in_memory():
    values = np.arange(12.0).reshape(3, 4)
    assert digest(values.T) == digest(values.T.copy()) != digest(values.reshape(4, 3))
    assert (
        digest(values[:, ::2], np.array(True), np.zeros((0, 2))) == "f4a09f8b8dd9afbe"
    )  # as released, so caches stay valid


@pytest.mark.parametrize(
    ("study", "folder", "setting"),
    [("nback", "run", {"length": 500}), ("fewshot", "fewshot", {"batch": 5000}), ("ink", "ink", {"steps": 10**10})],
)
def test_a_saved_run_opens_even_if_it_could_not_be_trained_today(study, folder, setting, tmp_path):
    path = Path(shutil.copytree(STORED / folder, tmp_path / "run")) / "run.json"
    saved = json.loads(path.read_bytes())
    path.write_text(json.dumps(saved | {"config": saved["config"] | setting}))
    run = getattr(wmlib, study).load_run(path.parent)
    assert setting.items() <= run.config.explicit().items()
    with pytest.raises(WmlibError, match="the limit"):
        getattr(wmlib, study).train(run.config)


@pytest.mark.parametrize("runs", [[], "runs/mine", pd.DataFrame({"step": [1]})])
def test_what_is_no_run_has_no_history(runs):
    with pytest.raises(WmlibError, match="no runs"):
        ink.history_table(runs)


def test_a_backbone_runs_without_a_gpus_rounding_and_puts_the_setting_back():
    network, seen = load_backbone("test_resnet", pretrained=False).eval(), []
    network.conv1.register_forward_hook(lambda *_: seen.append(torch.backends.cudnn.conv.fp32_precision))
    embed(network, torch.rand(1, 3, 32, 32))
    assert seen == ["ieee"] and torch.backends.cudnn.conv.fp32_precision == "tf32"
