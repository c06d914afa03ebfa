"""Roman numerals and initialisms."""

import re

from sonax.text import lexicon
from sonax.text.english import letters, numbers
from sonax.text.english.abbreviations import STOP, stop
from sonax.text.rules import Match, Rule, after, before, roman, word_after, words

_COUNTED = words("""
    act amendment annex apollo appendix article book bowl canto category chapter class division episode figure grade
    level mark number part phase plate psalm round scene schedule season section series stage step table tier title type
    unit vatican volume war
""")
_RULERS = words("king queen pope emperor empress tsar czar prince duke pharaoh sultan kaiser")
_NAMES = words("""
    Albert Alexander Alfonso Amenhotep Anne Benedict Boniface Carl Carlos Catherine Charles Christian Clement Cleopatra
    Constantine Darius David Edward Elizabeth Felipe Ferdinand Francis Frederick George Gregory Gustav Harald Henri
    Henry Innocent Isabella Ivan James John Joseph Julius Leo Leopold Louis Ludwig Margaret Martin Mary Mehmed Napoleon
    Nicholas Otto Paul Peter Philip Pius Ptolemy Rameses Ramesses Ramses Richard Robert Thomas Thutmose Urban Victor
    Wilhelm William
""")
_NOT_NUMERALS = words("CC CD CI CLI CV DC DI DIV DIX IV LI LIV MC MCI MD MI MIX MM MMC XL XXX")


def _numeral(match: Match) -> str | None:
    numeral, earlier = match[0], before(match)
    if not (value := roman(numeral)):
        return None
    title, name = ["", "", *earlier.split()][-2:]
    if numeral == "I" and not _is_first(title, name, after(match)):
        return None
    small = set(numeral) <= set("IVX")
    if name.lower() in _COUNTED and (small or len(numeral) > 1):
        return numbers.cardinal(str(value))
    if small and name.istitle() and name.isalpha():
        if name in _NAMES or title.lower() in _RULERS or (title in _NAMES and 1 < value < 5):
            return f"the {numbers.ordinal(str(value))}"
        sequel = len(numeral) > 1 or (numeral == "V" and not re.match(r"\.? [A-Z]", after(match)))  # not an initial
        if sequel and name not in ("An", "The", "His", "Her", "Xi"):
            return numbers.cardinal(str(value))
    if len(numeral) == 1 or numeral in _NOT_NUMERALS or letters.is_shouted(earlier, after(match)):
        return None
    if len(numeral) < 4 and not small:
        return None
    if word_after(match).lower() == "century":
        return numbers.ordinal(str(value))
    return numbers.year(str(value)) if value > 1000 else numbers.cardinal(str(value))


def _is_first(title: str, name: str, rest: str) -> bool:
    """Whether an "I" after these two words is a numeral."""
    if re.match(r"'[^s]| (?:am|have|think|know|want|love|like|need|do)\b", rest):
        return False
    if name.lower() in _COUNTED:
        closed = bool(re.match(r"[.,;:)]|$| (?:of|and|is|diabetes|trials?|errors?)\b", rest))
        return title.lower() == "world" if name.lower() == "war" else name.istitle() or closed
    closed = bool(re.match(r"[.,;:)']|$| (?:of|and|is)\b", rest))
    return closed or title.lower() in (*_RULERS, "", "of", "under", "by") or title.endswith(".")


def _initialism(match: Match) -> str | None:
    """One that is in the dictionary stays a word, which `pronunciation` spells."""
    word, ending = match[1], match[2]
    if not letters.is_initialism(word) or letters.is_shouted(before(match), after(match)):
        return None
    if lexicon.lookup(word.lower()):
        return None
    return letters.names(word) + "'s" * bool(ending)


def _joined(match: Match) -> str | None:
    """Parts a name such as "PyTorch" where its capitals are, unless the dictionary has it."""
    if lexicon.lookup(match[0].lower()) or re.match(r"(?:Ma?c|Mac|De|Di|La|Le)[A-Z][a-z]+$", match[0]):
        return None
    parts = re.findall(r"[A-Z]{2,}s$|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", match[0])
    return " ".join(letters.names(part) if len(part) == 1 else part for part in parts)


NUMERALS = [
    Rule("WW", r"\bWW ?(II?|[12])\b", lambda m: f"World War {'one' if m[1] in 'I1' else 'two'}"),
    Rule(r"\b[IVXLCDM]+\b", r"(?<![\w.'-])[IVXLCDM]{1,15}+(?![\w+#&-]|\.\w)", _numeral),
    Rule(
        r"\b[ivx]+\b",
        r"(?<=(?<!\w)\()[ivx]{1,5}(?=\))|(?<=\b(?i:pages?|chapter|part|section) )[ivx]{2,5}\b",
        lambda m: numbers.cardinal(str(value)) if (value := roman(m[0].upper())) and m[0] != "x" else None,
    ),
]
LETTERS = [
    Rule("(?i)wi-fi", r"(?i)\bwi-fi\b", "wifi"),
    Rule("Ph", rf"\bPh\.? ?D\b{STOP}", lambda m: letters.names("phd") + stop(m)),
    Rule(r"\.[A-Za-z]", rf"\b((?:[A-Za-z]\.){{1,8}}[A-Za-z])\b{STOP}", lambda m: letters.names(m[1]) + stop(m)),
    Rule(r"[A-Z]\. ", rf"(?<![\w'])([A-HJ-Z])(?=\. \p{{Lu}}){STOP}", lambda m: letters.names(m[1]) + stop(m)),
    Rule(
        "[a-z][A-Z]|[A-Z]{2}[a-z]{2}", r"\b(?=[A-Za-z]{0,30}(?:[a-z][A-Z]|[A-Z]{2}[a-z]{2}))[A-Za-z]{1,40}\b", _joined
    ),
    Rule("[A-Z]{2}", r"(?<![\w'])([A-Z]{2,7}+)('?s)?(?![\w'])", _initialism),
]
