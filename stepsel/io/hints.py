"""What a caller knows of a table before it is read."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


def _every_named_column(header: list[str]) -> set[int]:
    return {j for j, name in enumerate(header) if name}


class ColumnHints(NamedTuple):
    expected: Sequence[str] = ()  # names that the header should have, which tell it from a title
    # Each of the next five lists names, which may be joined by commas.
    verbatim: Sequence[str] = ()  # to read as levels, whose spellings merge only as numbers or truth values
    text: Sequence[str] = ()  # to read as levels, whatever they hold
    numbers: Sequence[str] = ()  # to read as numbers, whatever they hold
    amounts: Sequence[str] = ()  # to read as numbers if they hold numbers, even ones that look like codes
    identifiers: Sequence[str] = ()  # to read as levels if they have more digits than a float holds
    in_use: Callable[[list[str]], set[int]] = _every_named_column  # given the header, those whose numbers will be used
    earlier_decimal: str | None = None  # the mark of a file that came from the same place
    shares_options: bool = False  # with another input, so that an option which does not suit this one is no mistake
