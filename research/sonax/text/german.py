"""How German is read. Ordinals and "ein" take their endings from the words around them."""

import re

from sonax.text import spellout
from sonax.text.rules import DIGIT, Match, Rule, after, any_of, before, roman, table, word_after, word_before, words

_MONTHS = (
    "Januar",
    "Februar",
    "März",
    "April",
    "Mai",
    "Juni",
    "Juli",
    "August",
    "September",
    "Oktober",
    "November",
    "Dezember",
)
# Written here without their last full stop, and without the spaces after the others.
_CLOSING = table("""
    usw=und so weiter, etc=et cetera, usf=und so fort, u.ä=und ähnliches, o.ä=oder ähnliches, u.v.m=und vieles mehr,
    v.Chr=vor Christus, n.Chr=nach Christus, Jh|Jhd=Jahrhundert, Str=Straße, e.V=e fau, Co=Co, a.D=außer Dienst,
    s.o=siehe oben, s.u=siehe unten, jun=junior, sen=senior, Jan=Januar, Feb|Febr=Februar, Apr=April, Aug=August,
    Sep|Sept=September, Okt=Oktober, Nov=November, Dez=Dezember
""")
_LEADING = table("""
    z.B=zum Beispiel, d.h=das heißt, u.a=unter anderem, z.T=zum Teil, v.a=vor allem, u.U=unter Umständen,
    i.d.R=in der Regel, z.Z|z.Zt|zzt=zurzeit, m.E=meines Erachtens, i.A=im Auftrag, bzw=beziehungsweise, ca=circa,
    evtl=eventuell, ggf=gegebenenfalls, inkl=inklusive, exkl=exklusive, zzgl=zuzüglich, bzgl=bezüglich, vgl=vergleiche,
    sog=sogenannte, bspw=beispielsweise, insb=insbesondere, mind=mindestens, max=maximal, allg=allgemein, geb=geboren,
    gest=gestorben, gem=gemäß, lt=laut, tägl=täglich, vs=versus, Dr=Doktor, Prof=Professor, Hr=Herr, Hrn=Herrn, Fr=Frau,
    St=Sankt, Dipl=Diplom, Ing=Ingenieur, med=med, Nr=Nummer, Tel=Telefon, Abb=Abbildung, Abs=Absatz, Abt=Abteilung,
    Anm=Anmerkung, Bd=Band, Kap=Kapitel, Hrsg=Herausgeber, Fa=Firma, MwSt=Mehrwertsteuer, Hbf=Hauptbahnhof
""")
_NUMBERED = table("S=Seite, Art=Artikel, Tab=Tabelle")
_DAYS = table("Mo=Montag, Di=Dienstag, Mi=Mittwoch, Do=Donnerstag, Fr=Freitag, Sa=Samstag, So=Sonntag")
# A unit whose name ends in "e" is feminine and takes an "n" in the plural. The others do not change.
_UNITS = table("""
    km=Kilometer, m=Meter, cm=Zentimeter, mm=Millimeter, km²=Quadratkilometer, m²|qm=Quadratmeter,
    cm²=Quadratzentimeter, m³=Kubikmeter, ha=Hektar, kg=Kilogramm, g=Gramm, mg=Milligramm, t=Tonne, l=Liter,
    ml=Milliliter, h|Std=Stunde, min|Min=Minute, s|Sek=Sekunde, ms=Millisekunde, km/h=Kilometer pro Stunde,
    m/s=Meter pro Sekunde, W=Watt, kW=Kilowatt, MW=Megawatt, kWh=Kilowattstunde, V=Volt, Hz=Hertz, kHz=Kilohertz,
    MHz=Megahertz, GHz=Gigahertz, kB|KB=Kilobyte, MB=Megabyte, GB=Gigabyte, TB=Terabyte, kcal=Kilokalorie, EL=Esslöffel,
    TL=Teelöffel, %=Prozent, ‰=Promille, °=Grad, °C=Grad Celsius, °F=Grad Fahrenheit, ct|Ct=Cent, Mio=Million,
    Mrd=Milliarde, Tsd=Tausend
""")
_CURRENCIES = table("€|EUR|Euro=Euro, $|USD|Dollar=Dollar, £|GBP=Pfund, CHF|Franken=Franken")
_SYMBOLS = table("&=und, +=plus, ==gleich, ×=mal, §§=Paragrafen, §=Paragraf, %=Prozent, €=Euro, $=Dollar, @=ät, °=Grad")
_LETTERS = "a be ze de e eff ge ha i jott ka ell emm enn o pe ku err ess te u fau we ix üpsilon zett"
_OBLIQUE = words("""
    am im vom zum zur beim dem den des einem einen einer eines diesem diesen seinem seinen seiner seines ihrem ihren
    ihrer ihres meinem meinen meiner meines deinem deinen unserem unseren unserer jedem jeden
""")
_WEAK = words("der die das ins ans aufs eine seine ihre meine deine unsere jede jeder jedes diese dieser dieses")
_STRONG = words("ein sein ihr mein dein unser als")
_PREPOSITIONS = words("ab an auf aus bei bis hinter in mit nach neben seit unter von vor während wegen zu zwischen")
_RANKED = words("""
    advent auflage bundesliga etage geburtstag jahrhundert jahrestag kapitel klasse liga mal platz preis quartal rang
    runde spieltag stock weltkrieg
""")
_LABELS = words("§ absatz artikel band folge gleis kapitel nummer paragraf platz punkt satz seite stufe teil")
_OPENERS = words("""
    Aber Alle Als Also Am Auch Auf Bei Bitte Da Dabei Damals Danach Dann Das Dem Den Der Deshalb Die Dies Diese Dieser
    Doch Dort Du Ein Eine Er Es Für Heute Hier Ich Ihr Im In Jetzt Man Mehr Mein Meine Mit Nach Nun Nur Sein Seine Seit
    Sie So Um Und Viele Von Vor Warum Was Wenn Wer Wie Wir Wo Zum
""")
_FEMININE = re.compile(
    r"(?i)(?:e|ung|heit|keit|schaft|ion|tät|ik|ur|liga|frau|person|nacht|stadt|zeit|zahl|tochter|mark)$"
)
_NEUTER = re.compile(
    r"(?i)(?:chen|lein|um|ment|mal|jahr|hundert|kapitel|quartal|kind|buch|spiel|tor|haus|semester|ende|auge)$"
)
_NUMBER = r"(?<![0-9])(?P<whole>[0-9]++)(?:,(?P<fraction>[0-9]++))?"
_STOP = r"(?P<stop>\.(?!\.))"


def ends_sentence(earlier: str, word: str, rest: str) -> bool:
    """Whether a sentence ends with the full stop between `word` and `rest`."""
    following = _found(r"\w+", rest)
    if word.isdigit() or (len(word) > 1 and roman(word)):
        return not _is_ordinal(earlier, word, rest) if word.isdigit() else following in _OPENERS
    if re.fullmatch(r"[0-9]{1,2}\.[0-9]{1,2}", word):
        return following in _OPENERS
    joined = _found(r"(?:\b\w\. ?)+$", earlier).replace(" ", "") + word
    if _either(joined) in _LEADING or _either(word) in _LEADING:
        return False
    if word in _NUMBERED or word in _DAYS:
        return not following[:1].isdigit() and (len(word) > 1 or following in _OPENERS)
    known = joined in _CLOSING or word in _UNITS or word.endswith("str") or len(word) == 1 or "." in word
    return following in _OPENERS if known else True


def _found(pattern: str, text: str) -> str:
    return match[0] if (match := re.search(pattern, text)) else ""


def _either(name: str) -> str:
    """An abbreviation may have a capital at the start of a sentence, unless that makes it a name."""
    return name if name in _LEADING or name in ("Max", "Sog") else name[:1].lower() + name[1:]


def _is_ordinal(earlier: str, number: str, rest: str) -> bool:
    following, lead = _found(r"^ ?(?:[-/,]|\w+)", rest).strip(), "".join(earlier.lower().split()[-1:])
    if len(number) > 3 or not following or following in _OPENERS:
        return False
    named = following in _MONTHS or following in _CLOSING or following.lower() in _RANKED
    return (
        named or following.islower() or following in "-/," or lead in _OBLIQUE | _WEAK | _STRONG or lead.endswith(".")
    )


def _stop(match: Match) -> str:
    """The full stop that a match took, if it ends a sentence too."""
    rest = after(match).strip("\"') ")
    return "." if match["stop"] and (not rest or re.split(r"\W", rest)[0] in _OPENERS) else ""


def _say(number: str, *forms: str) -> str:
    return spellout.say(number, "de", *forms)


def _year(number: str) -> str:
    return _say(number, "numbering-year")


def _ordinal(number: str, earlier: str, noun: str) -> str:
    """With the ending that the article, or else the noun, asks for."""
    earlier = re.sub(r"(?:\w+te[nrms]?|[0-9]+\.)(?: ?[-/,] ?| und | oder | bis )$", "", earlier)  # "am 3. und 4. Mai"
    first, lead = ["", "", *earlier.lower().split()][-2:]
    feminine = _FEMININE.search(noun) and not _NEUTER.search(noun)
    if lead in _OBLIQUE or lead == "bis" or (lead in ("der", "dieser") and (first in _PREPOSITIONS or feminine)):
        ending = "n"
    elif lead in _WEAK:
        ending = ""
    elif lead in _PREPOSITIONS:
        ending = "r" if feminine else "m"
    else:
        ending = "s" if _NEUTER.search(noun) else "" if feminine else "r"
    return _say(number.lstrip("0") or "0", "ordinal") + ending


def _dotted(match: Match) -> str | None:
    earlier, rest = before(match), after(match)
    closing = not rest.strip("\"') ") or re.match(r" (\w+)", rest) and rest.split()[0] in _OPENERS
    if closing and word_before(match) in _OBLIQUE | {"der"}:
        return _ordinal(match[1], earlier, "") + "."
    if not _is_ordinal(earlier, match[1], rest):
        return None
    noun = _found(r"\b[A-ZÄÖÜ]\w+", rest)
    return _ordinal(match[1], earlier, noun) + " bis " * rest.startswith("-")


def _ruler(match: Match) -> str | None:
    name, value = word_before(match), roman(match[1])
    if name in _OBLIQUE | _WEAK:
        return _ordinal(str(value), before(match), word_after(match)) if value else None
    if (
        not value
        or not before(match).split()[-1].istitle()
        or (len(match[1]) == 1 and word_after(match).istitle() and not _stop(match))
    ):
        return None
    if name in ("kapitel", "teil", "band", "akt", "hartz", "phase", "stufe"):
        return _say(str(value)) + "."
    governed, female = set(before(match).lower().split()[-3:]) & _PREPOSITIONS, name.endswith(("a", "eth"))
    article = ("der" if female else "dem") if governed else ("die" if female else "der")
    return f"{article} {_say(str(value), 'ordinal').title()}{'n' * bool(governed)}{_stop(match)}"


def _abbreviation(match: Match) -> str | None:
    name, rest = match[1].replace(" ", ""), after(match)
    dated = re.match(r",? ?(?:[0-9]|den\b|-|bis\b)", rest) or re.search(r"(?:-|bis) ?$", before(match))
    if name in _DAYS and dated:
        return _DAYS[name] + _stop(match)
    if name in _NUMBERED and re.match(" ?[0-9]", rest):
        return _NUMBERED[name]
    if name == "Jan" and not re.search(r"[0-9]\. ?$", before(match)) and not dated:
        return None
    if name in _CLOSING or name.endswith("str"):
        return _CLOSING.get(name, name + "aße") + _stop(match)
    if said := _LEADING.get(_either(name)):
        return said + "." * (not rest)
    return None


def _date(match: Match) -> str | None:
    day, month, year = match["day"], int(match["month"]), match["year"]
    if not (0 < int(day) <= 31 and 0 < month <= 12):
        return None
    if not year and not after(match).strip() and word_before(match) not in _OBLIQUE | _WEAK:
        return None
    ending = f" {_year(year)}" if year else "." * (not after(match) or word_after(match) in _OPENERS)
    return f"{_ordinal(day, before(match), '')} {_MONTHS[month - 1]}{ending}"


def _time(match: Match) -> str | None:
    led = word_before(match) in ("um", "ab", "bis", "gegen", "von", "seit", "ist") or match["hour"].startswith("0")
    if int(match["hour"]) > 24 or not (
        match["said"] or (match["mark"] == ":" and led) or re.match(r" bis \S+ Uhr", after(match))
    ):
        return None
    hour, minute = int(match["hour"]), int(match["minute"])
    return f"{'ein' if hour == 1 else _say(str(hour))} Uhr {_say(str(minute)) if minute else ''}".strip()


def _amount(match: Match, noun: str = "") -> str:
    """A number, which is "ein" or "eine" before a noun."""
    if match["fraction"]:
        return f"{_say(match['whole'])} Komma {spellout.digits(match['fraction'], 'de')}"
    if match["whole"] != "1" or not noun:
        return _say(match["whole"])
    feminine, dative = (
        _FEMININE.search(noun) and not noun.endswith("byte"),
        word_before(match) in _PREPOSITIONS - {"bis", "auf"},
    )
    return "ein" if noun == "Uhr" else ("einer" if feminine else "einem") if dative else "eine" if feminine else "ein"


def _counted(match: Match, unit: str) -> str:
    one = match["whole"] == "1" and not match["fraction"]
    plural = "en" if unit == "Million" else "n" * (unit.endswith("e") and " " not in unit and "byte" not in unit)
    return f"{_amount(match, unit.split()[0])} {unit}{'' if one else plural}"


def _money(match: Match) -> str:
    unit = _CURRENCIES[match["sign"]]
    if scale := match["scale"]:
        return f"{_counted(match, _UNITS[scale]) if scale in _UNITS else f'{_amount(match, scale)} {scale}'} {unit}"
    if len(cents := match["fraction"] or "") != 2:
        return _counted(match, unit)
    whole, change = "ein" if match["whole"] == "1" else _say(match["whole"]), _say(str(int(cents)))
    if match["whole"] == "0" and unit in ("Euro", "Dollar"):
        return f"{'ein' if cents == '01' else change} Cent"
    return f"{whole} {unit} {change}" if int(cents) else f"{whole} {unit}"


def _fraction(match: Match) -> str:
    top, bottom = "ein" if match["top"] == "1" else _say(match["top"]), match["bottom"]
    part = "halb" if bottom == "2" else _say(bottom, "ordinal").removeprefix("ein") + "l"
    if match["whole"]:
        return f"{'ein' if match['whole'] == '1' else _say(match['whole'])}{top}{part}"
    if bottom == "2" and top == "ein" and (noun := word_after(match)).istitle():
        return "eine halbe" if _FEMININE.search(noun) else "ein halbes" if _NEUTER.search(noun) else "ein halber"
    return f"{top} {part if bottom == '2' else part.title()}"


def _plain(match: Match) -> str:
    noun, lead = word_after(match), word_before(match)
    counts = noun.istitle() and after(match)[0] == " "
    if re.fullmatch("1[1-9]..", match[0]) and not (
        counts and noun.endswith(("en", "er", "e")) and lead not in ("jahr", "jahre", "seit")
    ):
        return _year(match[0])
    if (
        len(match[0]) == 5
        and counts
        and match[0].isdigit()
        and (lead.endswith(",") or lead in ("in", "plz"))
        and not match[0].endswith("00")
    ):
        return spellout.digits(match[0], "de")  # a postcode
    return _amount(match, noun if counts and lead not in _LABELS else "")


def _grouped(match: Match) -> str:
    """Drops the marks between thousands. "1.500" is said at once unless a unit follows, or it would become a year."""
    number, following = re.sub("[. ]", "", match[0]), _found(r"[^\s.]+", after(match))
    measured = following in _UNITS or following in _CURRENCIES or re.match(",[-0-9]", following)
    return number if len(number) > 4 or measured or word_before(match) in ("€", "$", "£") else _say(number)


def _telephone(match: Match) -> str:
    groups = [spellout.digits(group, "de") for group in re.findall("[0-9]+", match[0])]
    return "plus " * match[0].startswith("+") + ", ".join(groups)


def _suffixed(match: Match) -> str:
    number, suffix = match[1], match[2]
    return (
        "ein" if number == "1" and suffix[0] != "e" else _year(number) if len(number) == 4 else _say(number)
    ) + suffix


def _letters(match: Match) -> str | None:
    if re.search(r"[A-ZÄÖÜ]{4}", before(match)[-12:] + " " + after(match)[:12]) or match[0] in (
        "UNO",
        "TÜV",
        "DIN",
        "DAX",
        "ZOO",
        "UND",
    ):
        return None
    return " ".join(_LETTERS.split()[ord(letter) - ord("a")] for letter in match[0].lower())


def _address(match: Match) -> str:
    marks = table(".=Punkt, @=ät, /=Schrägstrich, -=Bindestrich, _=Unterstrich, :=Doppelpunkt, www=we we we, de=de e")
    return " ".join(marks.get(part, part) for part in re.findall(r"[^\W_]+|.", match[0]))


_SCALE = r"(?: (?P<scale>Mio|Mrd|Tsd)\b\.?| (?P<scale>Million(?:en)?|Milliarden?)\b)?"
_SIGN = f"(?P<sign>{any_of(_CURRENCIES)})"
RULES = [
    Rule(
        r"@|www\.|\.(?:de|at|ch|com|org)\b",
        r"(?<![\w.@/:-])[\w.@/:-]{1,100}\.(?:de|at|ch|com|org|net|eu)\b(?:/[\w/-]++)?",
        _address,
    ),
    Rule("[0-9]{4}-", r"\b(?P<year>[12][0-9]{3})-(?P<month>[01][0-9])-(?P<day>[0-3][0-9])\b", _date),
    Rule(
        r"\.[0-9]",
        r"(?<![0-9.])(?P<day>[0-9]{1,2})\. ?(?P<month>[0-9]{1,2})\."
        r"(?: ?(?P<year>[12][0-9]{3})|(?P<year>[0-9]{2}))?(?![0-9])",
        _date,
    ),
    Rule(r"\.", rf"(?<![\w.])((?:\p{{L}}\. ?){{1,2}}(?:Chr|Zt|\p{{L}})|\p{{L}}{{1,30}}+){_STOP}", _abbreviation),
    Rule("-", r"(?<=tag|woch) ?- ?(?=\p{Lu}\w+(?:tag|woch)\b)", " bis "),
    Rule(r"[IVX]\.", rf"(?<=\w )([IVX]{{1,6}}){_STOP}", _ruler),
    Rule("[0-9]{3}", r"(?<![\w.,])(?:\+[0-9]{2}|\(?0[0-9]{2,4}\)?)(?:[ /-]{1,3}[0-9]{2,10}+){1,5}", _telephone),
    Rule("[0-9][. ][0-9]{3}", r"(?<![0-9.,])[1-9][0-9]{0,2}(?:[. ][0-9]{3})++(?![0-9])", _grouped),
    Rule(r"[0-9]\.", r"(?<![\w.,:])([0-9]{1,3})\.(?![0-9.])", _dotted),
    Rule("bis ", r"(?<=bis) +-", " "),
    Rule("[0-9] ?-", r"(?<=[0-9]) ?- ?(?=[0-9])", lambda m: "minus" if "=" in after(m)[:12] else "bis"),
    Rule(
        "[0-9][:.][0-9]",
        r"(?<![0-9:.])(?P<hour>[0-9]{1,2})(?P<mark>[:.])(?P<minute>[0-5][0-9])(?![0-9])(?P<said> ?(?:Uhr|h)\b)?",
        _time,
    ),
    Rule("[0-9]:", r"(?<=[0-9]):(?=[0-9])", " zu "),
    Rule("-", r"(?<![^ (])-(?=[0-9])", "minus "),
    Rule(",-", r"(?<=[0-9]),--?", ""),
    Rule(DIGIT, rf"{_NUMBER}{_SCALE} ?{_SIGN}(?!\w)", _money),
    Rule("[€$£]|EUR|CHF|USD", rf"(?P<sign>[€$£]|EUR|CHF|USD) ?{_NUMBER}{_SCALE}", _money),
    Rule(
        DIGIT,
        rf"{_NUMBER} ?(?P<unit>{any_of(_UNITS)})(?![\w-])(?:(?<=Std|Min|Sek|Mio|Mrd|Tsd){_STOP})?",
        lambda m: _counted(m, _UNITS[m["unit"]]) + _stop(m),
    ),
    Rule(
        "[0-9]/",
        r"(?<![\w/])(?:(?P<whole>[0-9]{1,2}) )?(?P<top>[1-9])/(?P<bottom>[2-9]|1[026]|100)(?![\w/])",
        _fraction,
    ),
    Rule("[0-9] ?x", r"(?<=[0-9]) ?x(?= ?[0-9])", " mal "),
    Rule(DIGIT, r"(?<![\w,])([0-9]{1,4})-?(ern?|mal|fach\w*|\p{Ll}+ig\w*)\b", _suffixed),
    Rule(r"[0-9]\.[0-9]", r"(?<=[0-9])\.(?=[0-9])", " Punkt "),
    Rule(DIGIT, _NUMBER, _plain),
    Rule("[&+=×§%€$@°]", any_of(_SYMBOLS), lambda m: _SYMBOLS[m[0]]),
    Rule("[A-Z]{2}|GmbH", r"\b(?:[A-Z]{2,3}|[B-DF-HJ-NP-TV-Z]{4,5}|ADAC|GmbH)\b", _letters),
]
