"""Drawing a document with Rich. A grid that is too wide wraps its text or splits; nothing is ever cut."""

import io
from collections.abc import Iterable, Iterator
from functools import cache

from rich import box
from rich.cells import cell_len, chop_cells
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table as RichTable

from stepsel.report.document import (
    Alert,
    Cell,
    Element,
    Equation,
    Figure,
    Grid,
    GridColumn,
    Heading,
    Text,
    Trend,
    visible,
)
from stepsel.report.glossary import significant

WIDEST_TEXT = 100
_TREND_HEIGHT = 8
_NARROWEST_WRAP = 24
_TONES = {
    "": "none",
    "strong": "bold",
    "muted": "dim",
    "good": "green",
    "bad": "red",
    "accent": "cyan",
    "alert": "bold yellow",
}
_ASCII = str.maketrans("×²●·▲•█▉▊▋▌▍▎▏▁▂▃▄▅▆▇─│└", "x2x.*-#####   __..:::-|+") | {ord("≤"): "<="}
_RULE_UNDER_HEADER = box.Box("\n".join(["    ", "    ", " ── ", *["    "] * 5]))

Line = list[Segment]


def heat_colour(r: float) -> tuple[str, str]:
    """The text and background colours of a correlation: white at 0, blue for positive and orange for negative."""
    full = (33, 102, 172) if r > 0 else (200, 80, 20)
    background = "#" + "".join(f"{round(247 + (channel - 247) * abs(r)):02x}" for channel in full)
    return "#ffffff" if abs(r) > 0.7 else "#000000", background


@cache
def _style(tone: str, heat: float | None = None) -> Style:
    return Style.parse(_TONES[tone] if heat is None else "{} on {}".format(*heat_colour(heat)))


def wrapped(pieces: Iterable[str], width: int) -> list[str]:
    """Lines of at most `width` cells, broken between pieces, and inside one only if it alone is too long."""
    lines: list[str] = []
    for piece in pieces:
        if lines and cell_len(lines[-1]) + 1 + cell_len(piece) <= width:
            lines[-1] += " " + piece
        else:
            lines += chop_cells(piece, width) if cell_len(piece) > width else [piece]
    return lines or [""]


class Drawing:
    def __init__(self, width: int, encoding: str = "utf-8") -> None:
        self._width, self._encoding = max(width, 20), encoding

    def clean(self, text: str) -> str:
        if text.isascii() and text.isprintable():
            return text
        if self._encoding.startswith("utf"):
            return visible(text)
        return visible(text).translate(_ASCII).encode(self._encoding, "backslashreplace").decode(self._encoding)

    def lines(self, elements: Iterable[Element]) -> Iterator[Line]:
        previous: Element | None = None
        for element in elements:
            if isinstance(element, Figure):
                continue
            opens_apart = isinstance(element, Heading | Alert) or (
                isinstance(element, Grid | Trend) and not isinstance(previous, Heading)
            )
            if previous is not None and (opens_apart or isinstance(previous, Grid | Trend)):
                yield []
            match element:
                case Heading(text, is_title):
                    yield from self._paragraph(
                        text.split(" "), Style(bold=True, color=None if is_title else "blue", underline=is_title)
                    )
                case Text(text, tone, is_item):
                    yield from self._paragraph(
                        text.split(" "), _style(tone), "• " if is_item else "", 2 if is_item else 0
                    )
                case Alert(text):
                    yield from self._paragraph(["Warning:", *text.split(" ")], _style("alert"), "", 2)
                case Equation(pieces):
                    yield from self._paragraph(pieces, _style("strong"), "  ", 4)
                case Grid():
                    for i, part in enumerate(element.divided(self._fit)):
                        yield from [[], *self._grid(part)] if i else self._grid(part)
                case Trend():
                    yield from self._trend(element)
            previous = element

    def _paragraph(self, pieces: list[str], style: Style, lead: str = "", indent: int = 0) -> Iterator[Line]:
        lines = wrapped(map(self.clean, pieces), min(self._width, WIDEST_TEXT) - indent)
        for i, line in enumerate(lines):
            yield [Segment(" " * indent if i else self.clean(lead)), Segment(line, style)]

    def _fit(self, columns: list[GridColumn]) -> bool:
        return sum(map(_width, columns)) + len(columns) - 1 <= self._width

    def _grid(self, grid: Grid) -> Iterator[Line]:
        columns = [
            GridColumn(self.clean(c.label), c.is_text, [Cell(self.clean(cell.text), *cell[1:]) for cell in c.cells])
            for c in grid.columns
        ]
        widths = list(map(_width, columns))
        if grid.is_dense:
            widths[1:] = [max(widths[1:], default=0)] * len(widths[1:])
        has_heat = grid.is_dense and any(cell.heat is not None for cell in columns[-1].cells)
        layouts = {
            gap: _split(columns, widths, grid.repeated, gap, self._width) for gap in ((1,) if grid.is_dense else (2, 1))
        }
        fits_whole = sum(widths) + len(widths) - 1 <= self._width  # with the narrow gap
        # The narrow gap is used only if it saves a split, or any wrapping.
        gap = min(layouts, key=lambda g: (len(layouts[g]), fits_whole and sum(layouts[g][0].values()) < sum(widths)))
        parts = layouts[gap]
        for i, part in enumerate(parts):
            if i:
                yield []
            shown = [columns[j] for j in part]
            if has_heat and i:  # the rows above the diagonal are empty
                first = next(row for row, cell in enumerate(shown[1].cells) if cell.text)
                shown = [c._replace(cells=c.cells[first:]) for c in shown]
            yield from self._table(shown, list(part.values()), gap)

    def _table(self, columns: list[GridColumn], widths: list[int], gap: int) -> Iterator[Line]:
        """Rich takes a fifth of a millisecond for each cell, so each column goes to it as one cell of ready lines."""
        stacks = [
            [_cell_lines(cell, width, c.is_text) for cell in c.cells] for c, width in zip(columns, widths, strict=True)
        ]
        heights = [max(map(len, row)) for row in zip(*stacks, strict=True)]
        table = RichTable(
            box=_RULE_UNDER_HEADER, show_edge=False, padding=(0, gap - 1, 0, 0), pad_edge=False, header_style="none"
        )
        bodies: list[RenderableType] = []
        for c, width, stack in zip(columns, widths, stacks, strict=True):
            table.add_column(_segments(_cell_lines(Cell(c.label, "strong"), width, c.is_text)), width=width)
            blank = [Segment(" " * width)]
            bodies.append(
                _segments(s for cell, h in zip(stack, heights, strict=True) for s in cell + blank * (h - len(cell)))
            )
        table.add_row(*bodies)
        console = Console(file=io.StringIO(), width=sum(widths) + gap * len(widths), legacy_windows=False)
        for line in console.render_lines(table, pad=False):
            while line and not line[-1].text.strip():
                line.pop()
            if line and not line[-1].text.strip("─ "):
                line = [Segment(self.clean("─" * (sum(widths) + gap * (len(widths) - 1))), _style("muted"))]
            yield [*line[:-1], *(Segment(last.text.rstrip(), last.style) for last in line[-1:])]

    def _trend(self, trend: Trend) -> Iterator[Line]:
        values = [value for _, value in trend.points]
        low, high = min(values), max(values)
        labels = {0: significant(high, 4), _TREND_HEIGHT - 1: significant(low, 4)}
        margin = max(map(len, labels.values()))
        points = trend.points[: self._width - margin - 6]
        step = max(1, min(3, (self._width - margin - 6) // len(points)))
        yield [Segment(self.clean(trend.label), _style("strong"))]
        for row in range(_TREND_HEIGHT):
            line, at = [Segment(self.clean(f"{labels.get(row, ''):>{margin}} │"), _style("muted"))], 0
            for i, (size, value) in enumerate(points, 1):
                if round((high - value) / (high - low or 1) * (_TREND_HEIGHT - 1)) == row:
                    mark, tone = ("▲", "good") if size == trend.best else ("●", "accent")
                    line.append(Segment(self.clean(mark).rjust(i * step - at), _style(tone)))
                    at = i * step
            yield line
        every = 1 if step == 3 else 5
        ticks = "".join(str(size).rjust(step * every) for size, _ in points[every - 1 :: every])
        yield [Segment(self.clean(" " * margin + " └" + "─" * step * len(points)), _style("muted"))]
        yield [Segment(" " * (margin + 2) + ticks, _style("muted"))]


def _width(column: GridColumn) -> int:
    return max(map(cell_len, [column.label, *(cell.text for cell in column.cells)])) or 1


def _segments(lines: Iterable[Segment]) -> Segments:
    return Segments(lines, new_lines=True)


def _cell_lines(cell: Cell, width: int, is_text: bool) -> list[Segment]:
    style = _style(cell.tone, None if cell.heat is None else round(cell.heat, 2))
    lines = [cell.text] if cell_len(cell.text) <= width else wrapped(cell.text.split(" "), width)
    padded = ((line, " " * (width - cell_len(line))) for line in lines)
    return [Segment(line + space if is_text else space + line, style) for line, space in padded]


def _split(columns: list[GridColumn], widths: list[int], repeated: int, gap: int, room: int) -> list[dict[int, int]]:
    """Deal the columns into parts that fit, each as {column: width}. Only text columns are ever narrowed."""
    least = []
    for j, (c, width) in enumerate(zip(columns, widths, strict=True)):
        word = (
            max(cell_len(word) for cell in (Cell(c.label), *c.cells) for word in cell.text.split(" "))
            if c.is_text
            else width
        )
        least.append(
            min(width, max(word, _NARROWEST_WRAP), room // 2 if j < repeated else room // 2 - gap)
            if c.is_text
            else width
        )
    lead = list(range(repeated))
    groups: list[list[int]] = []
    for j in range(repeated, len(columns)):
        if not groups or sum(least[k] + gap for k in (*lead, *groups[-1], j)) - gap > room:
            groups.append([])
        groups[-1].append(j)
    if len(groups) == 2 and len(groups[1]) + 1 < len(groups[0]) and not columns[-1].is_text:  # no lone last column
        half = (len(groups[0]) + len(groups[1]) + 1) // 2
        evened = [groups[0][:half], groups[0][half:] + groups[1]]
        groups = evened if sum(least[k] + gap for k in (*lead, *evened[1])) - gap <= room else groups
    spare = room + gap - max(sum(least[k] + gap for k in (*lead, *group)) for group in groups or [[]])
    for j in lead:  # alike in every part, so that the rows wrap alike
        gained = max(0, min(widths[j] - least[j], spare))
        least[j], spare = least[j] + gained, spare - gained
    parts = []
    for group in groups or [[]]:
        part = {j: least[j] for j in (*lead, *group)}
        for j in group:
            part[j] = min(widths[j], part[j] + max(0, room + gap - sum(width + gap for width in part.values())))
        parts.append(part)
    return parts


def draw(elements: Iterable[Element], console: Console) -> None:
    lines = Drawing(console.width, console.encoding).lines(elements)
    console.print(Segments(segment for line in lines for segment in (*line, Segment.line())), crop=False)


def plain_text(elements: Iterable[Element]) -> str:
    return "".join("".join(segment.text for segment in line) + "\n" for line in Drawing(80).lines(elements))
