"""What a model needs to know of a codec."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class CodeSpace:
    size: int  # codes in each codebook
    spaces: tuple[int, ...]  # codebooks in each quantizer
    width: int  # of the quantizers' vectors, side by side
    frame_rate: float
    fingerprint: str  # equal for two codecs whose codes mean the same

    @property
    def codebooks(self) -> int:
        return sum(self.spaces)
