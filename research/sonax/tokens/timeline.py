"""Which text token is being spoken at each moment of each codec frame."""

import numpy as np

# The moments that a frame looks at, in frames from its start: four within it and one on either side.
MOMENTS = np.array([-0.25, 0.125, 0.375, 0.625, 0.875, 1.25])
CLOCK_WIDTH = 3


def timeline(durations_S: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The token at each moment, (steps, moments), and a clock for it, (steps, moments, 3).

    Durations are in frames. The clock holds how far through the token the moment is, the log of the
    token's duration, and whether the text is over.

    >>> tokens, clock = timeline(np.array([0.5, 0.0, 1.5]), 2)
    >>> tokens.tolist(), clock[1, :, 2].tolist()
    ([[0, 0, 0, 2, 2, 2], [2, 2, 2, 2, 2, 2]], [0.0, 0.0, 0.0, 0.0, 0.0, 1.0])
    """
    ends_S = np.cumsum(durations_S, dtype=np.float64)
    times_TQ = np.maximum(np.arange(steps)[:, None] + MOMENTS, 0)
    tokens_TQ = np.minimum(np.searchsorted(ends_S, times_TQ, side="right"), len(ends_S) - 1)
    lasting_TQ = np.maximum(durations_S[tokens_TQ], 0.1)
    through_TQ = np.clip(1 - (ends_S[tokens_TQ] - times_TQ) / lasting_TQ, 0, 1)
    clock = np.stack([through_TQ, np.log(lasting_TQ), times_TQ >= ends_S[-1]], axis=-1)
    return tokens_TQ.astype(np.int32), clock.astype(np.float32)
