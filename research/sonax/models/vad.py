"""Silero's voice-activity detector: how likely each 32 ms of audio at 16 kHz is to be speech."""

import jax
import jax.numpy as jnp
from flax import nnx

RATE = 16_000
FRAME, CONTEXT = 512, 64  # samples; each frame is heard with the end of the one before
WIDTH = 128
_FOURIER = 256


class VoiceActivity(nnx.Module):
    def __init__(self, *, rngs: nnx.Rngs):
        self.fourier = nnx.Linear(_FOURIER, _FOURIER + 2, use_bias=False, rngs=rngs)
        sizes = ((_FOURIER // 2 + 1, WIDTH, 1), (WIDTH, 64, 2), (64, 64, 2), (64, WIDTH, 1))
        self.convolutions = nnx.List(nnx.Conv(i, o, 3, stride, padding=1, rngs=rngs) for i, o, stride in sizes)
        self.inputs = nnx.Linear(WIDTH, 4 * WIDTH, rngs=rngs)
        self.recurrent = nnx.Linear(WIDTH, 4 * WIDTH, rngs=rngs)
        self.out = nnx.Linear(WIDTH, 1, rngs=rngs)

    def __call__(self, samples_T: jax.Array, state_2D: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Takes `CONTEXT` samples and then whole frames. The LSTM's state is zero at the start of a recording."""
        frames_FW = jnp.hstack(
            [samples_T[:-CONTEXT].reshape(-1, FRAME), samples_T[CONTEXT:].reshape(-1, FRAME)[:, -CONTEXT:]]
        )
        frames_FW = jnp.pad(frames_FW, ((0, 0), (0, CONTEXT)), "reflect")
        cuts_F4W = jnp.stack([frames_FW[:, at : at + _FOURIER] for at in range(0, FRAME, _FOURIER // 2)], axis=1)
        x_FTC = jnp.hypot(*jnp.split(self.fourier(cuts_F4W), 2, axis=-1))
        for convolution in self.convolutions:
            x_FTC = jax.nn.relu(convolution(x_FTC))

        def step(state_2D: jax.Array, input_G: jax.Array) -> tuple[jax.Array, jax.Array]:
            enter, keep, new, emit = jnp.split(input_G + self.recurrent(state_2D[0]), 4)
            cell_D = jax.nn.sigmoid(keep) * state_2D[1] + jax.nn.sigmoid(enter) * jnp.tanh(new)
            hidden_D = jax.nn.sigmoid(emit) * jnp.tanh(cell_D)
            return jnp.stack([hidden_D, cell_D]), hidden_D

        state_2D, hidden_FD = jax.lax.scan(step, state_2D, self.inputs(x_FTC[:, 0]))
        return jax.nn.sigmoid(self.out(jax.nn.relu(hidden_FD)))[:, 0], state_2D
