"""Numbers and sentence ends in every language but English and German, and a little more in the commonest ones."""

import functools
import re
from typing import NamedTuple

from sonax.text import languages, spellout
from sonax.text.english.abbreviations import TITLES
from sonax.text.rules import DIGIT, Match, Rule, after, any_of, table, word_after, word_before, words

_DECIMAL_POINT = words("am ar fil he hi ja km ko ms mt my ne sw ta th yue zh")  # the others write a comma
_DOTTED_ORDINALS = words("bs cs da et fi fo hr hu is lb lv nb nn no pl sk sl sr tr")
_YEARS_IN_HUNDREDS = words("da nb nl nn no sv")
_RUSSIAN_YEARS = table("год=ordinal-masculine, года=ordinal-masculine-genitive, году=ordinal-masculine-locative")


class _Language(NamedTuple):
    """Each field is a `table`."""

    abbreviations: str = ""  # without their full stop; each comes before other words, so it ends no sentence
    units: str = ""  # "singular/plural"; or "one/two to four/more"; "_" is where the number goes, if not first
    ordinals: str = ""  # the suffix of each CLDR form
    months: str = ""  # not a table, but their names as a date has them


_LANGUAGES = {
    "es": _Language(
        "Sr=señor, Sra=señora, Srta=señorita, Dr=doctor, Dra=doctora, Ud=usted, Uds=ustedes, Prof=profesor, "
        "Av|Avda=avenida, pág=página, núm=número, aprox=aproximadamente, p. ej=por ejemplo, "
        "EE. UU|EE.UU=Estados Unidos",
        "%=por ciento, €=euro/euros, $=dólar/dólares, km=kilómetro/kilómetros, kg=kilo/kilos, °C|°=grado/grados",
        "º|.º=ordinal-masculine, ª|.ª=ordinal-feminine, er|.er=ordinal-masculine-adjective",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    ),
    "fr": _Language(
        "M=monsieur, MM=messieurs, Mme=madame, Mlle=mademoiselle, Dr=docteur, Pr=professeur, av=avenue, bd=boulevard, "
        "env=environ, cf=confer, p. ex=par exemple, p=page",
        "%=pour cent, €=euro/euros, $=dollar/dollars, km=kilomètre/kilomètres, kg=kilo/kilos, °C|°=degré/degrés, "
        "h=heure/heures",
        "er|e|ème|eme=ordinal-masculine, re|ère=ordinal-feminine",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    ),
    "it": _Language(
        "Sig|sig=signor, Dott|dott=dottor, Prof|prof=professor, Avv|avv=avvocato, Ing|ing=ingegner, pag=pagina, "
        "ad es=ad esempio, n=numero",
        "%=per cento, €=euro, $=dollaro/dollari, km=chilometro/chilometri, kg=chilo/chili, °C=grado/gradi",
        "º|°=ordinal-masculine, ª=ordinal-feminine",
        "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    ),
    "pt": _Language(
        "Sr=senhor, Sra=senhora, Dr=doutor, Dra=doutora, Prof=professor, Av=avenida, pág=página, p. ex=por exemplo",
        "%=por cento, €=euro/euros, R$=real/reais, $=dólar/dólares, km=quilômetro/quilômetros, kg=quilo/quilos, "
        "°C|°=grau/graus",
        "º|.º=ordinal-masculine, ª|.ª=ordinal-feminine",
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    ),
    "nl": _Language(
        "dhr|Dhr=de heer, mevr|Mevr=mevrouw, dr|Dr=doctor, prof|Prof=professor, bijv|bv=bijvoorbeeld, "
        "o.a=onder andere, d.w.z=dat wil zeggen, ca=circa, nr=nummer, blz=bladzijde",
        "%=procent, €=euro, $=dollar, km=kilometer, kg=kilo, °C|°=graad/graden",
        "e|de|ste=ordinal",
        "januari februari maart april mei juni juli augustus september oktober november december",
    ),
    "pl": _Language(
        "np=na przykład, tzn=to znaczy, tj=to jest, m.in=między innymi, ul=ulica, prof=profesor, godz=godzina",
        "%=procent, €=euro, zł=złoty/złote/złotych, $=dolar/dolary/dolarów, km=kilometr/kilometry/kilometrów",
    ),
    "ru": _Language(
        "т. е|т.е=то есть, т. к|т.к=так как, напр=например, ул=улица, им=имени, стр=страница, проф=профессор",
        "%=процент/процента/процентов, €=евро, ₽=рубль/рубля/рублей, $=доллар/доллара/долларов, "
        "км=километр/километра/километров, кг=килограмм/килограмма/килограммов",
        "-й=ordinal-masculine, -я=ordinal-feminine, -е=ordinal-neuter, -го=ordinal-masculine-genitive, "
        "-м=ordinal-masculine-locative",
    ),
    "cs": _Language("např=například, tj=to jest, tzn=to znamená, č=číslo", "%=procento/procenta/procent"),
    "da": _Language("f.eks=for eksempel, bl.a=blandt andet, ca=cirka, kl=klokken, nr=nummer, hr=herre", "%=procent"),
    "fi": _Language("esim=esimerkiksi, mm=muun muassa, n=noin", "%=prosentti/prosenttia, €=euro/euroa"),
    "no": _Language("f.eks=for eksempel, bl.a=blant annet, ca=cirka, kl=klokka, nr=nummer", "%=prosent"),
    "sv": _Language("t.ex=till exempel, bl.a=bland annat, ca=cirka, kl=klockan", "%=procent", ":a|:e=ordinal-reale"),
    "tr": _Language("Dr=doktor, Prof=profesör, örn=örneğin", "%=yüzde _, ₺|TL=lira, €=avro, $=dolar"),
    "uk": _Language("вул=вулиця, напр=наприклад", "%=відсоток/відсотки/відсотків"),
    "ar": _Language(units="%|٪=بالمئة"),
    "hi": _Language("डॉ=डॉक्टर", "%=प्रतिशत, ₹=रुपया/रुपये"),
    "ja": _Language(units="%|％=パーセント, ¥=円"),
    "ko": _Language(units="%=퍼센트, ₩=원"),
    "zh": _Language(units="%|％=百分之_, ¥=元"),
}


@functools.cache
def _abbreviations(language: str) -> dict[str, str]:
    return table(_LANGUAGES.get(languages.code(language), _Language()).abbreviations)


def ends_sentence(language: str, earlier: str, word: str, rest: str) -> bool:
    """Whether a sentence ends with the full stop between `word` and `rest`."""
    if word.isdigit():
        return not (languages.code(language) in _DOTTED_ORDINALS and rest[1:2].islower())
    if word.lower() in TITLES or "." in word or (len(word) == 1 and word.isupper()):
        return False
    text = f" {earlier}{word}"
    starts = (f"{word}.{rest}".startswith(name) for name in _abbreviations(language) if ". " in name)
    return not (any(text.endswith(f" {name}") for name in _abbreviations(language)) or any(starts))


@functools.cache
def rules(language: str) -> list[Rule]:
    """Empty for a language whose numbers are not known."""
    return _Reader(language).rules() if spellout.knows(language) else []


class _Reader:
    def __init__(self, language: str):
        self._language, self._code = language, languages.code(language)
        entry = _LANGUAGES.get({"nb": "no", "nn": "no"}.get(self._code, self._code), _Language())
        self._units, self._ordinals, self._months = table(entry.units), table(entry.ordinals), entry.months.split()

    def rules(self) -> list[Rule]:
        group = "," if self._code in _DECIMAL_POINT else "[. ']"
        point = r"\." if self._code in _DECIMAL_POINT else r"[,.](?![0-9]++\.[0-9])"
        whole = rf"(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})++(?![0-9])|[0-9]++)"
        number = rf"(?<![0-9])(?P<number>{whole}(?:{point}(?P<fraction>[0-9]++))?)"
        names, units = _abbreviations(self._language), f"(?P<unit>{any_of(self._units) or '(?!)'})"
        return [
            Rule(r"[^\x00-\x7f]", r"(?![0-9])\d++", lambda m: "".join(str(int(digit)) for digit in m[0])),
            Rule(r"\.", rf"(?<![\w.])({any_of(names) or '(?!)'})\.(?= ?\w)", lambda m: names[m[1]]),
            Rule(DIGIT, r"(?<![0-9./-])([0-9]{1,2})([./-])([0-9]{1,2})\2([12][0-9]{3})(?![0-9])", self._date),
            Rule(DIGIT, rf"(?<![0-9.,])([1-9][0-9]{{0,3}})({any_of(self._ordinals) or '(?!)'})(?!\w)", self._ordinal),
            Rule(DIGIT, r"(?<![0-9.,])([0-9]{1,3})\.(?= \p{Ll})", self._dotted),
            Rule("[0-9][:h]", r"(?<=[0-9]):(?=[0-9]{2})|(?<=[0-9]h)(?=[0-9]{2})", " "),
            Rule(DIGIT, rf"(?<!\w|[0-9] ){units}(?<!\p{{L}}|°) ?{number}", self._number),
            Rule(DIGIT, rf"(?P<minus>(?<![^ (])-)?{number}(?: ?{units}(?![\p{{Latin}}\p{{Cyrillic}}]))?", self._number),
            *([Rule(" ", r"(?<=[^\x00-\x7f]) (?=[^\x00-\x7f])", "")] if self._code in ("ja", "yue", "zh") else []),
        ]

    def _say(self, number: str, *forms: str) -> str:
        return spellout.say(number, self._language, *forms)

    def _date(self, match: Match) -> str:
        day, _, month, year = (part.lstrip("0") or "0" for part in match.groups())
        if not (self._months and 0 < int(month) <= 12):
            return f"{day}, {month}, {year}"
        first = day == "1" and self._code in ("fr", "it", "pt")
        parts = (self._say(day, *["ordinal-masculine"] * first), self._months[int(month) - 1], year)
        return (" de " if self._code in ("es", "pt") else " ").join(parts)

    def _ordinal(self, match: Match) -> str:
        return self._say(match[1], self._ordinals[match[2]])

    def _dotted(self, match: Match) -> str | None:
        if self._code not in _DOTTED_ORDINALS:
            return None
        return self._say(match[1], "ordinal", "ordinal-masculine", "ordinal-common")

    def _number(self, match: Match) -> str:
        written, fraction, unit = match["number"], match["fraction"], match["unit"]
        whole = re.sub(r"\D", "", written[: -len(fraction) - 1] if fraction else written)
        if fraction and len(fraction) == 2 and unit in ("€", "$", "R$") and self._months:  # "trois euros cinquante"
            return f"{self._counted(whole, unit)} {self._say(str(int(fraction))) if int(fraction) else ''}".strip()
        number = "-" * bool(match.groupdict().get("minus")) + whole + (f".{fraction}" if fraction else "")
        if unit:
            return self._counted(number, unit)
        in_hundreds = self._code in _YEARS_IN_HUNDREDS and re.fullmatch("1[1-9]..", written)
        if in_hundreds or (
            self._code in ("yue", "zh") and len(written) == 4 and after(match).lstrip().startswith("年")
        ):
            return self._say(number, "numbering-year")
        if (noun := word_after(match)) in _RUSSIAN_YEARS and len(written) == 4 and self._code == "ru":
            return self._say(number, _RUSSIAN_YEARS[noun]).removeprefix("одна ")
        counts = (
            self._code == "es"
            and noun.islower()
            and noun not in ("de", "y", "o", "a", "en", "por")
            and word_before(match) != "el"
        )
        return self._say(
            number,
            *["cardinal-feminine" if noun.endswith(("a", "as")) and noun[:3] != "día" else "cardinal-masculine"]
            * counts,
        )

    def _counted(self, number: str, unit: str) -> str:
        forms = self._units[unit].split("/")
        one = number == "1" or (self._code in ("ru", "uk") and re.search(r"(?<![1.])1$", number))
        few = "." in number or re.search(r"^[2-4]$" if self._code == "cs" else r"(?<!1)[2-4]$", number)
        name = forms[0] if one else forms[1] if few and len(forms) == 3 else forms[-1]
        gender = ["cardinal-feminine" if name.startswith("heure") else "cardinal-masculine"] * bool(self._months)
        return (name if "_" in name else f"_ {name}").replace("_", self._say(number, *gender))
