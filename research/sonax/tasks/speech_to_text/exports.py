"""Recognisers as folders in transformers' format."""

import json
from pathlib import Path

import tokenizers

from sonax import files
from sonax.audio.features import FeatureConfig
from sonax.checkpoints.tensors import save_tensors
from sonax.errors import InputError
from sonax.pretrained import wav2vec2 as wav2vec2_importer
from sonax.pretrained import whisper as importer
from sonax.pretrained.loader import export_weights
from sonax.tasks.base import StoredModel
from sonax.tasks.speech_to_text.prompts import Prompts
from sonax.text import languages
from sonax.text.backend import FILE
from sonax.text.letters import LetterTokenizer


def whisper(model: StoredModel, folder: Path) -> None:
    task, controls = model.task, Prompts(model.task).controls
    config, metadata, features = task.config, task.metadata, task.config.features
    if features != FeatureConfig(kind="logmel", bins=features.bins) or config.normalise != "none":
        raise InputError("this model's features are no longer Whisper's, so transformers cannot run it")
    assert controls is not None
    save_tensors(folder / "model.safetensors", export_weights(importer.name_map(task.skeleton), model.weights), "pt")

    ids = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), metadata["end_id"])
    ids["decoder_start_token_id"] = metadata["start_id"]
    shapes = importer.whisper_config(config.model) | {
        "num_mel_bins": features.bins,
        "vocab_size": metadata["vocabulary"],
    }
    suppressed = {"suppress_tokens": controls.suppressed, "begin_suppress_tokens": controls.suppressed_first}
    files.write_json(folder / "config.json", shapes | ids | suppressed)

    generation = ids | suppressed | {"max_length": config.model.decoder.context, "num_beams": config.decoding.beam}
    generation |= {"no_timestamps_token_id": controls.no_timestamps, "prev_sot_token_id": controls.previous}
    generation |= {"max_initial_timestamp_index": 50, "is_multilingual": bool(controls.languages)}
    generation |= {"alignment_heads": controls.alignment_heads} if controls.alignment_heads else {}
    if controls.languages:
        generation["lang_to_id"] = {f"<|{code}|>": token for code, token in controls.languages}
        generation |= {"task_to_id": dict(controls.tasks), "task": config.decoding.task}
        if config.decoding.language:
            generation["language"] = f"<|{languages.match(config.decoding.language, dict(controls.languages))}|>"
    files.write_json(folder / "generation_config.json", generation)

    processor = {"processor_class": "WhisperProcessor"}
    hearing = {"feature_extractor_type": "WhisperFeatureExtractor", "feature_size": features.bins}
    hearing |= {"sampling_rate": features.rate, "hop_length": features.stride, "n_fft": features.window}
    files.write_json(
        folder / "preprocessor_config.json", processor | hearing | {"chunk_length": round(config.padded_seconds)}
    )

    (folder / FILE).write_bytes(definition := task.tokenizers["text"].files()[FILE])
    tokenizers.Tokenizer.from_buffer(definition).model.save(str(folder))  # as the slow tokenizer reads it
    added = {token.pop("id"): token for token in json.loads(definition)["added_tokens"]}
    special = [added[index]["content"] for index in sorted(added) if index <= controls.no_timestamps]
    writing = dict.fromkeys(("bos_token", "eos_token", "pad_token", "unk_token"), added[metadata["end_id"]]["content"])
    writing |= {"tokenizer_class": "WhisperTokenizer", "clean_up_tokenization_spaces": False}
    writing |= {"added_tokens_decoder": added, "additional_special_tokens": special}
    files.write_json(folder / "tokenizer_config.json", processor | writing)


def wav2vec2(model: StoredModel, folder: Path) -> None:
    config, tokenizer, blank = model.task.config, model.task.tokenizers["text"], model.task.metadata["end_id"]
    if config.normalise != "none" or not isinstance(tokenizer, LetterTokenizer):
        raise InputError("transformers' wav2vec 2.0 needs normalise=none and text.kind=letters")
    shapes = wav2vec2_importer.published_config(config.model)
    tensors = export_weights(wav2vec2_importer.name_map(model.task.skeleton), model.weights)
    save_tensors(folder / "model.safetensors", tensors, "pt")
    symbols = [{" ": "|", "|": "<bar>"}.get(symbol, symbol) for symbol in tokenizer.symbols]
    symbols += ["<pad>"] * (blank == len(symbols))
    files.write_json(folder / "config.json", shapes | {"vocab_size": len(symbols), "pad_token_id": blank})
    files.write_json(folder / "vocab.json", {symbol: index for index, symbol in enumerate(symbols)})

    processor, waveform = {"processor_class": "Wav2Vec2Processor"}, config.model.encoder.waveform
    hearing = {"feature_extractor_type": "Wav2Vec2FeatureExtractor", "sampling_rate": config.features.rate}
    hearing |= {"do_normalize": waveform.standardise, "return_attention_mask": waveform.norm == "channels"}
    files.write_json(folder / "preprocessor_config.json", processor | hearing)
    special = {"bos_token": ("<s>",), "eos_token": ("</s>",), "unk_token": ("<unk>", "[UNK]")}
    writing = {key: next((name for name in names if name in symbols), None) for key, names in special.items()}
    writing |= {"tokenizer_class": "Wav2Vec2CTCTokenizer", "pad_token": symbols[blank], "word_delimiter_token": "|"}
    files.write_json(folder / "tokenizer_config.json", processor | writing)
