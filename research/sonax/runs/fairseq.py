"""To and from fairseq: its data layout out, and its `config.yaml` in."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from sonax import config as recipes
from sonax import corpus, files
from sonax.corpus.fairseq_writer import FairseqOptions, SplitReport, write_fairseq
from sonax.corpus.readers.fairseq_config import read_config
from sonax.corpus.survey import DataConfig, Survey
from sonax.errors import InputError
from sonax.files import PathLike


def to_fairseq(
    sources: Sequence[PathLike], out: PathLike, overrides: recipes.Overrides = (), *, dev: Sequence[PathLike] = ()
) -> dict[str, SplitReport]:
    """Overrides set the fields of `FairseqOptions`, and under `data` how a dev split is held out."""
    if files.in_bucket(files.path(out)):
        raise InputError(f"{out}: fairseq reads local files, so write to a local folder")
    changes = recipes.merge({"text": {"kind": "sentencepiece"}}, recipes.parse_overrides(overrides))
    survey = Survey(sources, dev, recipes.parse(DataConfig, changes.pop("data", {})))
    options, names = recipes.parse(FairseqOptions, changes), sorted({row.split for row in survey.rows(None)})
    if not names:
        raise InputError("there is no row to write; `sonax inspect` gives the causes")

    def clips(split: str) -> Iterator[corpus.Clip | corpus.Rejected]:
        """Rows that could not even be read are counted in the first split."""
        return corpus.load(
            item for _, item in survey if split == (item.split if isinstance(item, corpus.Row) else names[0])
        )

    return write_fairseq({name: clips(name) for name in names}, out, options)


def recipe_changes(path: Path) -> recipes.Tree:
    """What a fairseq `config.yaml` says of vocabulary, normalisation, augmentation and sampling."""
    config = read_config(path)
    transforms = config.transforms_for("train")
    masks = dataclasses.asdict(config.specaugment) if config.specaugment else {}
    if masks.pop("time_warp_W", 0) or not all(config.utterance_cmvn.values()):
        raise InputError(f"{path}: recipes support neither time warping nor partial CMVN")
    changes: recipes.Tree = {
        "store": "features",
        "features": {"kind": "fbank", "bins": config.input_feat_per_channel},
        "normalise": next((kind for kind in ("utterance", "global") if f"{kind}_cmvn" in transforms), "none"),
        "batching": {
            "specaugment": masks if "specaugment" in transforms else "none",
            "alpha": config.sampling_alpha,
            "language_tags": config.prepend_tgt_lang_tag,
            "speeds": [1.0],
        },
    }
    if model := config.sentencepiece_model:
        changes["text"] = {"kind": "sentencepiece", "vocab": str(model.resolve())}
    return changes
