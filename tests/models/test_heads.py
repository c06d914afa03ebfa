import types

import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from sonax.models.heads import HeadConfig
from sonax.models.heads.depth import DepthHead
from sonax.tokens.codes import CodeSpace


@pytest.mark.parametrize(("drawn", "wanted"), [(0, [2] * 6), (2, [2, 2, 1, 2, 1, 2]), (9, [2] * 6)])
def test_codes_that_are_not_drawn_keep_their_sum_near_that_of_their_means(drawn, wanted):
    """Codes lie at -1, 0 and 1 with a mean of 0.4, so the sums to follow are 0.4, 0.8, 1.2 and 1.6."""
    codes = CodeSpace(size=3, spaces=(1, 5), width=2, frame_rate=1, fingerprint="")
    head = DepthHead(HeadConfig(width=2, codes=codes, hidden=2, vector_width=1), rngs=nnx.Rngs(0))
    head.vectors.points[...] = jnp.tile(np.array([[-1.0], [0.0], [1.0]]), (6, 1, 1))
    sampler = types.SimpleNamespace(
        drawn_codebooks=drawn, draw=lambda *_: (jnp.array([[2]]), jnp.array([[[0.2, 0.8, 1.0]]]))
    )
    assert head.sample(jnp.ones((1, 2)), sampler)[0].tolist() == wanted
