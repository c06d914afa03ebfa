import jax
import numpy as np

from sonax.layers.activations import elu


def test_elu_has_a_slope_where_an_exponential_would_overflow():
    values, slopes = jax.vmap(jax.value_and_grad(elu))(np.float32([-np.log(2), 3, 200]))
    np.testing.assert_allclose([values, slopes], [[-0.5, 3, 200], [0.5, 1, 1]], atol=1e-6)
