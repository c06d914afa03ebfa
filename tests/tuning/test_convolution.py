import numpy as np
import pytest

from sonax.layers.convolution import Conv
from sonax.layers.weights import assemble, skeleton
from sonax.tuning.convolution import WinogradConv


@pytest.mark.parametrize("steps", [1, 4, 11])
def test_winograd_equals_the_sum_over_three_taps(steps):
    rng = np.random.default_rng(steps)
    x_BTC, kernel_3IO, bias = (rng.normal(size=shape).astype(np.float32) for shape in ((2, steps, 5), (3, 5, 7), 7))
    real_BT = np.arange(steps) < np.array([[steps], [steps // 2]])
    wide_BTC = np.pad(x_BTC * real_BT[..., None], ((0, 0), (1, 1), (0, 0)))
    wanted = sum(wide_BTC[:, tap : tap + steps] @ kernel_3IO[tap] for tap in range(3)) + bias
    plain = assemble(skeleton(Conv, 5, 7, 3), {"kernel": kernel_3IO, "bias": bias})
    for conv in (plain, WinogradConv(plain)):
        np.testing.assert_allclose(conv.centred(x_BTC, real_BT), wanted, atol=2e-5)


@pytest.mark.parametrize(("size", "stride", "steps"), [(2, 1, 8), (2, 1, 3), (10, 5, 6), (6, 2, 5)])
def test_winograd_equals_the_sum_over_strided_taps(size, stride, steps):
    rng = np.random.default_rng(steps)
    x_BTC, kernel_WIO = (np.float32(rng.normal(size=s)) for s in ((2, (steps - 1) * stride + size, 5), (size, 5, 7)))
    wanted = sum(x_BTC[:, tap::stride][:, :steps] @ kernel_WIO[tap] for tap in range(size))
    plain = assemble(skeleton(Conv, 5, 7, size, stride=stride, use_bias=False), {"kernel": kernel_WIO})
    np.testing.assert_allclose(WinogradConv(plain)(x_BTC), wanted, atol=5e-5)
