"""The three sizes at which every notebook runs. What a size means for a study is that study's preset."""

import os
from dataclasses import dataclass

from wmlib.core.errors import check_choice


@dataclass(frozen=True)
class Profile:
    name: str
    cpu_seeds: int
    gpu_seeds: int
    trials: int  # evaluated for each task and split
    episodes: int = 600  # evaluated for each way and shot

    @property
    def seeds(self) -> tuple[int, ...]:
        from wmlib.core.device import pick_device

        return tuple(range(self.gpu_seeds if pick_device().type == "cuda" else self.cpu_seeds))


PROFILES = {
    "smoke": Profile("smoke", cpu_seeds=2, gpu_seeds=2, trials=16, episodes=8),
    "laptop": Profile("laptop", cpu_seeds=3, gpu_seeds=3, trials=400, episodes=200),
    "paper": Profile("paper", cpu_seeds=3, gpu_seeds=5, trials=1000),
}


def get_profile(name: str | None = None) -> Profile:
    """The named profile, else the one in `WMLIB_PROFILE`, else `laptop`."""
    name = name or os.environ.get("WMLIB_PROFILE") or "laptop"
    check_choice("profile", name, PROFILES)
    return PROFILES[name]
