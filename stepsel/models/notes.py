"""The notes that a model of any family may call for."""

import math
from collections.abc import Iterator

from stepsel.design.bases import Variable, is_curve
from stepsel.design.sample import Sample
from stepsel.phrases import listed
from stepsel.records.model import HIGH_VIF, Coefficient, TermSize, is_inflated
from stepsel.records.notes import Note, note, warning

RARE_LEVEL = 2  # rows
NO_HC3 = warning("robust_undefined", "HC3 standard errors are undefined, because a row has leverage 1.")


def coefficient_notes(coefficients: list[Coefficient], sizes: list[TermSize], sample: Sample) -> Iterator[Note]:
    """`sample` is coded with the model's terms alone."""
    if aliased := [row["name"] for row in coefficients if row["estimate"] is None or math.isnan(row["estimate"])]:
        yield note("aliased", f"No estimate for {listed(aliased)}: the model's other columns already span it.")
    if inflated := [size["term"] for size in sizes if is_inflated(size)]:
        message = (
            f"VIF is over {HIGH_VIF} for {listed(inflated)}: with other terms so alike, the estimates are unsteady."
        )
        built = (basis for basis in sample.coding.bases if is_curve(basis) or len(basis.variables) > 1)
        if any(name in inflated for basis in built for name in (basis.name, *(v.name for v in basis.variables))):
            message += " That is usual for squares, splines and products, and does not harm predictions."
        yield note("high_vif", message)
    rare = [
        f"{variable.column} = {level} ({count}{', the base' if i == 0 else ''})"
        for variable in sample.coding.variables
        if variable.levels is not None
        for i, (level, count) in enumerate(zip(variable.levels, sample.level_counts(variable), strict=True))
        if count <= RARE_LEVEL
    ]
    if rare:
        message = f"These levels have too few rows for a sound estimate or prediction: {listed(rare, 12)}."
        yield note("rare_levels", f"{message} Merge each with a like level, or raise --min-level to pool more.")


def on_transformed_target(target: Variable) -> Iterator[Note]:
    if target.transform:
        yield note(
            "transformed_target",
            f"The fit is of {target.name}. In the units of {target.column}, predict's prediction is a median; "
            "its mean_prediction is the one to add up or average.",
        )
