"""Where computation runs, and how it is made repeatable."""

import os
import platform
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import numpy as np
import psutil
import torch

import wmlib
from wmlib.core.errors import check_choice

_PACKAGES = ("torch", "timm", "numpy", "pandas", "scipy", "matplotlib")


def pick_device() -> torch.device:
    """The device that wmlib computes on. It is chosen here, and nowhere else.

    That is a GPU (CUDA, or Apple's MPS) if there is one, and otherwise the CPU. The
    environment variable `WMLIB_DEVICE` overrides the choice. A card that is too old
    for the installed torch gets a warning, and the CPU is used.

    Returns
    -------
    torch.device
        Where a run's network lives, and so where your own tensors should go.

    Examples
    --------
    >>> import torch, wmlib
    >>> torch.ones(2, device=wmlib.pick_device()).sum().item()
    2.0
    """
    available = _available_devices()
    chosen = os.environ.get("WMLIB_DEVICE") or available[0]
    check_choice("or unavailable WMLIB_DEVICE", chosen, available)
    if chosen == "cuda" and _card_is_too_old():
        warnings.warn(
            f"the {torch.cuda.get_device_name()} is too old for torch "
            f"{torch.__version__}, so the CPU is used: to use the card, install a "
            "build of torch for an older CUDA",
            stacklevel=1,  # one place, so that it is shown once
        )
        return torch.device("cpu")
    return torch.device(chosen)


def _available_devices() -> list[str]:
    """The best comes first."""
    if torch.cuda.is_available():
        return ["cuda", "cpu"]
    if torch.backends.mps.is_available():
        return ["mps", "cpu"]
    other = torch.accelerator.current_accelerator(check_available=True)
    return [other.type, "cpu"] if other else ["cpu"]


def _card_is_too_old() -> bool:
    """Torch calls a card available even if it has no kernels for it."""
    try:
        major, minor = torch.cuda.get_device_capability()
    except (AssertionError, RuntimeError):  # the first real use reports this itself
        return False
    # A card of capability 7.5 is called sm_75.
    built_for = re.findall(
        r"(?:sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list())
    )
    return 10 * major + minor < min(map(int, built_for), default=0)


def has_bfloat16(device: torch.device) -> bool:
    """Whether it has instructions for that type. To emulate them is slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not hasattr(torch.cpu, "get_capabilities"):
        return False
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


_CPU_PRODUCTS = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
_GPU_CONVOLUTIONS = torch.backends.cudnn.conv  # type: ignore[attr-defined]


@contextmanager
def rough_products(device: torch.device) -> Iterator[None]:
    """Let a CPU that has bfloat16 round the factors of its matrix products to that.

    Sums and tensors stay float32, so no layer needs to know.
    """
    usual = _CPU_PRODUCTS.fp32_precision
    if device.type == "cpu" and has_bfloat16(device):
        _CPU_PRODUCTS.fp32_precision = "bf16"
    try:
        yield
    finally:
        _CPU_PRODUCTS.fp32_precision = usual


def products_are_rough(device: torch.device) -> bool:
    precision = _CPU_PRODUCTS.fp32_precision
    return device.type == "cpu" and precision == "bf16" and has_bfloat16(device)


@contextmanager
def exact_convolutions() -> Iterator[None]:
    """By default a CUDA GPU rounds their factors to 10 bits, of float32's 23."""
    usual = _GPU_CONVOLUTIONS.fp32_precision
    _GPU_CONVOLUTIONS.fp32_precision = "ieee"
    try:
        yield
    finally:
        _GPU_CONVOLUTIONS.fp32_precision = usual


def usable_memory() -> int:
    """The bytes that this process may use: the machine's, or less under `ulimit -v`."""
    memory = psutil.virtual_memory().total
    if sys.platform == "linux":
        cap, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            return min(memory, cap)
    return memory


def describe_hardware() -> str:
    device = pick_device()
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"{platform.machine()} {device.type.upper()}, threads: {threads}"


def environment() -> dict[str, Any]:
    """The versions and the hardware that a result is made with."""
    versions = {"wmlib": wmlib.__version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _PACKAGES}
    return {"versions": versions, "hardware": describe_hardware()}


def seed_torch(*keys: int) -> None:
    """Seed torch from several numbers, such as a run's seed and a step."""
    (seed,) = np.random.SeedSequence(keys).generate_state(1)
    torch.manual_seed(int(seed))


@contextmanager
def repeatable_kernels(device: torch.device) -> Iterator[None]:
    """Ask a GPU to add in a fixed order. Torch warns of an operation that cannot.

    A CPU does so anyway, and a user who has asked already keeps their own setting.
    """
    if device.type == "cpu" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS's own switch
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
