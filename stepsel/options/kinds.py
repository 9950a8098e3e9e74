"""The kinds of value that options take: how each is typed at a shell, and how it is checked."""

import codecs
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

from stepsel.errors import UsageError


class Kind(NamedTuple):
    metavar: str  # what stands for the value in the help
    parse: Callable[[str, Any], Any]  # from the option's flag and any value, to the value as the program uses it
    typed_as: Literal["text", "whole", "number", "switch", "path"] = "text"
    is_repeatable: bool = False
    choices: tuple[str, ...] = ()
    names_columns: bool = False


def _switch(flag: str, value: Any) -> bool:
    is_numpy_bool = type(value).__name__ == "bool"
    if not (isinstance(value, Integral) or is_numpy_bool) or value not in (0, 1):
        raise UsageError(f"{flag} must be True or False, not {value!r}.")
    return bool(value)


def _text(flag: str, value: Any) -> str:
    if not isinstance(value, str):
        raise UsageError(f"{flag} must be text, not {value!r}.")
    return value


def _name(flag: str, value: Any) -> str:
    """A data frame's labels need not be text."""
    if isinstance(value, bool | bytes | Mapping):
        raise UsageError(f"{flag} cannot be {value!r}.")
    return str(value)


def _value(flag: str, value: Any) -> str:
    return str(value) if isinstance(value, bool) else _name(flag, value)


def _names(flag: str, value: Any) -> tuple[str, ...]:
    """Commas are left in: only the data can say whether one is part of a name."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return tuple(_name(flag, item) for item in (value if is_list else [value]))


def _models(flag: str, value: Any) -> tuple[str, ...] | dict[str, tuple[str, ...]]:
    if isinstance(value, Mapping):
        return {str(name): _names(flag, terms) for name, terms in value.items()} or ()
    return _names(flag, value)


def _pairs(flag: str, value: Any) -> tuple[str, ...]:
    return _names(flag, [f"{key}={item}" for key, item in value.items()] if isinstance(value, Mapping) else value)


def _separator(flag: str, value: Any) -> str:
    by_name = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
    character = by_name.get(_text(flag, value), str(value))
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise UsageError(f"{flag} must be one ASCII character, tab or space, not {value!r}.")
    return character


def _decimal_mark(flag: str, value: Any) -> str:
    if _text(flag, value) not in (".", ","):
        raise UsageError(f"{flag} must be . or , and not {value!r}.")
    return str(value)


def _encoding(flag: str, value: Any) -> str:
    name = _text(flag, value)
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise UsageError(f"{flag} {name} is unknown. Examples: cp1252, cp949, utf-16.") from None
    return codecs.lookup(name).name


def _folds(flag: str, value: Any) -> int | str:
    if value is False:
        return "off"
    if str(value).lower() in ("loo", "off"):
        return str(value).lower()
    if not str(value).isdecimal() or int(value) < 2:
        raise UsageError(f"{flag} must be loo, off or a number of folds of at least 2, not {value}.")
    return int(value)


def _penalty(flag: str, value: Any) -> float | str:
    if str(value).lower() in ("1se", "min"):
        return str(value).lower()
    with suppress(ValueError, TypeError):
        if 1e-200 <= float(value) <= 1e200 and not isinstance(value, bool):
            return float(value)
    raise UsageError(
        f"{flag} must be 1se, min or a number from 1e-200 to 1e200, not {value}. For no penalty, use the fit command."
    )


def _tuning_folds(flag: str, value: Any) -> int | str:
    with suppress(UsageError):
        if (folds := _folds(flag, value)) != "off":
            return folds
    raise UsageError(f"{flag} must be loo or a number of folds of at least 2, not {value}.")


def _address(flag: str, value: Any) -> str:
    scheme, _, place = _text(flag, value).rpartition("://")
    host, _, port = place.rpartition(":")
    if scheme != "inproc" and not (host and port.isdecimal()):
        raise UsageError(f"{flag} needs a host and a port, as in tcp://127.0.0.1:8786, and not {value!r}.")
    return str(value)


def _asker(flag: str, value: Any) -> Any:
    if not callable(value):
        raise UsageError("interactive takes a function that is given each step's question and returns an answer.")
    return value


def whole(least: int, most: int | None = None) -> Kind:
    def parse(flag: str, value: Any) -> int:
        if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
            raise UsageError(f"{flag} must be a whole number of at least {least}, not {value}.")
        if most is not None and int(value) > most:
            raise UsageError(f"{flag} must be at most {most}, not {value}.")
        return int(value)

    return Kind("N", parse, "whole")


def number(metavar: str, holds: Callable[[float], bool], wanted: str) -> Kind:
    def parse(flag: str, value: Any) -> float:
        if not isinstance(value, Real) or isinstance(value, bool) or not holds(float(value)):
            raise UsageError(f"{flag} must be a number {wanted}, not {value}.")
        return float(value)

    return Kind(metavar, parse, "number")


def share(metavar: str) -> Kind:
    return number(metavar, lambda x: 0 <= x <= 1, "from 0 to 1")


def choice(*choices: str, metavar: str = "NAME") -> Kind:
    def parse(flag: str, value: Any) -> str:
        word = usual_spelling(str(value))
        if word not in choices:
            raise UsageError(f"{flag} must be one of {', '.join(choices)}, not {value!r}.")
        return word

    return Kind(metavar, parse, choices=choices)


def usual_spelling(word: str) -> str:
    word = word.lower().replace("-", "_")
    return "sbc" if word == "bic" else word


def texts(metavar: str) -> Kind:
    return Kind(metavar, _names, is_repeatable=True)


SWITCH = Kind("", _switch, "switch")
NAME = Kind("NAME", _name)
VALUE = Kind("VALUE", _value)
COLUMN = Kind("COLUMN", _name, names_columns=True)
COLUMNS = Kind("COLUMNS", _names, is_repeatable=True, names_columns=True)
TERMS = COLUMNS._replace(metavar="TERMS")
MODELS = Kind("NAME=TERMS", _models, is_repeatable=True)
PAIRS = Kind("COLUMN=LEVEL", _pairs, is_repeatable=True)
LEVEL = number("P", lambda x: 0 < x <= 1, "above 0 and at most 1, such as 0.05")
SECONDS = number("SECONDS", lambda x: 0 < x < float("inf"), "of seconds above 0")
SEPARATOR = Kind("CHAR", _separator)
DECIMAL_MARK = Kind("CHAR", _decimal_mark)
ENCODING = Kind("NAME", _encoding)
FOLDS = Kind("K|loo|off", _folds)
TUNING_FOLDS = Kind("K|loo", _tuning_folds)
PENALTY = Kind("1se|min|NUMBER", _penalty)
INPUT = Kind("FILE", lambda _, value: value, "path")  # the reader checks it
ADDRESS = Kind("ADDRESS", _address)
PATH = Kind("PATH", _text, "path")
PATHS = Kind("PATH", _names, "path", is_repeatable=True)
ASKER = Kind("", _asker, "switch")  # the command line supplies the function
