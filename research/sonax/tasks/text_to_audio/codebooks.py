"""The weights of a depth head that come from the codec and the corpus, not from chance."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sonax.codecs import Codec
from sonax.corpus.store import Prepared

_COUNTED_EXAMPLES = 5000
_BY_CODEBOOK = ("head.vectors.points", "head.from_codebook", "head.aim", "head.prior")


def fitted(data: Prepared, codec: Codec, width: int) -> dict[str, np.ndarray]:
    counts_KV = _counts(data, codec.size)
    return {"head.vectors.points": _principal_points(codec.vectors, counts_KV, width), "head.prior": _prior(counts_KV)}


def resized(weights: Mapping[str, Any], data: Prepared, codec: Codec, before: Codec) -> dict[str, np.ndarray]:
    """Those of a trained model, for more or fewer codebooks. A new one starts like the last, on the same axes."""
    kept, like_K = before.codebooks, np.minimum(np.arange(codec.codebooks), before.codebooks - 1)
    changed = {name: np.asarray(weights[name])[like_K] for name in _BY_CODEBOOK}
    changed["head.prior"][kept:] = _prior(_counts(data, codec.size))[kept:]
    if (added := codec.codebooks - kept) > 0:
        last_VD, last_VR = before.vectors[-1][-1], changed["head.vectors.points"][kept - 1]
        axes_DR = np.linalg.lstsq(last_VD - last_VD.mean(0), last_VR - last_VR.mean(0))[0]
        new_KVD = codec.vectors[-1][-added:]
        changed["head.vectors.points"][kept:] = (new_KVD - new_KVD.mean(1, keepdims=True)) @ axes_DR
    if "voice.kernel" in weights:
        changed["voice.kernel"] = weights["voice.kernel"] * (codec.voice_unit_E / before.voice_unit_E)[:, None]
    return changed


def _counts(data: Prepared, size: int) -> np.ndarray:
    train = data.split("train")
    codes_TK = np.concatenate([data.get("codes", example) for example in train[:: -(-len(train) // _COUNTED_EXAMPLES)]])
    return np.stack([np.bincount(codes_T, minlength=size) for codes_T in codes_TK.T])


def _prior(counts_KV: np.ndarray) -> np.ndarray:
    return np.log((counts_KV + 1) / (counts_KV + 1).mean(1, keepdims=True))


def _principal_points(vectors: Sequence[np.ndarray], counts_KV: np.ndarray, width: int) -> np.ndarray:
    """Each quantizer's vectors on the axes along which the corpus varies most."""
    shares_KV = 0.8 * counts_KV / counts_KV.sum(1, keepdims=True) + 0.2 / counts_KV.shape[1]
    points = []
    for book_KVD, share_KV in zip(vectors, np.split(shares_KV, np.cumsum(list(map(len, vectors)))), strict=False):
        centred_KVD = book_KVD - np.einsum("kv,kvd->kd", share_KV, book_KVD)[:, None]
        weighted_ND = (centred_KVD * np.sqrt(share_KV)[..., None]).reshape(-1, book_KVD.shape[-1])
        variances, axes = np.linalg.eigh(weighted_ND.T @ weighted_ND)
        reduced_KVR = centred_KVD @ axes[:, ::-1][:, :width] / np.sqrt(variances[-width:].sum() / width)
        points.append(np.pad(reduced_KVR, ((0, 0), (0, 0), (0, width - reduced_KVR.shape[-1]))))
    return np.concatenate(points).astype(np.float32)
