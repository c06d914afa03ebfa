"""MusicGen as a stored model."""

from pathlib import Path

from sonax import config as recipes
from sonax.checkpoints.tensors import Tensors
from sonax.codecs import load_codec
from sonax.pretrained import musicgen as importer
from sonax.pretrained.loader import locate, read_json
from sonax.tasks.base import StoredModel
from sonax.tasks.text_to_audio.task import TextToAudio
from sonax.text import build_tokenizer


def musicgen(name: str) -> StoredModel:
    folder = locate(name)
    raw, source = read_json(folder), str(folder.resolve()) if Path(name).exists() else name
    model = importer.translate(raw)
    codebooks = raw["decoder"]["num_codebooks"] // model.channels
    changes = {"model": recipes.plain(model), "codec": {"name": source, "codebooks": codebooks}}
    if (folder / "spiece.model").exists():
        changes["text"] = {"vocab": str(folder / "spiece.model")}
    task = TextToAudio(recipes.merge(recipes.read_recipe("musicgen-finetune"), changes))
    task.metadata = {"codes": recipes.plain(load_codec(folder, codebooks).space), "speakers": {}, "imported": True}
    task.tokenizers = {"text": build_tokenizer(task.config.text)}
    return StoredModel(task, importer.load(task.skeleton, Tensors(folder)))
