"""Making a run's network: the configuration's, or one of the reader's own."""

from collections.abc import Callable

import torch

from wmlib.core.device import seed_torch
from wmlib.core.errors import WmlibError, first_line
from wmlib.nback.config import Config
from wmlib.nback.model import NBackModel, Whitening, build_model

Builder = Callable[[Config], NBackModel]


def initial_model(
    config: Config, seed: int, builder: Builder | None = None
) -> NBackModel:
    """The network that this seed's training starts from."""
    seed_torch(seed)
    return build_network(config, builder)


def build_network(config: Config, builder: Builder | None) -> NBackModel:
    if builder is None:
        network = build_model(config)
    else:
        network = builder(config)
        _check_own_network(network, config.task_size)
        _check_settings_reach(network, config)
    if config.whiten:
        if network.spatial is not None:
            raise WmlibError(
                "spatial attention cannot read whitened features: set whiten to 0"
            )
        network.reduce.whitening = Whitening(network.backbone.channels, config.whiten)
    return network


def _check_settings_reach(network: NBackModel, config: Config) -> None:
    """Tables name a run by these settings, so its network must really have them."""
    is_lost = {
        "readout": config.readout != Config.readout and network.readout is None,
        "bottleneck": config.bottleneck is not None and network.bottleneck is None,
        "memory_noise": config.memory_noise and not getattr(network.cell, "noise", 0),
        "responses": config.responses != Config.responses
        and network.classifier.out_features != len(config.answers),
    }
    for setting in filter(is_lost.get, is_lost):
        raise WmlibError(
            f"your network does not follow the setting {setting}: "
            "leave that out, or build it with nback.build_model(config, gate=…)"
        )


@torch.no_grad()
def _check_own_network(network: object, task_size: int) -> None:
    """Try it on a few trials, so that a slip gets a message before any training."""
    if not isinstance(network, NBackModel):
        raise WmlibError(
            f"the builder gave a {type(network).__name__}, not a whole network: "
            "give a function of the configuration that returns "
            "nback.build_model(config, gate=…, cell=…)"
        )
    weight = network.reduce.linear.weight
    width = len(weight)
    features = weight.new_zeros(3, 2, width)
    task = weight.new_ones(3, task_size)
    try:
        network.eval().respond(features, task)
    except (RuntimeError, TypeError, ValueError) as error:
        raise WmlibError(
            f"your network failed on a trial ({first_line(error)}): "
            "a gate(features, task) returns the features, and a cell(x, state) takes "
            f"{width + task_size} inputs and returns (an output of {width}, the state)"
        ) from error
