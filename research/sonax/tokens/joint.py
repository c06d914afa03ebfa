"""One id space for text and audio codes, for a decoder-only language model."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike

from sonax.errors import InputError

if TYPE_CHECKING:
    import jax

Text = str | Sequence[int] | np.ndarray

IGNORED = -100
CONTROLS = ("<PAD>", "<BOS>", "<EOS>", "<AUDIO_START>")


class TextTokenizer(Protocol):
    size: int

    def encode(self, text: str) -> list[int]: ...

    def find(self, symbol: str) -> int | None: ...


class JointTokenizer:
    """Lays out `<BOS>` text `<AUDIO_START>` audio `<EOS>`. A model reads input ids and predicts output ids.

    Input ids are the text ids and then the codes, codebook by codebook; output ids are the codes and then `end_id`.
    Control symbols that the text tokenizer lacks get the ids after its own, and count in `text_size`.
    Wherever a text is taken, so are the ids that the text tokenizer made of it.
    """

    def __init__(self, text: TextTokenizer, codebook_size: int, codebooks: int = 1):
        if codebook_size < 1 or codebooks < 1:
            raise InputError(f"need at least one codebook and one code, got {codebooks} of {codebook_size}")
        self.text, self.codebook_size, self.codebooks = text, codebook_size, codebooks
        self.text_size = text.size
        self._controls = []
        for symbol in CONTROLS:
            if (index := text.find(symbol)) is None:
                index, self.text_size = self.text_size, self.text_size + 1
            self._controls.append(index)
        self.pad_id, self.bos_id, self.eos_id, self.audio_start_id = self._controls
        self.end_id = codebooks * codebook_size
        self.input_size = self.text_size + self.end_id
        self.output_size = self.end_id + 1
        self._first_ids_K = self.text_size + codebook_size * np.arange(codebooks)

    def prompt(self, text: Text) -> np.ndarray:
        """The input ids up to and including `<AUDIO_START>`, from which a model generates."""
        ids_T = np.asarray(self.text.encode(text) if isinstance(text, str) else text, np.int32)
        if (wrong := (ids_T < 0) | (ids_T >= self.text.size) | np.isin(ids_T, self._controls)).any():
            raise InputError(f"the text holds id {ids_T[wrong][0]}, which is a control id or no text id")
        return np.concatenate([[self.bos_id], ids_T, [self.audio_start_id]], dtype=np.int32)

    def encode(self, text: Text, codes_TK: ArrayLike) -> np.ndarray:
        """The whole sequence in input ids. With one codebook, the codes may also be flat."""
        audio_T = (self._checked_codes(codes_TK) + self._first_ids_K).ravel()
        return np.concatenate([self.prompt(text), audio_T, [self.eos_id]], dtype=np.int32)

    def decode(self, ids: ArrayLike) -> np.ndarray | None:
        """The codes (frames, codebooks) between `<AUDIO_START>` and the next `<EOS>` or the end.

        An unfinished last frame is dropped. Without a whole frame the result is None.
        """
        ids_T = np.asarray(ids, np.int64)
        if ids_T.ndim != 1:
            raise InputError(f"decode takes one row of ids, got shape {ids_T.shape}")
        starts = np.flatnonzero(ids_T == self.audio_start_id)
        if len(starts) != 1:
            raise InputError(f"need exactly one <AUDIO_START>, found {len(starts)}")
        first = starts[0] + 1
        span_T = ids_T[first:]
        span_T = span_T[np.cumsum(span_T == self.eos_id) == 0]
        codes_T = span_T - np.resize(self._first_ids_K, len(span_T))
        if len(wrong := np.flatnonzero((codes_T < 0) | (codes_T >= self.codebook_size))):
            index, codebook = span_T[wrong[0]], wrong[0] % self.codebooks
            what = "a text id" if 0 <= index < self.text_size else f"not a code of codebook {codebook}"
            raise InputError(f"id {index} at position {first + wrong[0]} lies in the audio but is {what}")
        frames = len(codes_T) // self.codebooks
        return codes_T[: frames * self.codebooks].reshape(frames, -1).astype(np.int32) if frames else None

    def example(self, text: Text, codes_TK: ArrayLike, context: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Inputs and next-token targets, cut to `context`. Targets are output ids, or -100 over the text."""
        ids_T = self.encode(text, codes_TK)
        return ids_T[:-1][:context], self.to_output(ids_T[1:][:context])

    def batch(
        self, pairs: Iterable[tuple[Text, ArrayLike]], context: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The examples of (text, codes) pairs, right-padded to the longest with `<PAD>` and -100."""
        examples = [self.example(text, codes_TK, context) for text, codes_TK in pairs]
        shape = len(examples), max((len(inputs_T) for inputs_T, _ in examples), default=0)
        inputs_BT, targets_BT = np.full(shape, self.pad_id, np.int32), np.full(shape, IGNORED, np.int32)
        for row, (inputs_T, targets_T) in enumerate(examples):
            inputs_BT[row, : len(inputs_T)], targets_BT[row, : len(targets_T)] = inputs_T, targets_T
        return inputs_BT, targets_BT

    def to_output[Array: (np.ndarray, jax.Array)](self, ids: Array) -> Array:
        """Input ids of any shape as output ids; what is never predicted becomes -100. Works under `jit`."""
        xp, ids = ids.__array_namespace__(), ids.astype(np.int32)
        audio = xp.where(ids >= self.text_size, ids - self.text_size, IGNORED)
        return xp.where(ids == self.eos_id, self.end_id, audio)

    def to_input[Array: (np.ndarray, jax.Array)](self, ids: Array) -> Array:
        """Output ids of any shape as input ids; -100 becomes `<PAD>`. Works under `jit`."""
        xp, ids = ids.__array_namespace__(), ids.astype(np.int32)
        audio = xp.where(ids >= 0, ids + self.text_size, self.pad_id)
        return xp.where(ids == self.end_id, self.eos_id, audio)

    def _checked_codes(self, codes: ArrayLike) -> np.ndarray:
        codes_TK = np.asarray(codes)
        if codes_TK.size == 0 or (codes_TK.ndim == 1 and self.codebooks == 1):
            codes_TK = codes_TK.reshape(-1, self.codebooks)
        if codes_TK.shape[1:] != (self.codebooks,) or (codes_TK.size and codes_TK.dtype.kind not in "iu"):
            raise InputError(f"need integer codes (frames, {self.codebooks}), got {codes_TK.dtype} {codes_TK.shape}")
        if (wrong := (codes_TK < 0) | (codes_TK >= self.codebook_size)).any():
            raise InputError(f"code {codes_TK[wrong][0]} lies outside the codebook of {self.codebook_size}")
        return codes_TK.astype(np.int32)
