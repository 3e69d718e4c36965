"""What a section is told by the command line."""

from dataclasses import dataclass
from pathlib import Path

import torch

from raysearch.pretraining.candidates import Candidate
from raysearch.search.spaces import Space, load_space


@dataclass(frozen=True)
class Setting:
    device: torch.device
    tiny: bool
    compiled: bool
    data_dir: Path | None
    only: list[str]
    seed: int
    max_steps: int | None
    work_dir: Path | None

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def width(self) -> int:
        return 16 if self.tiny else 256

    def space(self, name: str) -> Space:
        return load_space(name).replace(width=self.width)

    def candidates(self, name: str, n_models: int, **changes: object) -> list[Candidate]:
        return [each.replace(**changes) for each in self.space(name).candidates[:n_models]]
