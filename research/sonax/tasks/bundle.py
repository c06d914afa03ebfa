"""A model with all that it needs to run. A run and an exported folder store one in the same way."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sonax import files
from sonax.config import Tree
from sonax.errors import InputError
from sonax.text import Tokenizer, load_tokenizer
from sonax.text.tokenizer import KIND_FILE

FORMAT = 1
DESCRIPTION = "sonax.json"
WEIGHTS = "model.safetensors"


@dataclasses.dataclass(frozen=True)
class Bundle:
    recipe: Tree
    tokenizers: dict[str, Tokenizer]
    facts: Tree  # what was learned from the data besides weights: speakers, the codec's fingerprint
    weights: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def describe(self, folder: Path) -> None:
        """Writes everything but the weights."""
        for name, tokenizer in self.tokenizers.items():
            tokenizer.save(folder / name)
        fingerprints = {name: tokenizer.fingerprint for name, tokenizer in self.tokenizers.items()}
        description = {"format": FORMAT, "recipe": self.recipe, "tokenizers": fingerprints, "facts": self.facts}
        files.write_text(folder / DESCRIPTION, json.dumps(description, ensure_ascii=False) + "\n")

    def file_names(self) -> list[str]:
        """What `describe` writes."""
        inner = (f"{name}/{file}" for name, kept in self.tokenizers.items() for file in (*kept.files(), KIND_FILE))
        return [DESCRIPTION, *inner]

    @classmethod
    def described_in(cls, folder: Path) -> "Bundle":
        try:
            stored = json.loads((folder / DESCRIPTION).read_bytes())
            if stored["format"] > FORMAT:
                raise InputError(f"it has format {stored['format']}; upgrade sonax to read it")
            return cls(stored["recipe"], load_tokenizers(folder, stored["tokenizers"]), stored["facts"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot read {folder / DESCRIPTION}: {error}") from error


def load_tokenizers(folder: Path, fingerprints: Mapping[str, str]) -> dict[str, Tokenizer]:
    tokenizers = {name: load_tokenizer(folder / name) for name in fingerprints}
    for name, tokenizer in tokenizers.items():
        if tokenizer.fingerprint != fingerprints[name]:
            raise InputError(f"{folder / name} is not the tokenizer that this folder was made with")
    return tokenizers
