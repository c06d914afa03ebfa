import jax
import numpy as np
import pytest
from flax import nnx

from sonax.tuning import products, target


@pytest.mark.parametrize("flags", [set(), {"avx2"}])
def test_a_dense_layer_and_its_gradients_equal_numpys_on_any_cpu(flags, monkeypatch):
    monkeypatch.setattr(target, "_cpu_flags", lambda: flags)
    rng = np.random.default_rng(0)
    x_BTD, kernel_DF, slope_BTF = (np.float32(rng.normal(size=s)) for s in ((2, 9, 12), (12, 20), (2, 9, 20)))

    def dense(x_BTD, kernel_DF):
        layer = nnx.Linear(12, 20, use_bias=False, kernel_init=lambda *_: kernel_DF, rngs=nnx.Rngs(0))
        products.flatten_products(layer, training=True)
        return layer(x_BTD)

    y_BTF, pull_back = jax.vjp(dense, x_BTD, kernel_DF)
    wanted = x_BTD @ kernel_DF, slope_BTF @ kernel_DF.T, np.einsum("btd,btf->df", x_BTD, slope_BTF)
    for found, each in zip((y_BTF, *pull_back(slope_BTF)), wanted, strict=True):
        np.testing.assert_allclose(found, each, atol=1e-5)
    np.testing.assert_allclose(jax.jvp(lambda x: dense(x, kernel_DF), [x_BTD], [x_BTD])[1], wanted[0], atol=1e-5)
