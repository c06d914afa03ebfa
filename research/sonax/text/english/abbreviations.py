"""English abbreviations: how they are said, and whether their full stop also ends a sentence."""

import re

from sonax.text.english import usage
from sonax.text.rules import Match, Rule, after, before, table, words

# These come before a name.
TITLES = table("""
    adm=admiral, capt=captain, cmdr=commander, col=colonel, cpl=corporal, det=detective, dr=doctor, drs=doctors,
    fr=father, ft=fort, gen=general, gov=governor, hon=honorable, insp=inspector, lt=lieutenant, maj=major,
    messrs=messrs, mr=mister, mrs=missus, ms=ms, mt=mount, pres=president, prof=professor, pvt=private,
    rep=representative, rev=reverend, sen=senator, sgt=sergeant, st=saint, supt=superintendent
""")
STREETS = table("""
    ave=avenue, blvd=boulevard, cir=circle, ct=court, dr=drive, hwy=highway, ln=lane, pkwy=parkway, pl=place, rd=road,
    sq=square, st=Street, ter=terrace
""")
GENERAL = table("""
    acct=account, approx=approximately, appt=appointment, assn|assoc=association, asst=assistant, attn=attention,
    ave=avenue, avg=average, bldg=building, blvd=boulevard, bros=brothers, cf=compare, co=company, corp=corporation,
    dept=department, e.g|eg=for example, esp=especially, esq=esquire, etc=et cetera, excl=excluding, govt=government,
    hwy=highway, i.e|ie=that is, inc=incorporated, incl=including, intl=international, jr=junior, ltd=limited,
    mgmt=management, mgr=manager, misc=miscellaneous, natl=national, pkg=package, qty=quantity, rd=road, sr=senior,
    tel=telephone, univ=university, viz=namely, vs=versus, ariz=Arizona,
    calif=California, colo=Colorado, conn=Connecticut, fla=Florida, mich=Michigan, minn=Minnesota, nev=Nevada,
    okla=Oklahoma, tenn=Tennessee, wis|wisc=Wisconsin
""")
# These are also words or names, and count as abbreviations only before a number.
BEFORE_NUMBER = table("""
    apt=apartment, art=article, c|ca=circa, ch|chap=chapter, ed=edition, ep=episode, eq=equation, est=established,
    ex=example, ext=extension, fig=figure, figs=figures, fl=floor, max=maximum, min=minimum, no=number, nos=numbers,
    op=opus, p|pg=page, para=paragraph, pp=pages, pt=part, ref=reference, rm=room, rt|rte=route, sec|sect=section,
    ste=suite, ver=version, vol=volume, vols=volumes
""")
MONTHS = table("""
    Jan=January, Feb=February, Mar=March, Apr=April, May=May, Jun=June, Jul=July, Aug=August, Sep|Sept=September,
    Oct=October, Nov=November, Dec=December
""")
DAYS = table("""
    Mon=Monday, Tue|Tues=Tuesday, Wed|Weds=Wednesday, Thu|Thur|Thurs=Thursday, Fri=Friday, Sat=Saturday, Sun=Sunday
""")
_ALL = {*TITLES, *STREETS, *GENERAL, *BEFORE_NUMBER, "v"}
_NEED_NO_STOP = words("approx blvd dept etc govt hwy jr ltd mgmt qty vs")
_BARE = words("capt lt mt prof sgt")  # titles that are clear without their full stop
_NEVER_LAST = words("cf e.g eg i.e ie v viz vs mr mrs ms messrs")
_OPENERS = """A After All Also An And Are As At Be Because Before Both But By Can Could Did Do Does Don Each Even Every
    Everyone For From Had Has Have He Her Here His How However I If In Is It Its Just Later Let Many Maybe Most My
    Never Next No Nobody Not Nothing Now On Once One Only Or Our Please See She Should Since So Some Still Such Thank
    Thanks That The Their Then There These They This Those To Today Was We Were What When Where Which While Who Why
    With Would Yes Yet You Your"""
_NEW_SENTENCE = re.compile(rf"""["')]* ["'“‘(]*(?:{"|".join(_OPENERS.split())})\b(?![.-])""")
_REFUSAL = re.compile(r"(?i)\b(?:sa(?:id|ys?|ying)|answer\w*(?: is| was)?|replied|voted?|told \w+|or|oh|but),? \W?$")

STOP = r"(?P<stop>\.(?!\.))?"  # the full stop that an abbreviation may have, which `stop` deals with


def stop(match: Match) -> str:
    """The full stop of a match of `STOP`, if it ends a sentence too."""
    rest = after(match)
    return "." if match["stop"] and (not rest.strip("\"')") or _NEW_SENTENCE.match(rest)) else ""


def ends_sentence(earlier: str, word: str, rest: str) -> bool:
    """Whether a sentence ends with the full stop between `word` and `rest`."""
    name, following = word.lower(), rest.lstrip(" \"'“‘(")
    if name in _NEVER_LAST and not re.search(r"[0-9] $", earlier):
        return False
    if re.match(r" (?:[0-9]|[IVX]{2,}\b)", rest) and name in BEFORE_NUMBER:
        return not _is_numbered(earlier, word, rest)
    if word in MONTHS or word in DAYS:
        return following[:1].isupper() and re.split(r"\W", following)[0] not in MONTHS | DAYS
    if name == "etc" or name in ("a.m", "p.m"):
        return following[:1].isupper() and not re.match(r"[A-Z]{2}|\w+day\b|Eastern|Central|Pacific", following)
    if (name in TITLES and word != name) or name in GENERAL or name in STREETS or "." in word or _is_initial(word):
        return bool(_NEW_SENTENCE.match(rest))
    return True


def _is_initial(word: str) -> bool:
    return len(word) == 1 and word.isupper() and word != "I"


def _is_numbered(earlier: str, word: str, rest: str) -> bool:
    """Tells "room no. 5" from "I said no. 5 people left"."""
    if (name := word.lower()) in ("max", "min", "sec") and re.search(r"[0-9] ?$", earlier):
        return False
    if word == "EST":
        return False
    counts = (counted := re.match(r" ?[0-9,]+ (?:of\b|([a-z]+))", rest)) and usage.is_plural(counted[1] or "people")
    if name in ("no", "art", "fig", "figs", "ed", "ex", "chap", "apt"):
        noun = word.islower() and re.search(r"\b(?:an?|of|my|his|her) $", earlier) and name != "no"
        return not noun and not _REFUSAL.search(earlier) and not (counts and (word.islower() or not earlier.strip()))
    return len(word) > 1 or word.islower()


def _dotted(match: Match) -> str | None:
    if (name := match[1].lower()) not in _ALL:
        return None
    word, earlier, rest = match[1], before(match), after(match)
    named = re.match(r" [A-Z\u0080-\uffff]", rest) and not _NEW_SENTENCE.match(rest)
    if name in STREETS and word != name and not word.isupper() and _is_street(earlier, bool(named)):
        return STREETS[name] + stop(match)
    if match["stop"] and name in BEFORE_NUMBER and re.match(r" ?(?:[0-9]|[IVX]+\b(?<!\bI))", rest):
        return BEFORE_NUMBER[name] if _is_numbered(earlier, word, rest) else None
    if name in TITLES and not re.search(r"[0-9] ?$|\b(?:sq|cu)\.? $", earlier * (name in ("ft", "ms", "st"))):
        common = name in ("mr", "mrs", "dr", "st")
        if (word != name or common) if match["stop"] else (word.istitle() and named and (common or name in _BARE)):
            return TITLES[name] + stop(match) * (name not in _NEVER_LAST or not rest)
    if name in GENERAL and (match["stop"] or name in _NEED_NO_STOP or "." in name or word in ("Inc", "Corp", "Sr")):
        is_initialism = word.isupper() and name in ("co", "esp", "ie", "sr", "rd", "cf") and not earlier.isupper()
        return None if is_initialism else GENERAL[name] + stop(match) * (name not in _NEVER_LAST or not rest)
    if name == "v" and named and re.search(r"[A-Z]\w+ $", earlier) and word == name:
        return "versus"
    return None


def _is_street(earlier: str, named: bool) -> bool:
    """A street follows its name. With a name after it too, as in "Visit St. Paul", it needs a house number."""
    name = r"(?:[A-Z][a-z]+|[0-9]+(?:st|nd|rd|th)) "
    return bool(
        re.search(rf"(?:[0-9][A-Z]?(?: [NSEW]\.?)?|\b(?:on|at|of)) (?:{name})+$" if named else rf"\b{name}$", earlier)
    )


_SHORTHAND = table("w/o=without, w/=with, c/o=care of, b/c=because, and/or=and or, n/a|N/A=not applicable")
RULES = [
    Rule("/", r"(?<![\w/])(?:w/o|c/o|b/c|and/or|n/a|N/A|w/)(?![\w/])", lambda m: _SHORTHAND[m[0]]),
    Rule("", rf"(?<![\w'])((?i:e\.g|i\.e)|[A-Za-z]{{1,6}}+)(?![\w']){STOP}", _dotted),
    Rule("et al", rf"\bet al\b{STOP}", lambda m: "et al" + stop(m)),
]
