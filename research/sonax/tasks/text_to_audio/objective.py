"""What the codec language model learns: each frame, each token's duration, and where to end."""

from typing import Any

import jax.numpy as jnp
import optax

from sonax.models.codec_lm import CodecLm
from sonax.training.job import Batch, Loss


def loss(module: CodecLm, batch: Batch) -> Loss:
    (states_BTD, end_logits_BT), encoded = module(batch)
    real_BT, segments_BT = batch["real"], batch["segments"]
    terms = {"code_loss": module.head.loss(states_BTD, batch["targets"], real_BT)}
    if encoded.log_durations_BS is not None:
        deviance_BS = _poisson_deviance(encoded.log_durations_BS, batch["durations"])
        terms["duration_loss"] = deviance_BS.sum(where=batch["text_segments"] > 0)
    if end_logits_BT is not None:  # asked of each real frame, and of the step after the last, which is the end
        asked_BT = real_BT | (jnp.roll(real_BT, 1, axis=1) & (segments_BT > 0))
        terms["end_loss"] = optax.sigmoid_binary_cross_entropy(end_logits_BT, ~real_BT).sum(where=asked_BT)
    return Loss(jnp.array(list(terms.values())).sum(), real_BT.sum(), terms)


def _poisson_deviance(log_predicted: Any, true: Any) -> Any:
    """Least where the prediction is the mean, so that a sentence's durations add up without bias."""
    return jnp.exp(log_predicted) - true * (1 + log_predicted - jnp.log(jnp.maximum(true, 1e-6)))
