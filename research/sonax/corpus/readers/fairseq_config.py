"""The `config.yaml` beside fairseq's speech-to-text TSVs."""

import dataclasses
from pathlib import Path
from typing import Annotated

import pydantic
import yaml

from sonax.audio import specaugment
from sonax.audio.io import naming
from sonax.corpus.readers import lines
from sonax.corpus.readers.validation import validate
from sonax.errors import InputError

_WARP = pydantic.AliasChoices("time_warp_W", "time_wrap_W")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SpecAugment(specaugment.SpecAugment):
    """With fairseq's default share, and its time warp under both spellings."""

    time_mask_p: float = 0.0
    time_warp_W: Annotated[int, pydantic.Field(validation_alias=_WARP)] = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class UtteranceCmvn:
    norm_means: bool = True
    norm_vars: bool = True


@dataclasses.dataclass(frozen=True, kw_only=True)
class GlobalCmvn:
    stats_npz_path: Path


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tokenizer:
    bpe: str | None = None
    sentencepiece_model: Path | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class FairseqConfig:
    """The file's keys, with fairseq's defaults."""

    vocab_filename: Path = Path("dict.txt")
    bpe_tokenizer: Tokenizer = Tokenizer()
    audio_root: Path = Path()
    input_channels: int = 1
    input_feat_per_channel: int = 80
    prepend_tgt_lang_tag: bool = False
    sampling_alpha: float = 1.0
    transforms: dict[str, tuple[str, ...] | None] = dataclasses.field(default_factory=dict)
    specaugment: SpecAugment | None = None
    utterance_cmvn: UtteranceCmvn = UtteranceCmvn()
    global_cmvn: GlobalCmvn | None = None

    def transforms_for(self, split: str) -> tuple[str, ...]:
        """Those under the split's name, else `_train` (if the name starts "train") or `_eval`, else `*`."""
        for key in split, "_train" if split.startswith("train") else "_eval", "*":
            if (names := self.transforms.get(key)) is not None:
                return names
        return ()


def find_config(folder: Path) -> Path | None:
    """`config.yaml`, or else the first such as `config_st.yaml`."""
    return min(folder.glob("config*.yaml"), key=lambda path: (path.name != "config.yaml", path), default=None)


def read_config(path: Path) -> FairseqConfig:
    """Paths start from the file's folder. A missing one, as after a move, is sought there by name."""
    text = "".join(line for _, line in lines.lines(path))
    with naming(path):
        try:
            keys = yaml.safe_load(text) or {}
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise InputError(f"not valid YAML: {' '.join(str(error).split())}") from error
        if isinstance(keys, dict):
            keys = {key: value for key, value in keys.items() if value is not None}
        config = validate(FairseqConfig, keys)
        if not config.global_cmvn and any("global_cmvn" in (names or ()) for names in config.transforms.values()):
            raise InputError("the global_cmvn transform needs global_cmvn.stats_npz_path")

    def place(file: Path) -> Path:
        stated, moved = path.parent / file, path.parent / file.name
        return moved if moved.exists() and not stated.exists() else stated

    model, cmvn = config.bpe_tokenizer.sentencepiece_model, config.global_cmvn
    return dataclasses.replace(
        config,
        vocab_filename=place(config.vocab_filename),
        bpe_tokenizer=Tokenizer(bpe=config.bpe_tokenizer.bpe, sentencepiece_model=model and place(model)),
        audio_root=place(config.audio_root),
        global_cmvn=cmvn and GlobalCmvn(stats_npz_path=place(cmvn.stats_npz_path)),
    )
