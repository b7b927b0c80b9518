"""Where computation runs, and how it is seeded."""

import os
import platform

import numpy as np
import torch

from wmlib.core.errors import check_choice


def pick_device() -> torch.device:
    """CUDA, else MPS, else the CPU. `WMLIB_DEVICE` overrides the choice."""
    found = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    available = [name for name, present in found.items() if present]
    chosen = os.environ.get("WMLIB_DEVICE") or available[0]
    check_choice("or unavailable WMLIB_DEVICE", chosen, available)
    return torch.device(chosen)


def describe_hardware() -> str:
    device = pick_device()
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} {device.type.upper()}, threads: {torch.get_num_threads()}"


def seed_torch(*keys: int) -> None:
    """Seed torch from several numbers, such as a run's seed and a step."""
    torch.manual_seed(int(np.random.SeedSequence(keys).generate_state(1)[0]))
