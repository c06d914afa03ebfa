"""Whisper, Speech2Text and wav2vec 2.0 as stored models."""

from pathlib import Path

from sonax import config as recipes
from sonax.checkpoints.tensors import Tensors
from sonax.decoding.whisper import Controls
from sonax.errors import InputError
from sonax.pretrained import wav2vec2 as wav2vec2_importer
from sonax.pretrained import whisper as importer
from sonax.pretrained.loader import locate, read_json, require
from sonax.tasks.base import StoredModel
from sonax.tasks.speech_to_text.task import SpeechToText
from sonax.text import TextConfig, Tokenizer, bpe
from sonax.text.letters import LetterTokenizer
from sonax.text.pieces import SPECIALS, SentencePieceTokenizer

_ENGLISH_ONLY_END = 50256  # such a vocabulary has the language tokens too, but its model never saw them


def whisper(name: str) -> StoredModel:
    folder = locate(name, *bpe.NEEDED)
    raw, tokenizer = read_json(folder), bpe.BpeTokenizer.build(TextConfig(kind="bpe", vocab=str(folder)), (), ())
    generation = read_json(folder, "generation_config.json") if (folder / "generation_config.json").exists() else raw
    controls = _controls(generation, tokenizer)
    recipe = {
        "model": recipes.plain(importer.translate_whisper(raw)),
        "features": {"bins": raw["num_mel_bins"]},
        "text": {"kind": "bpe", "vocab": name},
    }
    return _imported(folder, recipe, tokenizer, {"controls": recipes.plain(controls), "languages": []})


def _controls(generation: recipes.Tree, tokenizer: bpe.BpeTokenizer) -> Controls:
    """Older fine-tunes do not list their languages and tasks, so the vocabulary is asked."""
    if "no_timestamps_token_id" not in generation:
        generation = generation | {"no_timestamps_token_id": tokenizer.token_id("<|notimestamps|>")}
        generation.setdefault("is_multilingual", tokenizer.find("<|endoftext|>") != _ENGLISH_ONLY_END)
    if generation.get("is_multilingual") and not (generation.get("lang_to_id") and generation.get("task_to_id")):
        tasks = {task: tokenizer.token_id(f"<|{task}|>") for task in ("transcribe", "translate")}
        languages = range(tokenizer.token_id("<|startoftranscript|>") + 1, min(tasks.values()))
        generation = generation | {"task_to_id": tasks, "lang_to_id": {tokenizer.control(n): n for n in languages}}
    return Controls(
        languages=tuple((token.strip("<|>"), index) for token, index in generation.get("lang_to_id", {}).items()),
        tasks=tuple(generation.get("task_to_id", {}).items()),
        no_timestamps=generation["no_timestamps_token_id"],
        suppressed=tuple(generation.get("suppress_tokens") or ()),
        suppressed_first=tuple(generation.get("begin_suppress_tokens") or ()),
        alignment_heads=tuple(map(tuple, generation.get("alignment_heads") or ())),
    )


def speech2text(name: str) -> StoredModel:
    folder = locate(name, "vocab.json", "sentencepiece.bpe.model")
    raw, ids = read_json(folder), read_json(folder, "vocab.json")
    pieces = sorted(ids, key=ids.__getitem__)[len(SPECIALS) :]
    tokenizer = SentencePieceTokenizer((folder / "sentencepiece.bpe.model").read_bytes(), pieces)
    recipe = {
        "model": recipes.plain(importer.translate_speech2text(raw)),
        "features": {"kind": "fbank", "bins": raw["input_feat_per_channel"]},
        "normalise": "utterance",
        "text": {"kind": "sentencepiece", "vocab": name},
    }
    languages = [piece[len("<lang:") : -1] for piece in pieces if piece.startswith("<lang:")]
    return _imported(folder, recipe, tokenizer, {"languages": languages})


def wav2vec2(name: str) -> StoredModel:
    folder = locate(name, "vocab.json")  # a model that was only pretrained has none
    raw, ids, settings = read_json(folder), read_json(folder, "vocab.json"), {}
    for file in ("added_tokens", "tokenizer_config", "processor_config", "preprocessor_config"):
        settings[file] = read_json(folder, f"{file}.json") if (folder / f"{file}.json").exists() else {}
    hearing = settings["processor_config"].get("feature_extractor") or settings["preprocessor_config"]
    writing = {"model_type": "wav2vec2"} | settings["tokenizer_config"]
    require(writing, tokenizer_class="Wav2Vec2CTCTokenizer")
    if not all(isinstance(index, int) for index in ids.values()):
        raise InputError(f"{name} has a vocabulary and adapters for each of several languages, which is not supported")
    space = writing.get("word_delimiter_token") or "|"
    space = space["content"] if isinstance(space, dict) else space
    case = str.lower if writing.get("do_lower_case") else str
    symbols = {index: " " if s == space else case(s) for s, index in (ids | settings["added_tokens"]).items()}
    tokenizer = LetterTokenizer([symbols.get(index, f"<{index}>") for index in range(raw["vocab_size"])], "und")
    changes = {
        "model": recipes.plain(wav2vec2_importer.translate(raw, hearing.get("do_normalize", True))),
        "features": {"rate": hearing.get("sampling_rate", 16_000)},
    }
    blank = raw["pad_token_id"]
    metadata = {"start_id": blank, "end_id": blank, "vocabulary": tokenizer.size, "languages": [], "imported": True}
    task = SpeechToText(recipes.merge(recipes.read_recipe("wav2vec2-finetune"), changes), {"text": tokenizer}, metadata)
    return StoredModel(task, wav2vec2_importer.load(task.skeleton, Tensors(folder)))


def _imported(folder: Path, changes: recipes.Tree, tokenizer: Tokenizer, metadata: recipes.Tree) -> StoredModel:
    raw = read_json(folder)
    ids = {"start_id": raw["decoder_start_token_id"], "end_id": raw["eos_token_id"], "vocabulary": raw["vocab_size"]}
    recipe = recipes.merge(recipes.read_recipe("whisper-finetune"), changes)
    task = SpeechToText(recipe, {"text": tokenizer}, metadata | ids | {"imported": True})
    return StoredModel(task, importer.load(task.skeleton, Tensors(folder)))
