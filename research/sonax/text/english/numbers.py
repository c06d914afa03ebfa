"""English number words, without hyphens or "and". Numbers are strings of ASCII digits, of any length."""

_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_ZEROS = {"trillion": 12, "billion": 9, "million": 6, "thousand": 3, "hundred": 2}
_IRREGULAR_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}


def cardinal(number: str, largest: str = "trillion") -> str:
    """Says a whole number, using no unit above `largest`.

    >>> cardinal("2017"), cardinal("3000000000000", largest="billion")
    ('two thousand seventeen', 'three thousand billion')
    """
    number, width = number.lstrip("0"), _ZEROS[largest]
    number = "0" * (-len(number) % width) + number
    words = []
    for start in range(0, len(number), width):
        words += [*_words(int(number[start : start + width])), largest]
    return " ".join(words[:-1]) or "zero"


def ordinal(number: str, largest: str = "trillion") -> str:
    """Says "22" as "twenty second"."""
    head, space, last = cardinal(number, largest).rpartition(" ")
    regular = last[:-1] + "ieth" if last.endswith("y") else last + "th"
    return head + space + _IRREGULAR_ORDINALS.get(last, regular)


def digits(number: str) -> str:
    """Says "007" as "zero zero seven"."""
    return " ".join(_SMALL[int(digit)] for digit in number)


def decimal(whole: str, fraction: str, largest: str = "trillion") -> str:
    """Says "3", "14" as "three point one four". An empty fraction is not said."""
    return cardinal(whole, largest) + (f" point {digits(fraction)}" if fraction else "")


def pair(number: str) -> str:
    """Says the last two digits of a year or a time: "05" is "oh five"."""
    if number == "00":
        return "hundred"
    return f"oh {cardinal(number)}" if number.startswith("0") else cardinal(number)


def year(number: str) -> str:
    """Says four digits as a year.

    >>> year("1905"), year("1900"), year("2005"), year("2024")
    ('nineteen oh five', 'nineteen hundred', 'two thousand five', 'twenty twenty four')
    """
    if number[1:3] == "00":
        return cardinal(number)
    return f"{cardinal(number[:2])} {pair(number[2:])}"


def paired(number: str) -> str:
    """Says three or four digits as the number of a house, a room or a flight.

    >>> paired("221"), paired("101"), paired("1600")
    ('two twenty one', 'one oh one', 'sixteen hundred')
    """
    return year(number) if len(number) == 4 else f"{cardinal(number[0])} {pair(number[1:])}"


def counted(amount: str, unit: str, plural: str = "") -> str:
    """Puts a unit after an amount that is already in words: "one dollar", "two dollars"."""
    return f"{amount} {unit if amount == 'one' else plural or unit + 's'}"


def _words(value: int) -> list[str]:
    if value < 20:
        return [_SMALL[value]] if value else []
    if value < 100:
        return [_TENS[value // 10], *_words(value % 10)]
    unit = next(unit for unit, zeros in _ZEROS.items() if value >= 10**zeros)
    count, rest = divmod(value, 10 ** _ZEROS[unit])
    return [*_words(count), unit, *_words(rest)]
