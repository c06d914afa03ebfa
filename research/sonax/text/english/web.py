"""Addresses on the web, e-mail addresses, and the names of files."""

import re

from sonax.text import lexicon
from sonax.text.english import letters, numbers
from sonax.text.rules import Match, Rule, table, words

_MARKS = table("""
    .=dot, /=slash, \\=backslash, :=colon, @=at, -=dash, _=underscore, +=plus, ?=question mark, ==equals, &=and, #=hash,
    ~=tilde, %=percent
""")
_ENDINGS = words("""
    com org net edu gov mil int info biz io ai app dev co me tv fm ly gg xyz tech blog shop eu uk us ca au nz de fr es
    nl ch se dk fi pl ru cn jp kr br mx za txt md pdf doc docx xls xlsx ppt pptx csv tsv json yaml yml toml xml html htm
    css js ts py sh cpp java exe zip gz tar png jpg jpeg gif svg mp3 mp4 wav flac ogg mov log ini cfg
""")
_SHORT_WORDS = words("an at be by co do go hi if in is jo me my no of on or so to up we")
_SPELLED = words("api edu faq usr url")
_LAST = r"(?<![.,;:!?])"  # an address does not take the sentence's punctuation


def _address(match: Match) -> str:
    return " ".join(map(_part, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|.", match[0])))


def _part(part: str) -> str:
    if part.isdigit():
        if re.fullmatch("(?:19|20)..", part):
            return numbers.year(part)
        return numbers.cardinal(part) if re.fullmatch("[1-9].?", part) else numbers.digits(part)
    if not (part.isascii() and part.isalpha()):
        return _MARKS.get(part, part)
    word = part.lower()
    if len(word) <= 2:
        return word if word in _SHORT_WORDS else letters.names(word)
    unsayable = word in _SPELLED or not re.search("[aeiouy]", word) or (len(word) == 3 and not lexicon.lookup(word))
    return letters.names(word) if unsayable else word


def _host(match: Match) -> str | None:
    known = match["scheme"] or match[0].lower().startswith("www.") or match["ending"] in _ENDINGS
    return _address(match) if known or (match[0].isupper() and match["ending"] in ("COM", "ORG", "NET")) else None


RULES = [
    Rule("@", r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++", _address),
    Rule(
        r"\.[0-9]",
        r"(?<![\w.])(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?!\w|\.[0-9])",
        lambda m: " dot ".join(map(numbers.digits, m[0].split("."))),
    ),
    Rule(
        r"\.[A-Za-z]{2}|://",
        r"(?<![\w-]|\w\.)(?P<scheme>[A-Za-z]{2,6}://)?[\w-]++(?:\.(?P<ending>[\w-]++))*+(?::[0-9]++)?"
        rf"(?:[/?][\w./?=&#%~+:@-]*(?<=[\w/]))?{_LAST}",
        _host,
    ),
    Rule(r"[/\\]", rf"(?<![^ (\"])(?:~?/(?=[A-Za-z.])|[A-Z]:\\)[\w./\\-]+{_LAST}", _address),
    Rule(
        r"\.[A-Za-z]",
        r"(?<![^ (])\.([A-Za-z][A-Za-z0-9]{1,4})\b",
        lambda m: _address(m) if m[1].lower() in _ENDINGS else None,
    ),
    Rule("@", r"(?<!\w)@[A-Za-z]\w*+", _address),
    Rule("#", r"(?<=\b[A-G])#", " sharp "),
    Rule("#", r"(?<![\w&])#(?=[A-Za-z]{2})", "hashtag "),
]
