"""Configurations by name, and the sets of them that the notebooks compare."""

from itertools import product
from typing import Any

from wmlib.core.errors import check_choice
from wmlib.core.settings import get_profile
from wmlib.nback.config import CELL_NAMES, RECIPES, Config
from wmlib.nback.data.stimuli import BUILT_IN
from wmlib.nback.data.trials import FEATURES

# With a readout that sees location, the nine tasks can be trained in equal shares.
_QUADRANTS = Config(regime="MTMF", width=128, readout="quadrants", location_weight=1)
PRESETS = {
    "specified": Config(),
    "smoke": Config(
        regime="MTMF",
        width=16,
        steps=20,
        batch=32,
        categories=("car", "chair"),
        views=4,
    ),
    "laptop": Config(regime="MTMF", width=128),
    "paper": Config(regime="MTMF"),
    "quadrants": _QUADRANTS,
    "scarce": _QUADRANTS.replace(bottleneck=1),
}
# The pairs of a dataset and a recipe that each profile's notebooks report.
_CONDITIONS = {
    "smoke": [("renders", "muon")],
    "laptop": [("renders", "muon")],
    "paper": list(product(["renders", "eth80"], RECIPES)),
}
# A step of spatial attention costs five of the others, and it is only illustrated.
_LAPTOP_SPATIAL_STEPS = 400


def preset(name: str | None = None, **changes: Any) -> Config:
    """A configuration by its name, with any changes.

    Parameters
    ----------
    name : str, optional
        "specified" is the specification's model. "smoke", "laptop" and "paper" are
        the profiles' sizes. "quadrants" is "laptop" with the 2×2 readout and the tasks
        in equal shares, and "scarce" adds the bottleneck at which the gate gains most.
        By default it is `WMLIB_PROFILE`, or else "laptop".
    **changes : optional
        Any settings of `Config`.

    Returns
    -------
    Config

    Examples
    --------
    >>> from wmlib import nback
    >>> config = nback.preset("laptop", cell="lstm")
    >>> config.cell, config.width, len(config.tasks)
    ('lstm', 128, 9)
    """
    name = name or get_profile().name
    check_choice("preset", name, list(PRESETS))
    if changes.get("dataset", "renders") not in BUILT_IN:
        changes.setdefault("categories", ())  # a preset's are built-in ones
    return PRESETS[name].replace(**changes)


def experiment(
    profile: str | None = None, models: tuple[str, ...] = ("baseline", "channel")
) -> list[Config]:
    """What a profile compares: the `models`, under each of its datasets and recipes."""
    name = get_profile(profile).name
    configs = []
    for (dataset, recipe), model in product(_CONDITIONS[name], models):
        config = preset(name, dataset=dataset, recipe=recipe, model=model)
        if name == "laptop" and model == "spatial":
            config = config.replace(steps=_LAPTOP_SPATIAL_STEPS)
        configs.append(config)
    return configs


def grid(profile: str | None = None, full: bool = True) -> list[Config]:
    """The baseline and the gated model, with every cell and in every regime.

    STSF has a network for each feature. Unless `full`, the grid is only a part:
    MTMF for every cell, and STSF for the GRU.
    """
    base = preset(get_profile(profile).name)
    regimes = [base.replace(regime="MTMF"), base.replace(regime="STMF")]
    regimes += [base.replace(regime="STSF", feature=feature) for feature in FEATURES]

    configs = []
    for config, cell, model in product(regimes, CELL_NAMES, ["baseline", "channel"]):
        is_in_part = config.regime == "MTMF" or (
            config.regime == "STSF" and cell == "gru"
        )
        if full or is_in_part:
            configs.append(config.replace(cell=cell, model=model))
    return configs
