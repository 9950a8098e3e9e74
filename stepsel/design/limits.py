"""How many design columns there may be."""

from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple

from stepsel.design.bases import Variable, basis_of
from stepsel.errors import DataError
from stepsel.phrases import listed

MOST_DESIGN_COLUMNS = 5_000  # with any number of rows
MOST_WIDE_COLUMNS, MOST_WIDE_CELLS = 100_000, 25_000_000  # for a search that builds its model up


def width(variable: Variable) -> int:
    return 1 if variable.levels is None else basis_of(variable).width  # a basis each would slow wide data


class WidthLimit(NamedTuple):
    rows: int
    builds_up: bool

    def check(self, variables: Sequence[Variable], built: int) -> None:
        """`built` counts the columns of squares, splines and products."""
        total = sum(map(width, variables)) + built
        most_wide = max(MOST_DESIGN_COLUMNS, min(MOST_WIDE_COLUMNS, MOST_WIDE_CELLS // self.rows))
        if total <= (most := most_wide if self.builds_up else MOST_DESIGN_COLUMNS):
            return
        widest = [f"{v.name} ({width(v) + 1:,} levels)" for v in nlargest(3, variables, key=width) if width(v) > 20]
        raise DataError(
            f"The candidates make {total:,} design columns; "
            + (f"with {self.rows:,} rows, stepsel" if self.builds_up else "this command")
            + f" takes at most {most:,}. "
            + (f"The widest: {listed(widest)}. " if widest else "")
            + ("Use the lasso, forward or stepwise command, or narrow" if total <= most_wide else "Narrow")
            + " them with --predictors or --exclude"
            + (", or build fewer with --interactions-of and --squares-of." if built else ".")
        )
