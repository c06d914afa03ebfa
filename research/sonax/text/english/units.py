"""The names of units and currencies."""

from sonax.text.rules import table

_PREFIXES = table("n=nano, μ|u=micro, m=milli, c=centi, k=kilo, M=mega, G=giga, T=tera")
# Each unit of the metric system, with the prefixes that are in use with it.
_METRIC = table("""
    m=meter nμumck, g=gram nμumk, l|L=liter μmc, s=second nμm, Hz=hertz kMGT, W=watt mkMGT, V=volt mk, A=amp μm,
    J=joule kM, N=newton k, Pa=pascal kM, Ω=ohm kM, B=byte kMGT, bit=bit kMG, mol=mole m
""")
UNITS = {
    prefix + symbol: _PREFIXES.get(prefix, "") + entry.split()[0]
    for symbol, entry in _METRIC.items()
    for prefix in ("", *entry.split()[1])
} | table("""
    in=inch, ft=foot, yd|yds=yard, mi=mile, kms|Km|KM=kilometer, ha=hectare, lb|lbs=pound, oz=ounce, kgs|Kg|KG=kilogram,
    mcg=microgram, t=ton, fl oz=fluid ounce, gal=gallon, qt=quart, pt|pts=point, tsp=teaspoon, tbsp|Tbsp=tablespoon,
    dl|dL=deciliter, cc=cubic centimeter, sec|secs=second, min|mins=minute, h|hr|hrs=hour, wk|wks=week, mo|mos=month,
    yr|yrs=year, mph|MPH=mile per hour, kph|kmh=kilometer per hour, kn|kt|kts=knot, mpg=mile per gallon,
    rpm|RPM=revolution per minute, bpm|BPM=beat per minute, fps|FPS=frame per second, wpm=word per minute,
    ppm=part per million, dpi=dot per inch, psi=pound per square inch, hp=horsepower, cal=calorie, kcal=kilocalorie,
    Wh=watt hour, kWh|kwh=kilowatt hour, MWh=megawatt hour, GWh=gigawatt hour, Ah=amp hour, mAh=milliamp hour,
    hPa=hectopascal, atm=atmosphere, mmHg=millimeter of mercury, dB=decibel, KB|kb=kilobyte, mb=megabyte, gb=gigabyte,
    PB=petabyte, KiB=kibibyte, MiB=mebibyte, GiB=gibibyte, Mb=megabit, Gb=gigabit, bps=bit per second,
    kbps|Kbps=kilobit per second, Mbps=megabit per second, Gbps=gigabit per second, px=pixel, MP=megapixel,
    °|deg=degree, °C=degree Celsius, °F=degree Fahrenheit, °N=degree north, °S=degree south, °E=degree east,
    °W=degree west, %=percent, ¢=cent
""")
del UNITS["B"]  # which is far more often a billion, or a seat
CURRENCIES = table("""
    $=dollar, £|GBP=pound, €|EUR=euro, ¥|JPY=yen, ₹|INR=rupee, ₩|KRW=won, ₽|RUB=ruble, ₿|BTC=bitcoin,
    US$|USD=U.S. dollar, C$|CA$|CAD=Canadian dollar, A$|AU$|AUD=Australian dollar, NZ$|NZD=New Zealand dollar,
    HK$|HKD=Hong Kong dollar, CHF=Swiss franc, CNY|RMB=yuan
""")
_PLURALS = table("foot=feet, inch=inches, penny=pence")
_UNCHANGED = ("hertz", "horsepower", "percent", "yen", "won", "yuan")
_QUALIFIERS = ("per", "of", "Celsius", "Fahrenheit", "north", "south", "east", "west")


def plural(unit: str) -> str:
    """
    >>> plural("mile per hour"), plural("square foot"), plural("megahertz")
    ('miles per hour', 'square feet', 'megahertz')
    """
    words = unit.split()
    head = next((place for place, word in enumerate(words) if word in _QUALIFIERS), len(words)) - 1
    if not words[head].endswith(_UNCHANGED):
        words[head] = _PLURALS.get(words[head], words[head] + "s")
    return " ".join(words)
