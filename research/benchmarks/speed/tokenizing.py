"""The CLIP and lyrics tokenizers beside transformers' fast tokenizers, on the same lines.

The lyrics peer does less than sonax: it gets its lines already cleaned and tagged.
"""

import functools
import random

from transformers import CLIPTokenizer, PreTrainedTokenizerFast

from sonax.text import TextConfig, build_tokenizer
from sonax.text.cleaners import clean_lyrics
from speed.timing import Row, timed


def make_lines(words: list[str], count: int) -> list[str]:
    """Lines of 4 to 14 words with Zipf's frequencies. One in ten holds a number."""
    rng = random.Random(0)
    stream = iter(rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=14 * count))
    lines = (" ".join(next(stream) for _ in range(rng.randint(4, 14))).capitalize() for _ in range(count))
    return [line + (f", {rng.randrange(3000)}!" if rng.random() < 0.1 else ".") for line in lines]


def rows(data):
    folder, vocab = str(data / "golden" / "clip"), str(data / "golden" / "ace_lyrics_vocab.json")
    clip, lyrics = (build_tokenizer(TextConfig(kind=k, vocab=v)) for k, v in (("clip", folder), ("lyrics", vocab)))
    clip_peer = CLIPTokenizer.from_pretrained(folder)
    lyrics_peer = PreTrainedTokenizerFast(tokenizer_file=vocab)

    tokens = clip_peer.convert_ids_to_tokens(range(512, clip.size))
    words = [word for token in tokens if (word := token.removesuffix("</w>")) != token and word.isascii()]
    lines = make_lines(words, 100_000)
    unbroken = ["".join(filter(str.isalpha, "".join(lines)))[:1_000_000]]

    def tagged(line: str) -> str:
        return f"[START][en]{clean_lyrics(line, 'en')} ".replace(" ", "[SPACE]")

    for ours, peer, prepare in (clip, clip_peer, str), (lyrics, lyrics_peer, tagged):
        for name, texts in (f"{len(lines):,} lines", lines), ("a line of 1 MB without spaces", unbroken):
            seconds, ids = timed(functools.partial(ours.encode_batch, texts), warm=int)
            theirs = functools.partial(peer, [prepare(text) for text in texts], return_attention_mask=False)
            peer_seconds, encoded = timed(theirs, warm=int)
            if ids != encoded.input_ids:
                raise SystemExit(f"{ours.kind}, {name}: the ids differ")
            yield Row(f"`{ours.kind}`, {name}", "s", seconds, {"transformers": peer_seconds}, "equal ids")
