"""Where a row stands: its line, and its file if there are several, as one number that rises with the rows."""

from collections.abc import Sequence
from typing import NamedTuple

from stepsel.phrases import listed, plural
from stepsel.records.model import Located

PART_SPAN, MOST_PARTS = 1 << 36, 100_000  # so that every position is exact as a float too


class Positions(NamedTuple):
    """How a table's positions are written."""

    name: str  # of the input
    unit: str  # line or row
    files: Sequence[tuple[str, str]] = ()  # if it has several: each one's path, and its name in a report

    def place(self, position: int) -> str:
        """For a message. The position 0 stands for the whole input."""
        part, line = divmod(position, PART_SPAN)
        return f"{self.files[part][0] if self.files else self.name}, {self.unit} {line}" if position else self.name

    def file(self, position: int) -> str:
        return self.files[position // PART_SPAN][1]

    def located(self, position: int) -> Located:
        return {"file": self.file(position), "line": position % PART_SPAN} if self.files else {"line": position}

    def label(self, position: int) -> str:
        return f"{position % PART_SPAN} of {self.file(position)}" if self.files else str(position)

    def listed(self, positions: Sequence[int]) -> str:
        return f"{plural(self.unit, len(positions))} {listed(list(map(self.label, positions)))}"
