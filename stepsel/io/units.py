"""Numbers written with their unit, such as 1200 CC or 1.37kg."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

from stepsel.io.cells import Numeral, numeral

_MOST_BANDS = 12  # a column with no more distinct cells than this may well be levels, such as "2 years" and "10+ years"
_ORDINALS = ("st", "nd", "rd", "th", "am", "pm", "bc", "ad", "bce", "ce")  # and others that place, and do not measure
_KNOWN = """mm cm m km in inch ft foot yd mi mile sqft sqm sqyd m2 m² ft2 ft² km2 km² ha acre m3 m³ cm3 cm³
ml cl dl l litre liter cc gal oz mg g gram kg lb t ton tonne ms sec second min minute h hr hour day week wk month mo
year yr °c °f ° degc degf hp bhp ps kw mw w kwh wh mah v nm rpm mph km/h kmh kph m/s kmpl km/l km/kg mpg kb mb gb tb
hz khz mhz ghz mp px cal kcal kj pa kpa hpa bar psi ppm mmhg mbps mbp"""
_MULTIPLES = "lakh lac cr crore thousand million mn billion bn"  # but not k, as 4K is a kind of screen
_IRREGULAR_PLURALS = {"inches": "inch", "feet": "foot"}


@cache
def _pattern() -> re.Pattern[str]:
    word = r"(?:[^\W\d_]|[°µ])[\w°/.·^]{0,11}"
    return re.compile(rf"(.*?[0-9])([ \xa0\u202f]?)({word}(?: {word})?)")


def measure(cell: str) -> Numeral | None:
    """A tidied cell as a number, which may have a unit after it. The unit is given in one spelling."""
    if (found := numeral(cell)) is not None or (parts := _pattern().fullmatch(cell)) is None:
        return found
    if (found := numeral(parts[1])) is None or parts[3].casefold() in _ORDINALS:
        return None
    return found._replace(unit=found.unit + _one_spelling(parts[3]))


def _one_spelling(unit: str) -> str:
    """Kg, kg and kgs are one unit, but mW and MW are two."""
    unit = re.sub(r"[ .]", "", unit)
    if unit in ("mW", "mWh", "mV", "mPa", "Mb", "Gb", "Mbps", "Gbps"):
        return unit
    unit = _IRREGULAR_PLURALS.get(unit.casefold(), unit.casefold())
    return unit[:-1] if len(unit) > 2 and unit.endswith("s") and not unit.endswith("/s") else unit


def are_measures(cells: Iterable[tuple[str, int]]) -> bool:
    """Whether a column of text, as its distinct cells with their counts, is really of numbers with a unit or flag.

    It may still have two units, or stray words: those are then faults, which is safer than making levels of them.
    """
    units: Counter[str] = Counter()
    filled = distinct = strays = 0
    looks_like_codes = looks_like_names = has_fraction = False
    for cell, count in cells:
        filled, distinct = filled + count, distinct + 1
        if numeral(cell) is not None:
            continue
        if (found := measure(cell)) is None or (parts := _pattern().fullmatch(cell)) is None:
            strays += 1
            if strays > 100 and 2 * strays > distinct:
                return False
            continue
        units[found.unit] += count
        has_fraction |= "." in parts[1] or "," in parts[1]
        looks_like_codes |= not parts[2] and (not _is_known(found.unit) or (len(parts[3]) == 1 and parts[3].isupper()))
        looks_like_names |= parts[3][0].isupper() and not _is_known(found.unit)  # such as 3 Series and 15 Jan
    is_varied = distinct > _MOST_BANDS
    if 2 * units.total() <= filled or (strays and not is_varied) or 4 * strays > distinct:
        return False
    if looks_like_names and not is_varied and not has_fraction:
        return False
    if looks_like_codes and not has_fraction:  # such as 4WD, 12B and 1990s
        return len(units) == 1 and is_varied and _is_known(next(iter(units)))
    return len(units) == 1 or all(map(_is_known, units)) or (is_varied and len(units) <= 5 and has_fraction)


def keeps_scale(unit: str) -> bool:
    """Whether a number with this after it is surely still that number, as with kg and not with million or a flag."""
    return numeral(f"1 {unit}") is not None or numeral(f"{unit} 1") is not None or unit.casefold() in _KNOWN.split()


def _is_known(unit: str) -> bool:
    return unit.lstrip("$€£¥₹").casefold() in _known_units()


@cache
def _known_units() -> frozenset[str]:
    return frozenset(_KNOWN.split() + _MULTIPLES.split())
