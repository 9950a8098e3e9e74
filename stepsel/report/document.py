"""A report laid out for people: the elements that every renderer draws."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from stepsel.report.glossary import FIELDS, NULL

MOST_ROWS = 1_100
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """With control characters spelt out, so that a name can neither move the cursor nor reorder its line."""
    return _HIDDEN.sub(lambda found: " " if found[0] in "\t\n\r" else ascii(found[0])[1:-1], text)


_BAR_WIDTH = 20


class Cell(NamedTuple):
    text: str
    tone: str = ""  # strong, muted, good, bad or accent
    heat: float | None = None  # from -1 to 1


class Heading(NamedTuple):
    text: str
    is_title: bool = False


class Text(NamedTuple):
    text: str
    tone: str = ""
    is_item: bool = False  # of a list


class Alert(NamedTuple):
    """A warning, which each format sets apart from all else."""

    text: str


class Equation(NamedTuple):
    pieces: list[str]  # a line may break only between them


class GridColumn(NamedTuple):
    label: str
    is_text: bool
    cells: list[Cell]


class Grid(NamedTuple):
    columns: list[GridColumn]
    repeated: int = 1  # the first columns, which each part repeats if the grid must be split
    is_dense: bool = False
    asides: tuple[tuple[int, ...], ...] = ()  # columns to move to a second grid for want of room: few, then more

    def divided(self, fits: Callable[[list[GridColumn]], bool]) -> list["Grid"]:
        """So that the columns which belong together stay so."""
        result = [self]
        for moved in self.asides:
            if fits(result[0].columns):
                break
            kept = [column for j, column in enumerate(self.columns) if j not in moved]
            aside = [*self.columns[: self.repeated], *(self.columns[j] for j in moved)]
            result = [Grid(kept, self.repeated), Grid(aside, self.repeated)]
        return result


class Trend(NamedTuple):
    """A small chart of a criterion against size, in characters."""

    label: str
    points: list[tuple[int, float]]
    best: int


class Figure(NamedTuple):
    """Where a page shows one of the plots in `charts`."""

    name: str


Element: TypeAlias = Heading | Text | Alert | Equation | Grid | Trend | Figure
Records: TypeAlias = Sequence[Mapping[str, Any]]


def column(
    key: str, rows: Records, label: str | None = None, tones: Iterable[str] | None = None, null: str = NULL
) -> GridColumn:
    field = FIELDS[key]
    texts = [null if row[key] is None else field.write(row[key]) for row in rows]
    cells = list(map(Cell, texts) if tones is None else map(Cell, texts, tones))
    return GridColumn(field.label if label is None else label, field.is_text, cells)


def marked(applies: bool, text: str, tone: str = "") -> Cell:
    """A mark where something applies, and else an empty cell."""
    return Cell(text if applies else "", tone)


def tone_if(applies: bool, tone: str) -> str:
    return tone if applies else ""


def grid(rows: Records, keys: str) -> Grid:
    return Grid([column(key, rows) for key in keys.split()])


def first_rows(rows: Records, table: str, most: int = MOST_ROWS) -> tuple[Records, list[Element]]:
    """The rows to show, and a line that says where the others are."""
    if len(rows) <= most + 3:
        return rows, []
    return rows[:most], [Text(f"And {len(rows) - most:,} more: see --format csv --table {table}.", "muted")]


def bar(share: float | None) -> Cell:
    eighths = round((share or 0) * _BAR_WIDTH * 8)
    return Cell("█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip(), "accent")


def df_if_needed(rows: Records) -> str:
    return "df" if any(row["df"] != 1 for row in rows) else ""
