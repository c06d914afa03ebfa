"""Batches under the field names and conventions of other toolkits, as TensorFlow maps.

Both start from the "sonax" layout of `SpeechPipeline`.
"""

from typing import Any

from sonax.tensorflow import tensorflow

FAIRSEQ_PAD = 1
FAIRSEQ_END = 2


def fairseq(batch: dict[str, Any]) -> dict[str, Any]:
    """Targets end in `</s>` and are padded with 1; decoder inputs have that `</s>` moved to the front."""
    tf = tensorflow()
    counts_B = batch["token_counts"]
    lengths_B = tf.where(batch["example"] < 0, 0, counts_B + 1)
    places_U = tf.range(tf.shape(batch["tokens"])[1] + 1)
    ended_BU = tf.where(places_U < counts_B[:, None], tf.pad(batch["tokens"], [[0, 0], [0, 1]]), FAIRSEQ_END)
    started_BU = tf.pad(batch["tokens"], [[0, 0], [1, 0]], constant_values=FAIRSEQ_END)
    real_BU = places_U < lengths_B[:, None]
    return {
        "id": batch["example"],
        "src_tokens": batch["features"],
        "src_lengths": batch["frames"],
        "prev_output_tokens": tf.where(real_BU, started_BU, FAIRSEQ_PAD),
        "target": tf.where(real_BU, ended_BU, FAIRSEQ_PAD),
        "target_lengths": lengths_B,
    }


def deepspeech2(batch: dict[str, Any], flatten: bool) -> dict[str, Any]:
    """Spectrograms are (B, frequency, time), or flat; transcripts are ragged, not padded."""
    tf = tensorflow()
    spectra_BFT = tf.transpose(batch["features"], [0, 2, 1])
    return {
        "audio_spectrogram": tf.reshape(spectra_BFT, [tf.shape(spectra_BFT)[0], -1]) if flatten else spectra_BFT,
        "transcript_text": tf.RaggedTensor.from_tensor(batch["tokens"], batch["token_counts"]),
        "frames": batch["frames"],
        "example": batch["example"],
    }
