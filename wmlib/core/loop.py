"""The one training loop. It trains a plain `nn.Module`, and knows no study."""

import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import tqdm

from wmlib.core.device import pick_device, seed_torch
from wmlib.core.errors import WmlibError, first_line
from wmlib.core.files import atomic

History = list[dict[str, float]]


@dataclass(frozen=True)
class Schedule:
    """The learning rate rises over the first share of the steps, holds, and falls to zero over the last."""

    steps: int
    warm_up: float = 0.05
    cool_down: float = 0.4
    log_every: int = 100

    def factor(self, step: int) -> float:
        rising = (step + 1) / max(1, self.warm_up * self.steps)
        return min(1, rising, (self.steps - step) / max(1, self.cool_down * self.steps))


def fit(
    model: nn.Module,
    batches: Callable[[int], Sequence[Tensor]],
    loss: Callable[..., Tensor],
    optimizers: Sequence[Optimizer],
    schedule: Schedule,
    *,
    seed: int = 0,
    max_norm: float = 1.0,
    validate: Callable[[], Mapping[str, float]] = dict,
    until: Callable[[Mapping[str, float]], bool] = lambda _: False,
    checkpoint: Path | None = None,
    label: str = "training",
) -> pd.DataFrame:
    """Minimise `loss(model, *batches(step))` on the best device, and return the history.

    Every `schedule.log_every` steps it records `validate()` and replaces `checkpoint`, from which a later
    call resumes. Each step's randomness comes from `seed` and the step, so resuming changes nothing.
    It stops early at the first row of the history for which `until` is true.
    """
    device = pick_device()
    model.to(device)
    groups = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
    history = _restore(checkpoint, model, optimizers) if checkpoint and checkpoint.exists() else []
    start, seconds = (int(history[-1]["step"]), history[-1]["seconds"]) if history else (0, 0.0)
    began, losses = time.perf_counter() - seconds, []
    model.train()
    bar = tqdm(desc=label, initial=start, total=schedule.steps, unit="step", mininterval=1, leave=False)
    with bar, _without_subnormals():
        for step in range(start, schedule.steps):
            if history and until(history[-1]):
                break
            seed_torch(seed, step)
            for group, peak in groups:
                group["lr"] = peak * schedule.factor(step)
            model.zero_grad()
            value = loss(model, *(part.to(device) for part in batches(step)))
            value.backward()
            nn.utils.clip_grad_norm_(model.parameters(), max_norm)
            for optimizer in optimizers:
                optimizer.step()
            losses.append(value.detach())
            bar.update()

            if (step + 1) % schedule.log_every == 0 or step + 1 == schedule.steps:
                mean_loss, losses = torch.stack(losses).mean().item(), []
                if not math.isfinite(mean_loss):
                    raise WmlibError(f"{label} diverged by step {step + 1} (loss {mean_loss}): lower the learning rate")
                model.eval()
                with torch.no_grad():
                    scores = validate()
                model.train()
                history.append({"step": step + 1, "loss": mean_loss, "seconds": time.perf_counter() - began, **scores})
                bar.set_postfix(loss=f"{mean_loss:.3f}", refresh=False)
                if checkpoint:
                    _save(checkpoint, model, optimizers, history)
    for group, peak in groups:
        group["lr"] = peak
    model.eval()
    return pd.DataFrame(history)


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """Saturated units give subnormal gradients, on which many CPUs are very slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _save(path: Path, model: nn.Module, optimizers: Sequence[Optimizer], history: History) -> None:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{parameter}/{name}": tensor for name, tensor in state.items()}
    save_tensors(path, tensors, history=json.dumps(history))


def save_tensors(path: Path, tensors: Mapping[str, Tensor], **metadata: str) -> None:
    # Copies, since safetensors refuses tensors that share memory, as tied weights do.
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(copies, {"format": "1", **metadata}))


def _restore(path: Path, model: nn.Module, optimizers: Sequence[Optimizer]) -> History:
    weights, states = {}, [dict[int, Any]() for _ in optimizers]
    try:
        with safe_open(path, framework="pt") as saved:
            history = json.loads(saved.metadata()["history"])
            for key in saved.keys():  # noqa: SIM118 (it is no mapping)
                owner, name = key.split("/", 1)
                if owner == "model":
                    weights[name] = saved.get_tensor(key)
                else:
                    parameter, name = name.split("/")
                    states[int(owner)].setdefault(int(parameter), {})[name] = saved.get_tensor(key).clone()
    except SafetensorError as error:
        raise WmlibError(f"{path} is damaged ({first_line(error)}): delete it to train from the start") from error
    model.load_state_dict(weights)
    for optimizer, state in zip(optimizers, states, strict=True):
        groups = list(optimizer.param_groups)
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
        optimizer.param_groups = groups  # loading copies them, and the schedule holds the originals
    return history
