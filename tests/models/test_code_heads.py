import jax.numpy as jnp
import numpy as np
import pytest

from sonax.layers.weights import assemble, initialise
from sonax.models.code_heads import CodeVectors, DepthHead


@pytest.mark.parametrize(("drawn", "wanted"), [(0, [2] * 6), (2, [2, 2, 1, 2, 1, 2]), (9, [2] * 6)])
def test_codes_that_are_not_drawn_keep_their_sum_near_that_of_their_means(drawn, wanted):
    """Codes lie at -1, 0 and 1 with a mean of 0.4, so the sums to follow are 0.4, 0.8, 1.2 and 1.6."""
    skeleton = DepthHead(CodeVectors([1, 5], 3, 1), width=2, hidden=2, input_dropout=0, dropout=0)
    points = np.tile(np.array([[-1.0], [0.0], [1.0]]), (6, 1, 1))
    head = assemble(skeleton, initialise(skeleton, 0, {"vectors.points": points}))

    def pick(logits_BKV, books_K):
        return jnp.array([[2]]), jnp.array([[[0.2, 0.8, 1.0]]])

    assert head.sample(jnp.ones((1, 2)), pick, drawn)[0].tolist() == wanted
