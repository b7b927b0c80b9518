"""What the three studies' configurations share."""

import dataclasses
import difflib
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

from wmlib.core.errors import WmlibError


@dataclasses.dataclass(frozen=True)
class Settings(ABC):
    dataset: str

    @property
    @abstractmethod
    def is_folder(self) -> bool:
        """Whether the dataset is the reader's own."""

    @property
    def dataset_name(self) -> str:
        return Path(self.dataset).resolve().name if self.is_folder else self.dataset

    def explicit(self) -> dict[str, Any]:
        """The settings, with no default left for later code to fill, and paths that work from any folder."""
        settings = dataclasses.asdict(self)
        for name in "dataset", "backbone_file":
            if settings.get(name) and (name != "dataset" or self.is_folder):
                settings[name] = str(Path(settings[name]).expanduser().resolve())
        return settings

    def replace(self, **changes: Any) -> Self:
        names = [field.name for field in dataclasses.fields(self)]
        for name in changes.keys() - names:
            near = difflib.get_close_matches(name, names, n=1)
            remedy = f"did you mean {near[0]}?" if near else f"choose from {', '.join(names)}"
            raise WmlibError(f"unknown parameter {name!r}: {remedy}")
        return dataclasses.replace(self, **changes)
