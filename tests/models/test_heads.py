import types

import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from sonax.errors import InputError
from sonax.models.heads import HeadConfig
from sonax.models.heads.depth import DepthHead
from sonax.models.heads.residual import ResidualHead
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


def residual_head(spaces, **options):
    codes = CodeSpace(size=3, spaces=spaces, width=2 * len(spaces), frame_rate=1, fingerprint="")
    head = ResidualHead(HeadConfig(width=2, codes=codes, hidden=2, vector_width=1), rngs=nnx.Rngs(0), **options)
    head.eval()
    return head


def test_the_residual_head_scores_and_gives_what_its_codes_leave_over():
    """Its last layer starts at zero, so it predicts its bias: (1, -1) in units of 2."""
    head, states = residual_head((1, 5), coded=2, hidden=4, weight=3), jnp.ones((1, 2, 2))
    head.unit[...], head.residual.bias[...] = 2.0, jnp.array([1.0, -1.0])
    frames, real = np.array([[[0, 2, 0, 0, 2, 4], [1, 1, 0, 0, 9, 9]]], np.float32), np.array([[True, False]])
    of_codes = head.coarse.loss(states, frames[..., :2].astype(int), real)
    assert head.loss(states, frames, real) - of_codes == pytest.approx(3 * (0**2 + 3**2) / 2)

    sampler = types.SimpleNamespace(drawn_codebooks=0, draw=lambda *_: (jnp.array([[1]]), jnp.ones((1, 1, 3))))
    assert head.sample(states[:, 0], sampler).tolist() == [[1, 1, 0, 0, 2, -2]]
    assert head.blank.tolist() == [3, 3, 0, 0, 0, 0]
    np.testing.assert_array_equal(head.read(frames), head.read(frames * np.array([1, 1, 5, 5, 5, 5])))


def test_the_residual_head_draws_all_of_a_shallow_codec_and_some_of_each_quantizer():
    assert residual_head((1,)).coarse.config.codes.spaces == (1,)
    assert residual_head((1, 31)).coarse.config.codes.spaces == (1, 3)
    with pytest.raises(InputError, match="at least 2"):
        residual_head((1, 31), coded=1)
