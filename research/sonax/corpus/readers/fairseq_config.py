"""The `config.yaml` beside fairseq's speech-to-text TSVs."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import pydantic
import yaml

from sonax.audio import specaugment
from sonax.audio.io import naming
from sonax.config import parse
from sonax.corpus.readers import lines
from sonax.corpus.readers.paths import listing
from sonax.errors import InputError

_WARP = pydantic.AliasChoices("time_warp_W", "time_wrap_W")
_MODEL = pydantic.AliasPath("bpe_tokenizer", "sentencepiece_model")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SpecAugment(specaugment.SpecAugment):
    """With fairseq's default share, and its time warp under both spellings."""

    time_mask_p: float = 0.0
    time_warp_W: Annotated[int, pydantic.Field(validation_alias=_WARP)] = 0


class FairseqConfig(pydantic.BaseModel):
    """The file's keys, with fairseq's defaults. Others are ignored."""

    vocab_filename: Path = Path("dict.txt")
    bpe_tokenizer: dict[str, Any] = {}
    sentencepiece_model: Path | None = pydantic.Field(None, validation_alias=_MODEL)
    audio_root: Path = Path()
    input_feat_per_channel: int = 80
    prepend_tgt_lang_tag: bool = False
    sampling_alpha: float = 1.0
    transforms: dict[str, tuple[str, ...] | None] = {}
    specaugment: SpecAugment | None = None
    utterance_cmvn: dict[str, bool] = {}
    global_cmvn: dict[str, Path] = {}

    def transforms_for(self, split: str) -> tuple[str, ...]:
        """Those under the split's name, else `_train` (if the name starts "train") or `_eval`, else `*`."""
        for key in split, "_train" if split.startswith("train") else "_eval", "*":
            if (names := self.transforms.get(key)) is not None:
                return names
        return ()


def audio_root(folder: Path) -> Path:
    """As the folder's `config.yaml` gives it, or else the first such as `config_st.yaml`."""
    configs = [path for path in listing(folder) if path.match("config*.yaml")]
    path = min(configs, key=lambda path: (path.name != "config.yaml", path), default=None)
    return read_config(path).audio_root if path else folder


def read_config(path: Path) -> FairseqConfig:
    """Paths start from the file's folder. A missing one, as after a move, is sought there by name."""
    text = "".join(line for _, line in lines.lines(path))
    with naming(path):
        try:
            keys = yaml.safe_load(text) or {}
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise InputError(f"not valid YAML: {' '.join(str(error).split())}") from error
        if not isinstance(keys, dict):
            raise InputError("expected a mapping of keys to values")
        config = parse(FairseqConfig, {key: value for key, value in keys.items() if value is not None})
        used = {name for names in config.transforms.values() for name in names or ()}
        if "global_cmvn" in used and "stats_npz_path" not in config.global_cmvn:
            raise InputError("the global_cmvn transform needs global_cmvn.stats_npz_path")
    for key, file in config:
        if isinstance(file, Path):
            stated, moved = path.parent / file, path.parent / file.name
            setattr(config, key, moved if moved.exists() and not stated.exists() else stated)
    return config
