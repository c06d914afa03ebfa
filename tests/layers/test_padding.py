import jax.numpy as jnp
import numpy as np
import pytest

from sonax.layers.padding import ReflectPadding


@pytest.mark.parametrize(("causal", "left", "right"), [(False, 3, 2), (True, 5, 0)])
def test_each_row_is_reflected_at_its_own_end(causal, left, right):
    x_BT1, lengths = np.arange(1.0, 25).reshape(2, 12, 1), [12, 8]
    wide_BT1 = ReflectPadding(jnp.array(lengths), causal).extend(jnp.array(x_BT1), context=5, stride=3)
    for row, length in enumerate(lengths):
        wanted = np.pad(x_BT1[row, :length, 0], (left, right + -length % 3), "reflect")
        np.testing.assert_array_equal(wide_BT1[row, : len(wanted), 0], wanted)
