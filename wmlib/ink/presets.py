"""Named configurations: the specification's three sizes, the wide ones beside them, and one for each profile."""

from typing import Any

from wmlib.core.errors import check_choice
from wmlib.core.profiles import get_profile
from wmlib.ink.config import Config

_SLIM = Config(
    network="wide",
    canvas=(104, 544),
    symbol_size=13,
    channels=(16, 48, 96),
    blocks=(0, 1, 2),
    context_layers=1,
    width=128,
    heads=4,
    layers=3,
    feedforward=384,
    dropout=0.0,
    recipe="muon",
    batch=48,
    warm_up=50,
    symbol_map=1.0,
)
_CROHME: dict[str, Any] = {"dataset": "crohme", "renamed": 0.3, "typeset": 0.5}
PRESETS = {"slim": _SLIM, "paper": _SLIM.replace(**_CROHME)}


def preset(name: str | None = None, **changes: Any) -> Config:
    """The named configuration, or else the current profile's, with these settings changed."""
    name = name or get_profile().name
    check_choice("preset", name, PRESETS)
    return PRESETS[name].replace(**changes)
