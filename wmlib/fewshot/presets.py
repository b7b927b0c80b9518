"""The named presets, and what each profile compares."""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

from wmlib.core.backbones import DINOV2
from wmlib.core.errors import check_choice
from wmlib.core.settings import get_profile
from wmlib.fewshot.config import MEANS, METHODS, RESNET18, WHITENED, Config

PRESETS: dict[str, dict[str, Any]] = {
    "specified": {"method": "fsct_cosine_enhanced"},
    "authors": {"method": "fsct_cosine_table", "training": "joint"},
    "smoke": {"width": 8, "backbone_steps": 10},
    "laptop": {"width": 32, "backbone_steps": 200},
    "paper": {},
}
_MOST_STEPS = {"smoke": 10, "laptop": 200}
# The best of notebook 21's learning rates, by preset, dataset and backbone, where it
# is not the recipe's.
_TUNED_RATES: dict[tuple[str, str, str], dict[str, float]] = {
    ("laptop", "alphabets", "conv4"): {
        "fsct_softmax": 3e-3,
        "fsct_cosine": 3e-3,
        "fsct_cosine_enhanced": 1e-3,
    },
    ("paper", "alphabets", "conv4"): {
        "fsct_softmax": 3e-3,
        "fsct_cosine": 1e-3,
        "fsct_cosine_enhanced": 3e-4,
    },
    ("paper", "cifar-fs", DINOV2): {"fsct_cosine": 1e-3, "fsct_cosine_enhanced": 1e-4},
    ("paper", "cifar-fs", RESNET18): {
        "fsct_cosine_enhanced": 1e-4,
        "fsct_softmax_enhanced": 1e-4,
        "ctx_cosine": 1e-3,
        "ctx_cosine_enhanced": 1e-3,
    },
}


class Condition(NamedTuple):
    """A dataset and a backbone, with the methods that are compared on them."""

    settings: dict[str, Any]
    methods: tuple[str, ...]
    main: bool = True  # whether it is also ablated and looked into


_FSCT = ("fsct_cosine", "fsct_cosine_enhanced")
_CTX = ("ctx_softmax", "ctx_softmax_enhanced")
_SHORT_LIST = ("nearest_mean", "simpleshot", "fsct_softmax", *_FSCT, *_CTX)
_OF_THE_SPECIFICATION = tuple(method for method in METHODS if method not in WHITENED)
_CIFAR_DINOV2 = {"dataset": "cifar-fs", "backbone": DINOV2, "per_class": 30}
_OMNIGLOT_JOINT = {"dataset": "omniglot", "training": "joint", "way": 30}
_OMNIGLOT_BACKGROUND = {"dataset": "omniglot-background"}
_CONDITIONS = {
    "smoke": [Condition({}, _SHORT_LIST)],
    "laptop": [Condition({}, _SHORT_LIST)],
    "paper": [
        Condition({"backbone_steps": 400, "steps": 600}, _SHORT_LIST),
        Condition({"dataset": "cifar-fs", "backbone": RESNET18}, _OF_THE_SPECIFICATION),
        Condition(_CIFAR_DINOV2, MEANS + _FSCT, main=False),
        Condition({"dataset": "omniglot"}, _SHORT_LIST, main=False),
        Condition(_OMNIGLOT_JOINT, _FSCT, main=False),
        Condition(_OMNIGLOT_BACKGROUND, ("nearest_mean", *_FSCT), main=False),
    ],
}


def preset(name: str | None = None, **changes: Any) -> Config:
    """A named configuration. What you leave open is set to suit what you give.

    That holds for a later `replace` too, so `preset(name).replace(method=…)` is the
    same as `preset(name, method=…)`.

    Parameters
    ----------
    name : str, optional
        "specified" is the enhanced FSCT, and "authors" is Nguyen et al.'s original.
        "smoke", "laptop" and "paper" are the profiles' sizes, and the default is the
        current profile's.
    **changes : any
        Fields of `Config`, which override the preset's.

    Returns
    -------
    Config

    Examples
    --------
    >>> from wmlib import fewshot
    >>> config = fewshot.preset("laptop", method="ctx_softmax")
    >>> config.method, config.backbone, config.steps
    ('ctx_softmax', 'conv4', 200)
    """
    name = name or get_profile().name
    check_choice("preset", name, PRESETS)
    settings = PRESETS[name] | changes
    if settings.get("method") == "fsct_cosine_table":
        settings = {"way": 5, "shots": (5,), "queries": 5} | settings
    config = Config().replace(**settings)

    recipe = _recipe(config)
    if name in _MOST_STEPS:
        recipe["steps"] = min(recipe["steps"], _MOST_STEPS[name])
    if tuned_rate := _tuned_rate(name, config):
        recipe["rate"] = tuned_rate
    config = config.replace(**(recipe | settings))
    object.__setattr__(config, "_remake", partial(preset, name, **changes))  # frozen
    return config


def _recipe(config: Config) -> dict[str, Any]:
    """How this kind of model is best trained."""
    if config.method in WHITENED:  # variance adds nothing on the validation classes
        return {"steps": 200, "parts": ("covariance", "invariance", "dynamic_weight")}
    if config.method in MEANS and config.training == "frozen":
        return {"steps": 200}
    if not config.is_conv:
        return {"steps": 600, "rate": 3e-4}
    # Drawings are easily told apart five at a time, so they are trained among more.
    # A folder may not have that many classes.
    episodes = {} if config.is_folder else {"way": 20, "queries": 1}
    if config.training == "joint":
        return episodes | {"steps": 1000, "rate": 2e-3, "shots": (1,)}
    if config.is_ctx:
        return episodes | {"steps": 1500, "rate": 3e-3}
    return episodes | {"steps": 4000, "rate": 5e-4}


def _tuned_rate(name: str, config: Config) -> float | None:
    if config.training != "frozen":
        return None
    method = config.method
    # The invariance layer holds nearly all the new weights, so a variant without it
    # takes the original's rate.
    if "invariance" not in config.active_parts:
        method = method.removesuffix("_enhanced")
    rates = _TUNED_RATES.get((name, config.dataset, config.backbone), {})
    return rates.get(method)


def experiment(
    profile: str | None = None, methods: Collection[str] = METHODS, main: bool = False
) -> list[Config]:
    """The configurations with which a profile tests the specification.

    Parameters
    ----------
    profile : str, optional
        "smoke", "laptop" or "paper". By default, the current one.
    methods : collection of str
        Keep only these methods.
    main : bool
        Keep only the datasets and backbones on which the parts are ablated too.
    """
    name = get_profile(profile).name
    for method in methods:
        check_choice("method", method, METHODS)
    conditions = _CONDITIONS[name]
    if main:
        conditions = [condition for condition in conditions if condition.main]
    return [
        preset(name, method=method, **condition.settings)
        for condition in conditions
        for method in condition.methods
        if method in methods
    ]
