import jax
import numpy as np
import pytest
from flax import nnx

from sonax.layers.waveform import Subsampler, WaveformConfig
from sonax.layers.weights import assemble, skeleton, weights_of
from sonax.tuning.subsampler import BlockedSubsampler


@pytest.mark.parametrize("norm", ["time", "channels"])
def test_blocks_give_what_the_whole_gives(norm):
    config = WaveformConfig(channels=(4,) * 5, kernels=(10, 3, 2, 3, 2), strides=(5, 2, 2, 2, 2), norm=norm, bias=True)
    rng, empty = np.random.default_rng(0), skeleton(Subsampler, config)
    plain = assemble(empty, {name: rng.normal(0, 0.5, x.shape).astype("f4") for name, x in weights_of(empty).items()})
    samples_1N1, lengths_1 = rng.normal(0.3, 1, (1, 31_003, 1)).astype("f4"), np.array([29_000])
    graph, state = nnx.split(plain)

    def both(state):
        module = nnx.merge(graph, state)
        return [run(samples_1N1, lengths_1)[:, : config.steps(29_000)] for run in (BlockedSubsampler(module), module)]

    np.testing.assert_allclose(*jax.jit(both)(state), atol=2e-4)
