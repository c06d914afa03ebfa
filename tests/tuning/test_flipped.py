import numpy as np
import pytest
from flax import nnx

from sonax.layers.convolution import Conv
from sonax.tuning import flipped, target

pytestmark = pytest.mark.skipif(not target.on_cpu(), reason="only a CPU flips kernels")
X_BTC = np.float32(np.random.default_rng(0).normal(size=(2, 12, 256)))


@pytest.fixture(autouse=True)
def onednn(monkeypatch):
    monkeypatch.setattr(target, "_cpu_flags", lambda: {"avx2"})


def flip(layer):
    """Its kernel as it was."""
    kernel = np.array(layer.kernel[...])
    flipped.with_flipped_kernels(layer)
    assert layer.kernel.shape[0] == kernel.shape[-1]
    return kernel


def test_a_flipped_dense_layer_equals_numpys():
    kernel_CF = flip(layer := nnx.Linear(256, 1100, bias_init=nnx.initializers.ones, rngs=nnx.Rngs(0)))
    np.testing.assert_allclose(layer(X_BTC), X_BTC @ kernel_CF + 1, atol=1e-5)


@pytest.mark.parametrize(("size", "stride"), [(7, 1), (4, 2)])
def test_a_flipped_convolution_equals_numpys(size, stride):
    kernel_WCF = flip(layer := Conv(256, 300, size, stride=stride, rngs=nnx.Rngs(0)))
    windows_BTCW = np.lib.stride_tricks.sliding_window_view(X_BTC, size, axis=1)[:, ::stride]
    np.testing.assert_allclose(layer(X_BTC), np.einsum("btcw,wcf->btf", windows_BTCW, kernel_WCF), atol=1e-5)
