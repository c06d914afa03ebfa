"""The tokens that come before a text, to say which language it is in and what the task is."""

import numpy as np

from sonax import config as recipes
from sonax.audio.normalise import Normaliser
from sonax.corpus.store import Label, Prepared
from sonax.decoding.whisper import Controls
from sonax.errors import InputError, unknown
from sonax.tasks import vocabularies
from sonax.tasks.base import Task
from sonax.tasks.speech_to_text.preparing import language_tag
from sonax.text import languages
from sonax.text.spelling import ENGLISH_SHARE, english_share


def normaliser_of(task: Task) -> Normaliser:
    statistics = {name: np.array(task.metadata[name], np.float32) for name in ("mean", "std") if name in task.metadata}
    return Normaliser(task.config.normalise, **statistics)  # type: ignore[arg-type]


class Prompts:
    def __init__(self, task: Task):
        self._config, self._tokenizer, metadata = task.config, task.tokenizers["text"], task.metadata
        self.controls = recipes.parse(Controls, metadata["controls"]) if "controls" in metadata else None
        tagged = {name: self._tokenizer.token_id(language_tag(name)) for name in metadata["languages"]}
        self.languages = dict(self.controls.languages) if self.controls else tagged

    def prefix(self, language: str | None, task: str = "transcribe", timestamps: bool = False) -> list[int]:
        """For Whisper, `language` is the one spoken. Otherwise it is the one to write."""
        if task != "transcribe" and not (self.controls and self.languages):
            raise InputError("only multilingual Whisper takes task=translate; a translation model takes a language")
        named = []
        if self.languages and language:
            if not (code := languages.match(language, self.languages)):
                raise unknown("language", language, self.languages)
            named = [self.languages[code]]
        if self.controls is None:
            if len(self.languages) > 1 and not named:
                raise InputError(f"say which language to write: one of {', '.join(self.languages)}")
            return named or list(self.languages.values())
        prefix = (
            [*(named or list(self.languages.values())[:1]), dict(self.controls.tasks)[task]] if self.languages else []
        )
        return prefix if timestamps else [*prefix, self.controls.no_timestamps]

    def context(self, prompt: str) -> list[int]:
        """What Whisper is told came before the audio."""
        if not prompt.strip():
            return []
        if self.controls is None:
            raise InputError("only Whisper takes a prompt")
        tokens, most = self._tokenizer.encode(f" {prompt.strip()}"), self._config.model.decoder.context // 2 - 1
        if len(tokens) > most:
            raise InputError(f"the prompt has {len(tokens)} tokens, and this model takes at most {most}")
        return [self.controls.previous, *tokens]

    def targets(self, data: Prepared, examples: np.ndarray) -> list[np.ndarray]:
        """For each example of `data`, its prefix and text; empty for those that are not among `examples`."""
        labels = {number: data.labels[number] for number in examples.tolist()}
        targets = [np.zeros(0, np.int32)] * len(data)
        if self.controls is None:
            read, _ = vocabularies.token_reader(data, self._tokenizer)
            for number, label in labels.items():
                targets[number] = np.append(self.prefix(label.language), read(number)).astype(np.int32)
            return targets
        usual = self._config.decoding.language
        if not usual and (unnamed := [label.text for label in labels.values() if not label.language]):
            if english_share(unnamed) < ENGLISH_SHARE:
                raise InputError("the corpus names no language and is not English; set decoding.language, such as de")
            usual = "en"
        for number, label in labels.items():
            targets[number] = np.array(
                self.prefix(*self.asked_by(label, usual)) + self._tokenizer.encode(f" {label.text}"), np.int32
            )
        return targets

    def asked_by(self, label: Label, usual: str | None) -> tuple[str | None, str]:
        """The language and the task that a labelled example stands for."""
        translated = languages.code(label.language) == "en" != languages.code(label.source_language)
        if self.controls and label.source_language and translated:
            return label.source_language, "translate"
        return label.language or usual, "transcribe"
