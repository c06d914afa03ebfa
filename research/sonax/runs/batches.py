"""`sonax.batches`: a prepared speech corpus as batches, for a training loop of your own."""

from sonax import config as recipes
from sonax.corpus.store import Prepared
from sonax.errors import InputError
from sonax.files import PathLike
from sonax.pipeline.inputs import fit_normaliser
from sonax.pipeline.speech import SpeechPipeline
from sonax.tasks.speech_to_text.recipe import SpeechToTextRecipe
from sonax.tasks.vocabularies import data_tokenizers


def batches(
    data: PathLike, overrides: recipes.Overrides = (), *, split: str = "train", seed: int = 0
) -> SpeechPipeline:
    """Call `.dataset()` on the result for a `tf.data.Dataset`, or `.numpy()` for an iterator.

    `overrides` set `batching.*` and `normalise`. The train split is shuffled, augmented and endless.
    """
    prepared = Prepared(data)
    if prepared.index["recipe"]["task"] != "speech_to_text":
        raise InputError(f"{data} holds codec codes; prepare it with a speech-to-text recipe")
    config = recipes.parse(
        SpeechToTextRecipe, recipes.merge(prepared.index["recipe"], recipes.parse_overrides(overrides))
    )
    normaliser = fit_normaliser(config.normalise, prepared, prepared.split("train"), config.features, seed=seed)
    return SpeechPipeline(
        prepared,
        prepared.split(split),
        config.features,
        normaliser,
        config.batching,
        tokenizer=data_tokenizers(prepared)["text"],
        train=split == "train",
        seed=seed,
    )
