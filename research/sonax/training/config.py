"""The `train` section of a recipe."""

import dataclasses
import math
from typing import Literal

from sonax.sharding import MeshConfig

_POSITIVE = ("steps", "accumulate", "row_multiple", "log_every", "save_every", "max_skipped", "learning_rate", "clip")


@dataclasses.dataclass(frozen=True, kw_only=True)
class LoraConfig:
    rank: int = 0  # none
    targets: tuple[str, ...] = ("*.attention.*", "*.cross.*", "*mlp.*")  # patterns of the paths of linear layers
    rate_scale: float = 10.0  # adapters learn at so many times `learning_rate`

    def __post_init__(self) -> None:
        if self.rank < 0 or self.rate_scale <= 0:
            raise ValueError("rank cannot be negative, and rate_scale must be positive")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainConfig:
    steps: int = 1000
    seed: int = 0
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: float = 3e-3
    schedule: Literal["cosine", "linear", "inverse_sqrt"] = "cosine"
    warmup: float = 0.05
    final_rate: float = 0.0
    betas: tuple[float, float] = (0.9, 0.98)
    weight_decay: float = 0.05
    decay_embeddings: bool = True  # and the other matrices that are not projections
    clip: float = 1.0
    ema: float = 0.0
    accumulate: int = 1
    row_multiple: int = 4
    window_shards: int | None = None  # how many shards are shuffled together; by default it follows their size
    dtype: Literal["float32", "bfloat16"] = "float32"
    freeze: tuple[str, ...] = ()
    init_only: tuple[str, ...] = ()
    lora: LoraConfig = LoraConfig()
    mesh: MeshConfig = MeshConfig()
    log_every: int = 25
    save_every: int = 500
    keep: int = 2
    max_skipped: int = 10
    profile_at: int | None = None
    peak_tflops: float | None = None

    def __post_init__(self) -> None:
        for name in _POSITIVE:
            if getattr(self, name) <= 0:
                raise ValueError(f"{name} must be positive, got {getattr(self, name)}")
        if self.window_shards is not None and self.window_shards < 1:
            raise ValueError(f"window_shards must be positive, got {self.window_shards}")
        if self.keep < 2:
            raise ValueError("keep must be at least 2, so that a damaged checkpoint is never the only one")
        if not 0 <= self.ema < 1 or self.warmup < 0 or not 0 <= self.seed < 2**31:
            raise ValueError("ema must be in [0, 1), seed in [0, 2**31), and warmup not negative")

    def rows_for(self, shards: int) -> int:
        """What divides the rows of every batch, when they are spread over so many devices."""
        return math.lcm(self.row_multiple, shards * self.accumulate)

    @property
    def warmup_steps(self) -> int:
        """`warmup` is a share of the steps if below 1, else a number of them."""
        return max(1, round(self.warmup * self.steps if self.warmup < 1 else self.warmup))


# These may change when a run resumes.
HARMLESS = ("steps", "mesh", "log_every", "save_every", "keep", "max_skipped", "profile_at", "peak_tflops")
