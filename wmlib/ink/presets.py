"""Named configurations.

- `small`, `default` and `large` are the specification's three sizes.
- `slim` and `wide` are the wide network, sized for a CPU and for a GPU.
- `crohme` and `paper` are the two stages of the shipped stroke model's training.
- `pixels` is the shipped pixel model: larger, with more symbols, and sized for a GPU.
- `smoke`, `laptop` and `paper` fit the profiles of those names.
- `finetune` goes on from a shipped model, on a folder of your own.
"""

from typing import Any

from wmlib.core.errors import WmlibError, check_choice
from wmlib.core.settings import get_profile
from wmlib.ink.config import NETWORK, Config

_SLIM = Config(
    network="wide",
    canvas=(104, 544),
    symbol_size=13,
    channels=(16, 48, 96),
    blocks=(0, 1, 1),
    context_layers=2,
    coverage=2,
    width=128,
    heads=4,
    layers=3,
    feedforward=384,
    dropout=0.0,
    recipe="muon",
    steps=9000,
    batch=48,
    warm_up=50,
    rate=0.012,
    symbol_map=1.0,
)
_TINY = _SLIM.replace(
    channels=(8, 32, 64),
    blocks=(0, 0, 1),
    context_layers=1,
    coverage=1,
    width=64,
    layers=2,
    feedforward=192,
)
_CROHME = _SLIM.replace(dataset="crohme", renamed=0.3, typeset=0.5)
PRESETS = {
    "small": Config(width=256, heads=4, layers=2, feedforward=1024),
    "default": Config(),
    "large": Config(width=768, heads=12, layers=6, feedforward=3072),
    "slim": _SLIM,
    "wide": _SLIM.replace(
        canvas=(192, 1024),
        symbol_size=26,
        channels=(32, 64, 128, 256),
        blocks=(0, 2, 2, 2),
        width=256,
        heads=8,
        feedforward=1024,
        dropout=0.1,
        directions=2,
        steps=16_000,
        batch=128,
    ),
    "smoke": _TINY.replace(steps=5, batch=2, warm_up=1, context_layers=0),
    "laptop": _TINY.replace(
        steps=1470, batch=32, warm_up=20, rate=0.02, symbol_size=12
    ),
    "crohme": _CROHME,
    "paper": _CROHME.replace(
        start="crohme", directions=2, everyday=0.2, steps=2646, rate=0.004
    ),
    "pixels": _SLIM.replace(
        dataset="crohme-plus",
        renamed=0.35,
        typeset=0.4,
        everyday=0.012,
        photographed=0.55,
        canvas=(160, 800),
        symbol_size=18,
        channels=(32, 96, 192),
        blocks=(0, 1, 2),
        context_layers=3,
        width=256,
        heads=8,
        feedforward=768,
        dropout=0.1,
        directions=2,
        steps=14_000,
        batch=256,
        warm_up=200,
        rate=0.006,
        decay=0.05,
    ),
    "finetune": _SLIM.replace(
        start="shipped",
        directions=2,
        everyday=0.1,
        steps=147,
        batch=16,
        warm_up=10,
        rate=0.001,
    ),
}
_TEST_SETS: dict[str, dict[str, int | None]] = {
    "smoke": {"typeset": 12},
    "laptop": {"typeset": 500},
    "paper": {
        "typeset": 500,
        "crohme2013": None,
        "crohme2014": None,
        "crohme2016": None,
    },
}


def preset(name: str | None = None, **changes: Any) -> Config:
    """A named configuration, with some of its settings changed.

    Parameters
    ----------
    name : str, optional
        "small", "default" or "large" as specified; "slim", "wide", "crohme", "pixels"
        or "finetune"; or a profile's name. By default, that of the current profile.
    **changes : Any
        Any fields of `Config`. Those of the network cannot change if training goes on
        from another run (`start`).

    Returns
    -------
    Config
        What `train` takes.

    Examples
    --------
    >>> from wmlib import ink
    >>> config = ink.preset("small", steps=500)
    >>> config.width, config.layers, config.steps
    (256, 2, 500)
    """
    name = name or get_profile().name
    check_choice("preset", name, PRESETS)
    config = PRESETS[name].replace(**changes)
    for setting in NETWORK:
        if config.start and setting in changes:
            raise _cannot_change(setting, config.start)
    return config


def check_start(config: Config, parent: Config) -> None:
    """Refuse a choice of network that would be lost, as `parent`'s takes its place.

    A `Config` does not know which of its settings were chosen. They are taken to be
    those that set it apart from the preset that it is most like.
    """
    differences = [_network_differences(config, one) for one in PRESETS.values()]
    chosen = min(differences, key=len)
    for setting in _network_differences(config, parent):
        if setting in chosen:
            raise _cannot_change(setting, config.start)


def _network_differences(first: Config, second: Config) -> list[str]:
    return [name for name in NETWORK if getattr(first, name) != getattr(second, name)]


def _cannot_change(setting: str, start: str | None) -> WmlibError:
    return WmlibError(
        f"{setting} cannot change, since training goes on from {start}: "
        "leave it out, or set start to ''"
    )


def test_sets(profile: str | None = None) -> dict[str, int | None]:
    """What a profile is scored on: each `name` and `count` for `load_test_set`."""
    return dict(_TEST_SETS[get_profile(profile).name])
