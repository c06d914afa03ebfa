"""Times the CLIP and lyrics tokenizers beside transformers' fast tokenizers, on the same lines.

    python research/benchmarks/tokenizing.py CLIP_FOLDER LYRICS_VOCAB.json

The lyrics peer does less than sonax: it gets its lines already cleaned and tagged.
"""

import argparse
import random
import time
from collections.abc import Callable

from transformers import CLIPTokenizer, PreTrainedTokenizerFast

from sonax.text import TextConfig, build_tokenizer
from sonax.text.cleaners import clean_lyrics

Rows = list[list[int]]


def make_lines(words: list[str], count: int) -> list[str]:
    """Lines of 4 to 14 words with Zipf's frequencies. One in ten holds a number."""
    rng = random.Random(0)
    stream = iter(rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=14 * count))
    lines = (" ".join(next(stream) for _ in range(rng.randint(4, 14))).capitalize() for _ in range(count))
    return [line + (f", {rng.randrange(3000)}!" if rng.random() < 0.1 else ".") for line in lines]


def timed(encode: Callable[[list[str]], Rows], lines: list[str]) -> tuple[Rows, float, float]:
    """The ids, then the seconds on the clock and on the CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    rows = encode(lines)
    return rows, time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clip", help="a folder with vocab.json and merges.txt")
    parser.add_argument("lyrics", help="ACE-Step's vocab.json")
    parser.add_argument("--lines", type=int, default=100_000)
    options = parser.parse_args()

    clip = build_tokenizer(TextConfig(kind="clip", vocab=options.clip))
    lyrics = build_tokenizer(TextConfig(kind="lyrics", vocab=options.lyrics))
    clip_peer = CLIPTokenizer.from_pretrained(options.clip)
    lyrics_peer = PreTrainedTokenizerFast(tokenizer_file=options.lyrics)

    tokens = clip_peer.convert_ids_to_tokens(range(512, clip.size))
    words = [word for token in tokens if (word := token.removesuffix("</w>")) != token and word.isascii()]
    lines = make_lines(words, options.lines)
    unbroken = ["".join(filter(str.isalpha, "".join(lines)))[:1_000_000]]

    def tagged(line: str) -> str:
        return f"[START][en]{clean_lyrics(line, 'en')} ".replace(" ", "[SPACE]")

    print(f"{'seconds':30}{'sonax':>8}{'(CPU)':>8}{'peer':>8}{'(CPU)':>8}{'speed-up':>10}")
    for ours, peer, prepare in (clip, clip_peer, str), (lyrics, lyrics_peer, tagged):
        for name, texts in (f"{len(lines):,} lines", lines), (f"{len(unbroken[0]):,} letters", unbroken):
            ids, wall, cpu = timed(ours.encode_batch, texts)
            peer_ids, peer_wall, peer_cpu = timed(
                lambda texts, peer=peer: peer(texts, return_attention_mask=False).input_ids,
                [prepare(text) for text in texts],
            )
            if ids != peer_ids:
                raise SystemExit(f"{ours.kind}, {name}: the ids differ")
            figures = "".join(f"{seconds:8.2f}" for seconds in (wall, cpu, peer_wall, peer_cpu))
            print(f"{ours.kind + ', ' + name:30}{figures}{peer_wall / wall:9.1f}x")


if __name__ == "__main__":
    main()
