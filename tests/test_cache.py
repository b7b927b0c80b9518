"""The cache under faults, the command that shows and clears it, and exported tables."""

import errno
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wmlib
from wmlib import ink
from wmlib.cli import main
from wmlib.core.cache import cached_array, digest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WMLIB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_two_processes_fill_one_entry_once(tmp_path):
    code = f"""
import os, time, numpy as np
from pathlib import Path
from wmlib.core.cache import cached_array
folder = Path({str(tmp_path)!r})
(folder / f"{{os.getpid()}}.ready").touch()
def compute():
    while len([*folder.glob("*.ready")]) < 2:
        time.sleep(0.01)
    time.sleep(0.3)
    return {{"a": np.array([os.getpid()])}}
print(cached_array("scores", "key", "a", compute)[0])
"""
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (int(process.communicate(timeout=120)[0]) for process in processes)
    assert first == second


def test_a_full_disk_costs_only_the_steps_since_the_last_checkpoint(tmp_path, monkeypatch, capsys):
    write, writes = Path.write_bytes, []

    def fills_up(path, content):
        writes.append(path)
        if len(writes) == 2:
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return write(path, content)

    command = ["ink", "train", "--preset", "smoke", "--steps", "10", "--out"]
    monkeypatch.setattr(Path, "write_bytes", fills_up)
    assert main([*command, str(tmp_path / "full")]) == 1
    assert "No space left on device" in capsys.readouterr().err
    assert [path.name for path in tmp_path.glob("full/*/*")] == ["checkpoint.safetensors"]
    assert main([*command, str(tmp_path / "full")]) == main([*command, str(tmp_path / "roomy")]) == 0
    resumed, whole = (ink.load_run(tmp_path / name).path / "weights.safetensors" for name in ("full", "roomy"))
    assert resumed.read_bytes() == whole.read_bytes()


def test_clearing_removes_entries_and_nothing_else(cache, capsys):
    for kind in "scores", "features":
        cached_array(kind, digest("key"), "a", lambda: {"a": np.zeros(250_000)})
    for lock in cache.glob("scores/*.lock"):  # as on Windows
        lock.unlink()
    ink.train("smoke")
    for mine in cache / "notes.txt", cache / "scores" / "mine.csv":
        mine.write_text("keep")
    assert main(["cache"]) == 0
    assert "features 1 entries 2.0 MB" in " ".join(capsys.readouterr().out.split())
    assert main(["cache", "clear", "features", "fetures"]) == 1
    assert main(["cache", "clear", "scores", "runs"]) == 0
    assert [path.parent.name for path in cache.rglob("*.safetensors")] == ["features"]
    assert main(["cache", "clear"]) == 0
    assert sorted(path.name for path in cache.rglob("*") if path.is_file()) == ["mine.csv", "notes.txt"]


def test_help_and_the_cache_command_load_no_torch():
    code = "import sys, contextlib; from wmlib.cli import main; main(['cache'])\n"
    code += "with contextlib.suppress(SystemExit): main(['--help'])\nsys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False, capture_output=True).returncode == 0


def test_text_stays_text_in_latex_and_markdown(tmp_path, capsys):
    table = pd.DataFrame({"a_b": [r"\input{x} & 5%", "<b>|*α≤Ω"], "n": [922371.0, np.nan], "x": [0.123456, 2.0]})
    wmlib.save_table(table, tmp_path / "t.tex")
    assert (tmp_path / "t.tex").read_text("utf-8").splitlines()[2:6] == [
        r"a\_b & n & x \\",
        r"\midrule",
        r"\textbackslash{}input\{x\} \& 5\% & 922371 & 0.1235 \\",
        r"\textless{}b\textgreater{}\textbar{}{*}$\alpha$$\leq$$\Omega$ &  & 2.0 \\",
    ]
    wmlib.save_table(table, tmp_path / "t.csv")
    assert main(["table", str(tmp_path / "t.csv"), "--format", "md"]) == 0
    assert capsys.readouterr().out.splitlines()[3] == r"| \<b\>\|\*α≤Ω |  | 2 |"
