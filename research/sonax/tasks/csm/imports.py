"""CSM as a stored model, and as transformers reads it."""

import json
from pathlib import Path
from typing import Any

from sonax import config as recipes
from sonax import files, resources
from sonax.checkpoints.tensors import Tensors, save_tensors
from sonax.codecs import codec_tensors, load_codec
from sonax.errors import InputError
from sonax.pretrained import csm as importer
from sonax.pretrained.loader import locate, read_json
from sonax.tasks.audio.metadata import matching_codec
from sonax.tasks.base import StoredModel
from sonax.tasks.csm.task import CsmTask
from sonax.text import TextConfig, Tokenizer, build_tokenizer

# What transformers needs besides the weights and the tokenizer. A run keeps them, so that it can be exported alone.
_FILES = (
    *("config.json", "generation_config.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("preprocessor_config.json", "processor_config.json", "chat_template.jinja"),
)
_FRAMES_PER_TOKEN = [0, 12]  # read speech takes about 4


def csm(name: str) -> StoredModel:
    folder = locate(name, "tokenizer.json")
    raw, source = read_json(folder), str(folder.resolve()) if Path(name).exists() else name
    tensors, tokenizer = Tensors(folder), build_tokenizer(TextConfig(kind="bpe", vocab=str(folder)))
    kept = resources.fetch(name, _FILES, needs=["chat_template.jinja"])
    kept_files = {file: (kept / file).read_text(encoding="utf-8") for file in _FILES if (kept / file).exists()}
    named = json.loads(kept_files.get("tokenizer_config.json", "{}"))
    start = _token_id(tokenizer, named.get("bos_token", "<|begin_of_text|>"))
    end = _token_id(tokenizer, named.get("eos_token", "<|end_of_text|>"))
    try:
        model = importer.translate(raw, tensors, start, end)
    except KeyError as error:
        raise InputError(f"{folder / 'config.json'} lacks {error}; it must be in transformers' layout") from error
    changes = {"model": recipes.plain(model), "codec": {"name": source, "codebooks": model.codebooks}}
    # Until it is fine-tuned, the model would give each piece of a text another voice.
    changes["sampling"] = {"piece_characters": 0, "max_seconds": 90}
    task = CsmTask(recipes.merge(recipes.read_recipe("csm-finetune"), changes), {"text": tokenizer})
    task.metadata = {"codes": recipes.plain(load_codec(folder, model.codebooks).space), "speakers": {"0": 0, "1": 1}}
    task.metadata |= {"frames_per_token": _FRAMES_PER_TOKEN, "files": kept_files, "imported": True}
    return StoredModel(task, importer.load(task.skeleton, tensors))


def _token_id(tokenizer: Tokenizer, token: Any) -> int:
    return tokenizer.token_id(token["content"] if isinstance(token, dict) else token)


def to_transformers(model: StoredModel, folder: Path) -> None:
    """Writes what `CsmForConditionalGeneration` and its processor load, with the codec inside."""
    task, weights = model
    matching_codec(task)
    codec = {importer.CODEC + name: value for name, value in codec_tensors(task.config.codec.name)[1].items()}
    save_tensors(folder / "model.safetensors", importer.export(task.config.model, weights) | codec, "pt")
    for name in task.metadata["files"].keys() & _FILES:
        files.write_text(folder / name, task.metadata["files"][name])
    config = json.loads(task.metadata["files"]["config.json"]) | {"tie_codebooks_embeddings": task.config.model.tied}
    stale = ("transformers_weights", "dtype")
    files.write_json(folder / "config.json", {key: value for key, value in config.items() if key not in stale})
    (folder / "tokenizer.json").write_bytes(task.tokenizers["text"].files()["tokenizer.json"])
