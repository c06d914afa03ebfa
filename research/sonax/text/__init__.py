"""Text to token ids, behind one interface. Each kind of tokenizer is imported when first used."""

from sonax.text.config import TextConfig
from sonax.text.kinds import KINDS, build_tokenizer, load_tokenizer
from sonax.text.tokenizer import Tokenizer

__all__ = ["KINDS", "TextConfig", "Tokenizer", "build_tokenizer", "load_tokenizer"]
