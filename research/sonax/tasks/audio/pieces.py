"""Cuts a text into the pieces that a model says one at a time, with the silences around them."""

from collections.abc import Iterable
from typing import NamedTuple

from sonax.errors import InputError
from sonax.tasks.audio.speech import Options
from sonax.text import Tokenizer, languages, phonemes, script
from sonax.text.normalise import normalise
from sonax.text.spelling import PhonemeTokenizer, SpellingTokenizer

MAX_TOKENS = 8192  # in one piece
MAX_SECONDS = 600
_PAUSES = {"clause": 0.0, "sentence": 0.15, "paragraph": 0.5}  # seconds, on top of a sentence's own silences


class Piece(NamedTuple):
    text: str  # for the tokenizer
    written: str
    pause: float = 0.0
    lead: float = 0.0  # only a text's first piece can have silence before it
    unknown: tuple[str, ...] = ()  # the first piece has those of the whole text


def cut(text: str, tokenizer: Tokenizer, options: Options, *, may_be_empty: bool) -> list[Piece]:
    """Refuses a text with nothing to say. A break takes the place of the pause that would have been there."""
    pieces: list[Piece] = []
    strange: dict[str, None] = {}
    breaks = [0.0]  # the seconds asked for before the first piece, and after each; negative if none were
    for line in _lines(text, tokenizer, options):
        if isinstance(line, float):
            breaks[-1] = max(breaks[-1], 0) + line
            continue
        if isinstance(tokenizer, SpellingTokenizer):
            ids, words, unknown = tokenizer.spell(line.said)
        else:
            ids, unknown = tokenizer.encode(line.said), tokenizer.unknown(line.said)
        if len(ids) > MAX_TOKENS:
            raise InputError(f"the text has {len(ids)} tokens, over {MAX_TOKENS}; set piece_characters to split it")
        strange |= dict.fromkeys(unknown)
        if words if isinstance(tokenizer, SpellingTokenizer) else line.said.strip() or may_be_empty:
            pieces.append(Piece(line.said, line.written, _PAUSES[line.pause]))
            breaks.append(-1.0)
    if not pieces:
        cause = f": the model does not know {' '.join(list(strange)[:20])}" if strange else ""
        raise InputError(f"there is nothing to say in {text[:60]!r}{cause}")
    if max(breaks) > MAX_SECONDS:
        raise InputError(f"a break cannot last over {MAX_SECONDS} s, and this text has one of {max(breaks):g} s")
    breaks[-1] = max(breaks[-1], 0)
    pieces[0] = pieces[0]._replace(lead=breaks[0], unknown=tuple(strange))
    return [
        piece._replace(pause=asked) if asked >= 0 else piece for piece, asked in zip(pieces, breaks[1:], strict=True)
    ]


def _lines(text: str, tokenizer: Tokenizer, options: Options) -> Iterable[script.Line | float]:
    """Lyrics and descriptions of music, which are neither spelled nor split, are taken as they are."""
    most, own = options.sampling.piece_characters, getattr(tokenizer, "language", "und")
    if not (most or isinstance(tokenizer, SpellingTokenizer)):
        if options.lexicon or options.language:
            raise InputError("this model reads its text as it is, so it takes no lexicon or language")
        yield script.Line(text, text, "paragraph")
        return
    language = options.language or (own if isinstance(tokenizer, SpellingTokenizer) else None)
    foreign = language is not None and languages.code(language) != languages.code(own)
    for line in script.read(text, language or "en", most, options.lexicon):
        if isinstance(line, script.Line):
            sounded = isinstance(tokenizer, PhonemeTokenizer) and own == "en" and not foreign
            if not sounded and (given := phonemes.INLINE.search(line.said)):
                raise InputError(f"this model reads letters, not phonemes; give {given['word']!r} another spelling")
            line = line._replace(said=normalise(line.said, language)) if language and foreign else line
        yield line
