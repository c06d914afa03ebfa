"""The delay pattern: codebook k runs `delays[k]` steps late, so fine codes can see coarse ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def extra_steps(delays: Sequence[int]) -> int:
    """Steps beyond a clip's frames: those that flush the delays, or else one to say that it has ended."""
    return max(*delays, 1)


def delay(codes_TK: np.ndarray, delays: Sequence[int], pad_id: Any) -> np.ndarray:
    """No code is dropped. Gaps hold `pad_id`, which must lie outside the codebook.

    >>> delay(np.array([[1, 2], [3, 4]]), (0, 1), pad_id=9).tolist()
    [[1, 9], [3, 2], [9, 4]]
    """
    steps_TK = np.full((len(codes_TK) + extra_steps(delays), len(delays)), pad_id, np.asarray(pad_id).dtype)
    steps_TK[np.arange(len(codes_TK))[:, None] + delays, np.arange(len(delays))] = codes_TK
    return steps_TK


def undelay(steps_TK: np.ndarray, delays: Sequence[int], frames: int) -> np.ndarray:
    """The first `frames` frames of a delayed sequence.

    >>> undelay(np.array([[1, 9], [3, 2], [9, 4]]), (0, 1), frames=2).tolist()
    [[1, 2], [3, 4]]
    """
    return steps_TK[np.arange(frames)[:, None] + delays, np.arange(len(delays))]
