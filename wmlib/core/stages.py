"""A stage is a named submodule. Shape tracing, recording and interventions all reach stages through forward hooks."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from wmlib.core.errors import check_choice


@contextmanager
def capture(model: nn.Module, stages: Iterable[str] | None = None) -> Iterator[dict[str, Tensor]]:
    """Inside the block, the dictionary fills with the stages' outputs, in the order of the pass.

    By default the stages are the model's `nn.Identity` modules. A stage that runs again keeps its last output.
    """
    modules = {name: module for name, module in model.named_modules() if name}
    if stages is None:
        stages = [name for name, module in modules.items() if isinstance(module, nn.Identity)]
    seen: dict[str, Tensor] = {}

    def keep(name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
        seen[name] = (
            (output[0] if isinstance(output, tuple) else output).detach().clone()
        )  # later stages may work in place

    with ExitStack() as hooks:
        for name in stages:
            check_choice("stage", name, modules)
            hooks.enter_context(modules[name].register_forward_hook(partial(keep, name)))
        yield seen


def trace(model: nn.Module, *inputs: Tensor) -> pd.DataFrame:
    """The shape at every stage of one real forward pass."""
    with torch.no_grad(), capture(model) as seen:
        model(*inputs)
    return pd.DataFrame({"shape": [tuple(output.shape) for output in seen.values()]}, pd.Index(seen, name="stage"))
