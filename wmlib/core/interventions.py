"""Changing a stage's output while a network runs: lesions, clamps, pushes and noise."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wmlib.core.errors import WmlibError, check_choice, check_count

Values = float | np.ndarray | Tensor


@contextmanager
def intervene(
    model: nn.Module,
    stage: str,
    *,
    lesion: bool = False,
    clamp: Values | None = None,
    add: Values | None = None,
    noise: float = 0.0,
    units: Sequence[int] | np.ndarray | slice | None = None,
    step: int | None = None,
    seed: int | None = 0,
) -> Iterator[None]:
    """Inside the block, the stage's output is changed before anything else reads it.

    `lesion` sets it to zero and `clamp` to a value; `add` pushes it; `noise` adds Gaussian noise of that many
    times its root mean square in each trial. `units` limits the change along the last axis, and `step` to one
    time step. On a recurrent `cell(x, state)`, the changed output also replaces its copy in the state, so the
    change is carried on. The noise comes from `seed`, or with `None` from torch's own generator.
    """
    modules = {name: module for name, module in model.named_modules() if name}
    check_choice("stage", stage, modules)
    if lesion and clamp is not None:
        raise WmlibError("a lesion clamps the stage to 0: give lesion or clamp, not both")
    if not noise >= 0:
        raise WmlibError(f"noise is {noise}: give a number of 0 or more")
    if step is not None:
        check_count("step", step, least=0)
    generator = None if seed is None else torch.Generator().manual_seed(seed)
    now: int | None = None  # the step that a recurrent stage has reached; None for any other stage
    reached, ran = -1, False

    def count(_module: nn.Module, inputs: tuple[Any, ...]) -> None:
        nonlocal now
        now = 0 if len(inputs) == 2 and inputs[1] is None else None if now is None else now + 1

    def changed(signal: Tensor) -> Tensor:
        where = (..., slice(None) if units is None else units)
        if step is not None and now is None:
            where = (slice(None), step, *where)  # type: ignore[assignment]
        part = signal[where]
        if lesion or clamp is not None:
            part = torch.as_tensor(0.0 if clamp is None else clamp).to(part).expand_as(part)
        if add is not None:
            part = part + torch.as_tensor(add).to(part).expand_as(part)
        if noise:
            size = signal.flatten(1).square().mean(1).sqrt().view(-1, *[1] * (part.ndim - 1))
            draws = torch.randn_like(part) if generator is None else torch.randn(part.shape, generator=generator)
            part = part + noise * size * draws.to(part)
        result = signal.clone()
        result[where] = part
        return result

    def change(_module: nn.Module, _inputs: Any, output: Any) -> Any:
        nonlocal reached, ran
        ran = True
        signal = output[0] if isinstance(output, tuple) else output
        if step is not None and now is None and signal.ndim < 3:
            raise WmlibError(f"{stage} has shape {tuple(signal.shape)}, with no time axis: leave out step")
        if step is not None and now is not None:
            reached = max(reached, now)
            if now != step:
                return output
        try:
            result = _with_replaced(output, signal, changed(signal))
        except (IndexError, RuntimeError) as error:
            shape = tuple(signal.shape)
            raise WmlibError(f"{stage} has shape {shape}, which the change does not fit ({error})") from error
        if now is not None and "." not in stage and not _holds(output[1], signal):
            raise WmlibError(
                f"the output of {stage} is no part of its state, so a change would not be remembered: "
                "pass the state through an nn.Identity inside it, and change that stage"
            )
        return result

    with (
        modules[stage.split(".")[0]].register_forward_pre_hook(count),
        modules[stage].register_forward_hook(change, prepend=True),
    ):
        yield
    if not ran:
        raise WmlibError(
            f"{stage} did not run inside the block, so nothing was changed: cached features skip early stages"
        )
    if step is not None and 0 <= reached < step:
        raise WmlibError(f"step {step} is past the end of a trial, so nothing was changed: give 0 to {reached}")


def _with_replaced(nested: Any, old: Tensor, new: Tensor) -> Any:
    if isinstance(nested, tuple | list):
        return getattr(nested, "_make", type(nested))(_with_replaced(part, old, new) for part in nested)
    return new.reshape(nested.shape) if _holds(nested, old) else nested


def _holds(nested: Any, signal: Tensor) -> bool:
    """By value, since `nn.GRU` returns its state as a copy of its output, in another shape."""
    if isinstance(nested, tuple | list):
        return any(_holds(part, signal) for part in nested)
    return nested is signal or (isinstance(nested, Tensor) and torch.equal(nested.flatten(), signal.flatten()))
