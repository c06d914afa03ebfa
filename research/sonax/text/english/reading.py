"""The rules of English, in order. Each kind of thing is read before a more general rule could take its digits."""

from sonax.text.english import abbreviations, amounts, arithmetic, capitals, codes, dates, measures, web
from sonax.text.rules import Rule

RULES = [
    *web.RULES,
    *abbreviations.RULES,
    *codes.RULES,
    *dates.RULES,
    *capitals.NUMERALS,
    *amounts.TIDYING,
    *measures.RANGES,
    *arithmetic.OPERATORS,
    *amounts.YEARS,
    *measures.RULES,
    *arithmetic.POWERS,
    *amounts.THE_REST,
    *arithmetic.SYMBOLS,
    *capitals.LETTERS,
    Rule("[-/_]", r"(?<=\w)[-/_](?=\w)|(?<=\w) / (?=\w)", " "),
    Rule("-", r"(?<=[\w\"')]) ?(?:--++|(?<= )-(?= )) ?", ", "),
]
