"""Phonemes that a user writes, in ARPAbet or IPA, and how they stand in a text."""

import re
import unicodedata

from sonax.errors import InputError
from sonax.text.lexicon import Phonemes
from sonax.text.rules import table, words

_VOWELS = words("AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW")
_CONSONANTS = words("B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH")
_IPA = table("""
    ɑ|ɒ|a=AA, æ=AE, ʌ|ə|ɐ=AH, ɔ=AO, aʊ=AW, aɪ|ʌɪ=AY, ɛ=EH, ɝ|ɚ|ɜ|ɜɹ|ɜr|əɹ|ər=ER, eɪ|e=EY, ɪ|ɨ|ᵻ=IH, i=IY, oʊ|əʊ|o=OW,
    ɔɪ=OY, ʊ=UH, u=UW, b=B, tʃ|ʧ=CH, d=D, ð=DH, f=F, ɡ|g=G, h=HH, dʒ|ʤ=JH, k|x=K, l|ɫ=L, m=M, n=N, ŋ=NG, p=P, ɹ|r=R,
    s=S, ʃ=SH, t|ɾ|ʔ=T, θ=TH, v=V, w|ʍ=W, j=Y, z=Z, ʒ=ZH, l̩=AH L, m̩=AH M, n̩=AH N
""")
_STRESSES = {"ˈ": "1", "'": "1", "ˌ": "2"}
_UNSAID = " ./[]ː:ˑ\u0361\u032f"
_PHONEME = f"(?:(?:{'|'.join(sorted(_VOWELS))})[012]?|{'|'.join(sorted(_CONSONANTS))})"

# "{T AH0 M AA1 T OW2}", or with the word that is meant, "{tomato|T AH0 M AA1 T OW2}".
INLINE = re.compile(rf"\{{(?:(?P<word>[^{{}}|]*)\|)? ?(?P<phonemes>{_PHONEME}(?: {_PHONEME})*) ?\}}")


def inline(word: str, phonemes: Phonemes) -> str:
    return f"{{{re.sub('[{}|]', '', word)}|{' '.join(phonemes)}}}"


def looks_like_arpabet(text: str) -> bool:
    """Whether this was meant as phonemes, even if one of them is mistyped."""
    symbols = text.split()
    if all(re.fullmatch(_PHONEME, symbol) for symbol in symbols) and len(symbols) > 1 and _VOWELS & set(symbols):
        return True
    return any(symbol[:-1].upper() in _VOWELS and symbol[-1].isdigit() for symbol in symbols)


def from_arpabet(text: str) -> Phonemes:
    """
    >>> from_arpabet("hh eh l ow")
    ('HH', 'EH1', 'L', 'OW0')
    """
    symbols = text.upper().split()
    if wrong := [symbol for symbol in symbols if not re.fullmatch(_PHONEME, symbol)]:
        raise InputError(
            f"{wrong[0]} in {text[:60]!r} is not ARPAbet, which has {' '.join(sorted(_VOWELS | _CONSONANTS))}"
        )
    return _stressed(symbols)


def from_ipa(text: str) -> Phonemes:
    """The nearest sounds of American English.

    >>> from_ipa("/təˈmɑːtoʊ/")
    ('T', 'AH0', 'M', 'AA1', 'T', 'OW0')
    """
    symbols, stress = [], ""
    for sound in re.findall("|".join([*sorted(_IPA, key=len, reverse=True), "."]), unicodedata.normalize("NFC", text)):
        if sound not in _IPA and sound not in _STRESSES and sound not in _UNSAID:
            raise InputError(f"{sound} in {text[:60]!r} is not an IPA sound of English")
        stress = _STRESSES.get(sound, stress)
        for symbol in _IPA.get(sound, "").split():
            symbols.append(symbol + stress if symbol in _VOWELS else symbol)
            stress = "" if symbol in _VOWELS else stress
    return _stressed(symbols)


def _stressed(symbols: list[str]) -> Phonemes:
    """A vowel without a digit is unstressed. If none has one, the first takes the main stress."""
    if not symbols:
        raise InputError("a pronunciation needs at least one phoneme")
    bare = [place for place, symbol in enumerate(symbols) if symbol in _VOWELS]
    main = bare[0] if bare and not any(symbol[-1].isdigit() for symbol in symbols) else None
    return tuple(symbol + ("1" if place == main else "0") * (symbol in _VOWELS) for place, symbol in enumerate(symbols))
