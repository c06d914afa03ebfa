"""CTC in decoding: the best path, and prefix scores that let a beam search use it token by token."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sonax.decoding.search import NEVER


def collapse(path_T: np.ndarray, blank: int) -> list[int]:
    """Merges repeats, then drops blanks.

    >>> collapse(np.array([1, 1, 0, 1, 2, 2]), blank=0)
    [1, 1, 2]
    """
    return path_T[(np.diff(path_T, prepend=blank) != 0) & (path_T != blank)].tolist()


def steps_needed(tokens_U: np.ndarray) -> int:
    """A step for each token, and a blank between two that are the same.

    >>> steps_needed(np.array([3, 3, 4]))
    4
    """
    return len(tokens_U) + int((tokens_U[1:] == tokens_U[:-1]).sum())


def token_spans(scores_TU: np.ndarray, blanks_T: np.ndarray, tokens_U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps at which each token starts and stops, on the likeliest path that spells them.

    `scores_TU` and `blanks_T` are the log-probabilities of each token and of the blank. The tokens must fit.

    >>> token_spans(np.log([[0.1], [0.8], [0.8], [0.1]]), np.log([0.9, 0.2, 0.2, 0.9]), np.array([7]))
    (array([1]), array([3]))
    """
    scores_TN = np.repeat(blanks_T[:, None], 2 * len(tokens_U) + 1, axis=1)
    scores_TN[:, 1::2] = scores_TU
    ways_3N, moves_TN = np.full((3, scores_TN.shape[1]), -np.inf), np.zeros(scores_TN.shape, np.int8)
    ways_3N[0, 0], barred_U = 0, np.where(tokens_U[1:] == tokens_U[:-1], -np.inf, 0)
    for step, scores_N in enumerate(scores_TN):
        ways_3N[1, 1:], ways_3N[2, 3::2] = ways_3N[0, :-1], ways_3N[0, 1:-2:2] + barred_U
        moves_TN[step], ways_3N[0] = ways_3N.argmax(0), ways_3N.max(0) + scores_N
    states = [len(scores_N) - 2 + int(ways_3N[0, -2:].argmax())]
    for moves_N in moves_TN[:0:-1]:
        states.append(states[-1] - int(moves_N[states[-1]]))
    wanted_U = np.arange(1, len(scores_N), 2)
    return np.searchsorted(states[::-1], wanted_U), np.searchsorted(states[::-1], wanted_U, "right")


class Prefix(NamedTuple):
    """Log-probabilities that the first t steps spell a hypothesis, ending on its last token or on a blank."""

    on_token_BT: jax.Array
    on_blank_BT: jax.Array
    last_B: jax.Array
    score_B: jax.Array  # that the whole text starts with the hypothesis


class PrefixScorer:
    """Each utterance has `width` consecutive hypotheses. The blank's column stands for "the text ends here"."""

    def __init__(self, log_probs_NTV: jax.Array, real_NT: jax.Array, blank: int, width: int):
        surely_blank_V = jnp.where(jnp.arange(log_probs_NTV.shape[-1]) == blank, 0, NEVER)
        self._x_NTV = jnp.where(real_NT[..., None], log_probs_NTV, surely_blank_V)
        self._blank, self._utterance_B = blank, jnp.arange(len(real_NT)).repeat(width)

    def empty(self) -> Prefix:
        on_blank_BT = jnp.pad(self._x_NTV[self._utterance_B, :, self._blank].cumsum(1), ((0, 0), (1, 0)))
        rows = len(on_blank_BT)
        return Prefix(jnp.full_like(on_blank_BT, NEVER), on_blank_BT, jnp.full(rows, self._blank), jnp.zeros(rows))

    def gains(self, prefix: Prefix) -> jax.Array:
        """How each next token would change the score."""
        (utterances, steps, size), rows = self._x_NTV.shape, jnp.arange(len(prefix.last_B))
        either_BT = jnp.logaddexp(prefix.on_token_BT, prefix.on_blank_BT)
        entered = either_BT[:, :-1].reshape(utterances, -1, steps, 1) + self._x_NTV[:, None]
        scores_BV = jax.nn.logsumexp(entered, axis=2).reshape(-1, size)
        again_B = jax.nn.logsumexp(prefix.on_blank_BT[:, :-1] + self._of(prefix.last_B), axis=1)
        scores_BV = scores_BV.at[rows, prefix.last_B].set(again_B).at[:, self._blank].set(either_BT[:, -1])
        return jnp.clip(scores_BV - prefix.score_B[:, None], NEVER, 0)

    def extend(self, prefix: Prefix, tokens_B: jax.Array) -> Prefix:
        either_BT = jnp.logaddexp(prefix.on_token_BT, prefix.on_blank_BT)
        before_BT = jnp.where((tokens_B == prefix.last_B)[:, None], prefix.on_blank_BT, either_BT)[:, :-1]
        token_BT, blank_BT = self._of(tokens_B), self._x_NTV[self._utterance_B, :, self._blank]

        def step(state_2B: jax.Array, inputs: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
            (on_token, on_blank), (before, token, blank) = state_2B, inputs
            state_2B = jnp.stack([jnp.logaddexp(on_token, before) + token, jnp.logaddexp(on_token, on_blank) + blank])
            return (state_2B := jnp.maximum(state_2B, NEVER)), state_2B

        start_2B = jnp.full((2, len(tokens_B)), NEVER)
        _, states_T2B = jax.lax.scan(step, start_2B, (before_BT.T, token_BT.T, blank_BT.T))
        on_token_BT, on_blank_BT = jnp.concatenate([start_2B[None], states_T2B]).transpose(1, 2, 0)
        return Prefix(on_token_BT, on_blank_BT, tokens_B, jax.nn.logsumexp(before_BT + token_BT, axis=1))

    def _of(self, tokens_B: jax.Array) -> jax.Array:
        return self._x_NTV[self._utterance_B, :, tokens_B]
