"""`sonax tokenize`: lines of text in, lines of ids out."""

import itertools
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from sonax.cli.arguments import Trust
from sonax.errors import InputError
from sonax.files import read_lines
from sonax.text import KINDS, TextConfig, Tokenizer, build_tokenizer, load_tokenizer
from sonax.text.tokenizer import KIND_FILE

Encoder = Callable[[list[Any]], list[list[int]]]

_LINES_A_BATCH = 8192


def tokenize(
    kind: Annotated[str, typer.Argument(help=f"{', '.join(KINDS)}, joint, or package.module:Name.")],
    vocab: Annotated[str, typer.Option(help="A vocabulary file, a folder or a hub id.")] = "",
    as_json: Annotated[
        bool, typer.Option("--json", help="Read a JSON string a line, and write a JSON array a line.")
    ] = False,
    corpus: Annotated[Path | None, typer.Option(help="Train the vocabulary on this file of one text a line.")] = None,
    size: Annotated[int, typer.Option(help="The most entries of a trained vocabulary.")] = TextConfig.size,
    save: Annotated[Path | None, typer.Option(help="Save the tokenizer in this folder.")] = None,
    codebook_size: Annotated[int, typer.Option(help="For joint: codes in a codebook.")] = 4096,
    codebooks: Annotated[int, typer.Option(help="For joint: codes in a frame.")] = 1,
    trust: Trust = None,
) -> None:
    """Turn each line of standard input into token ids.

    For joint, a text gives its prompt; with --json, an object with text and codes gives the whole sequence.
    """
    if (vocab and corpus) or not (vocab or corpus or ":" in kind):
        raise InputError("give either --vocab to read a vocabulary or --corpus to train one")
    if kind == "joint" and vocab and Path(vocab, KIND_FILE).exists():
        tokenizer = load_tokenizer(vocab, trust or ())
    else:
        config = TextConfig(kind="bpe" if kind == "joint" else kind, vocab=vocab, size=size)
        tokenizer = build_tokenizer(config, read_lines(corpus) if corpus else ())
    if save:
        tokenizer.save(save)
    encode = _joint_encoder(tokenizer, codebook_size, codebooks) if kind == "joint" else _encoder(tokenizer)

    rows = enumerate(sys.stdin.buffer, start=1)
    while batch := dict(itertools.islice(rows, 1 if sys.stdin.isatty() else _LINES_A_BATCH)):
        lines = (str(ids) if as_json else " ".join(map(str, ids)) for ids in _encode(encode, batch, as_json))
        print("\n".join(lines), flush=True)


def _encode(encode: Encoder, batch: dict[int, bytes], as_json: bool) -> list[list[int]]:
    """Encodes lines together. If that fails, it goes through them singly to name the row."""
    try:
        lines = [line.decode("utf-8-sig").rstrip("\r\n") for line in batch.values()]
        return encode([json.loads(line) for line in lines] if as_json else lines)
    except ValueError as error:
        if len(batch) > 1:
            return [_encode(encode, {row: line}, as_json)[0] for row, line in batch.items()]
        cause = f"not JSON ({error.msg})" if isinstance(error, json.JSONDecodeError) else error
        raise InputError(f"stdin:{min(batch)}: {cause}") from error


def _encoder(tokenizer: Tokenizer) -> Encoder:
    return lambda values: tokenizer.encode_batch([_text(value) for value in values])


def _joint_encoder(tokenizer: Tokenizer, codebook_size: int, codebooks: int) -> Encoder:
    from sonax.tokens.joint import JointTokenizer

    joint = JointTokenizer(tokenizer, codebook_size, codebooks)

    def encode(value: Any) -> list[int]:
        if not isinstance(value, dict):
            return joint.prompt(_text(value)).tolist()
        if not {"text", "codes"} <= value.keys():
            raise InputError('an object needs the keys "text" and "codes"')
        return joint.encode(_text(value["text"]), value["codes"]).tolist()

    return lambda values: [encode(value) for value in values]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"need a JSON string, got {json.dumps(value)[:80]}")
    return value
