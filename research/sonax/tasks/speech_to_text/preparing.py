"""Stores a clip as 16-bit audio or as features, beside its tokens."""

import numpy as np

from sonax import corpus
from sonax.audio.features import PCM_SCALE, extract
from sonax.audio.trim import trim
from sonax.corpus.prepare import Encoded
from sonax.corpus.survey import Survey
from sonax.decoding.ctc import steps_needed
from sonax.errors import InputError
from sonax.tasks.base import Preprocessor
from sonax.tasks.speech_to_text.recipe import SpeechToTextRecipe
from sonax.tasks.speech_to_text.windows import SILENT_PEAK
from sonax.text import Tokenizer, build_tokenizer


def language_tag(language: str) -> str:
    return f"<lang:{language}>"


def preprocessor(config: SpeechToTextRecipe, survey: Survey) -> Preprocessor:
    languages = sorted({row.language for row in survey.rows(None)} - {""}) if config.batching.language_tags else []
    tokenizer = build_tokenizer(
        config.text, (row.text for row in survey.rows()), symbols=list(map(language_tag, languages))
    )

    def encode(clips: list[corpus.Clip]) -> list[Encoded | str]:
        results: list[Encoded | str] = []
        for clip in clips:
            try:
                results.append(_encoded(config, tokenizer, clip))
            except InputError as error:
                results.append(str(error))
        if config.store == "features":
            stored = [result.copies[0] for result in results if isinstance(result, Encoded)]
            pending = [arrays for arrays in stored if "audio" in arrays]
            analysed = extract(config.features, [arrays.pop("audio") for arrays in pending], np.float16)
            for arrays, features_TF in zip(pending, analysed, strict=True):
                arrays["features"] = features_TF
        return results

    return Preprocessor(encode, {"text": tokenizer}, {})


def _encoded(config: SpeechToTextRecipe, tokenizer: Tokenizer, clip: corpus.Clip) -> Encoded:
    """Audio that is to become features is left as floats, so that a whole group can be analysed at once."""
    row, features = clip.row, config.features
    if config.batching.language_tags and not row.language:
        raise InputError("batching.language_tags is set, but the row names no language")
    arrays = {"tokens": np.array(tokenizer.encode(row.text), np.int32)}
    if clip.features is not None:
        if config.store != "features" or clip.features.shape[1] != features.width:
            raise InputError(
                f"the row holds features; prepare it with store=features features.bins={clip.features.shape[1]}"
            )
        arrays["features"], frames = clip.features.astype(np.float16), len(clip.features)
    elif clip.audio is not None:
        samples = clip.audio.resample(features.rate).samples
        if abs(samples).max(initial=0) < SILENT_PEAK:
            raise InputError("the audio is silent")
        if config.trim_db:
            samples = trim(samples, features.rate, config.trim_db)
        if not (frames := features.frames(len(samples))):
            raise InputError(f"the audio lasts {clip.seconds:.3f} s, less than one window")
        if config.store == "audio":
            samples = np.rint(samples * ((PCM_SCALE - 1) / abs(samples).max(initial=1))).astype(np.int16)
        arrays["audio"] = samples
    unknown = set(tokenizer.unknown(row.text))
    statistics = {"tokens": len(arrays["tokens"]), "unknown_tokens": sum(map(row.text.count, unknown))}
    if config.model and config.model.ctc:
        statistics["too_long_for_ctc"] = steps_needed(arrays["tokens"]) > config.model.encoder.steps(frames)
    return Encoded([arrays], statistics)
