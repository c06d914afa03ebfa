"""The names of the letters, and which words in capitals are said by them."""

import re

from sonax.text import lexicon
from sonax.text.english import usage
from sonax.text.rules import words

# Spelled so that CMUdict's first pronunciation is the letter's.
_NAMES = (
    *("ay", "bee", "see", "dee", "ee", "f", "gee", "h", "eye", "jay", "kay", "el", "em", "en", "oh", "pee"),
    *("cue", "ar", "ess", "tee", "you", "vee", "double you", "ex", "why", "zee"),
)
# In capitals these are initialisms, although they could be said as words.
_SPELLED = words("""
    ABS ACT AD ADA AI AM ASAP ATM CEO DOE ER EST ETA ID IRA ISO IT LA LED MIA OS PA PET POW RIP SAT SEC UFO UN UPS US
    USA WHO AARP ACLU ASPCA IEEE NCAA UCLA USDA
""")
_ACRONYMS = words("BAM CAD DOS GIF ICE JPEG LAN MAC MPEG NAS PIN RAM ROM SIM VAT WAN ZIP")
_SHORT_WORDS = words("AH AN AS AT BE BY DO GO HA HE HI IF IN IS ME MY NO OF OH OK ON OR SO TO UP WE")
_ONSET = "(?:[BCFGP][LR]|[DT][RW]|[CPSTW]H|S[CKLMNPTW]|S[CPT]R|QU|[^AEIOU])"
_CODA = "(?:[LMNRS][^AEIOUHJQVWY]|C[HKT]|[FP]T|[ST]H|[^AEIOUHJQ])S?"
_SAYABLE = re.compile(f"{_ONSET}?[AEIOUY]{{1,2}}(?:(?:{_CODA})?{_ONSET}[AEIOUY]{{1,2}}){{0,6}}(?:{_CODA})?")


def names(letters: str) -> str:
    """Says "U.S." as "you ess"."""
    return " ".join(_NAMES[ord(letter) - ord("a")] for letter in letters.lower().replace(".", ""))


def is_initialism(word: str) -> bool:
    """Whether a word is said letter by letter, as IT and HTML are, and NASA and STOP are not."""
    if not re.fullmatch("[A-Z]{2,7}", word) or word in _ACRONYMS or word in _SHORT_WORDS:
        return False
    if word in _SPELLED or len(word) == 2 or not re.search("[AEIOUY]", word):
        return True
    if len(word) == 3:
        return not (usage.is_common(word.lower()) and lexicon.lookup(word.lower()))
    return not lexicon.lookup(word.lower()) and not _SAYABLE.fullmatch(word)


def is_shouted(earlier: str, rest: str) -> bool:
    """Whether the word between these texts has an ordinary word in capitals beside it, so its own say nothing."""
    near = re.findall(r"\b([A-Z']{2,})\W{1,2}(?:[AI] )?$", earlier) + re.findall(
        r"^\W{1,2}(?:[AI] )?([A-Z']{2,})\b", rest
    )
    if len((whole := earlier + rest).split()) > 2 and whole.isupper():
        return True
    return any(not is_initialism(word) and (usage.is_common(word.lower()) or len(word) > 6) for word in near)
