"""What a selected model's adjusted p-values and its error on new rows come to, in one sentence."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from stepsel.phrases import listed
from stepsel.records.model import STANDS_OUT
from stepsel.records.notes import Note, warning


class Merit(NamedTuple):
    """One measure of a model, as fitted and on new rows."""

    measure: Literal["r2", "auc", "deviance_explained"]
    fitted: float
    new: float | None


def conclusion(
    adjusted: Mapping[str, float] | None, merit: Merit, forced: int, candidates: int
) -> tuple[str, list[Note]]:
    """`adjusted` is by the name of each term that can be judged. If none stands out, the sentence is a warning too."""
    if forced == candidates:
        return f"Every candidate was forced in, so nothing was selected{_on_new_rows(merit)}.", []
    if adjusted is None or (adjusted and all(map(math.isnan, adjusted.values()))):
        return f"The selected terms cannot be tested against chance{_on_new_rows(merit)}.", []
    clear = sorted((name for name, p in adjusted.items() if p < STANDS_OUT), key=adjusted.__getitem__)
    if not clear:
        which = "no term that was free to move" if forced else "no term"
        sentence = f"Allowing for the search, {which} stands out from chance{_on_new_rows(merit)}."
        return sentence, [warning("no_term_stands_out", sentence)]
    if len(clear) == len(adjusted) > 2:
        which = f"all {len(clear):,} selected terms stand"
    else:
        only = "only " if len(clear) < len(adjusted) and (len(clear) <= 6 or 2 * len(clear) < len(adjusted)) else ""
        named = listed(clear, 6) if len(clear) <= 6 else f"{len(clear):,} of the {len(adjusted):,} terms"
        which = f"{only}{named} {'stands' if len(clear) == 1 else 'stand'}"
    return f"Allowing for the search, {which} out from chance{_on_new_rows(merit)}.", []


def _on_new_rows(merit: Merit) -> str:
    if merit.new is None or math.isnan(merit.new):
        return "; how well the model predicts was not measured"
    if merit.measure == "auc" and merit.new < 0.505:
        return ", and the model ranks new rows no better than a coin"
    if merit.new < 0.005:
        return ", and the model predicts new rows no better than their mean"
    digits = 2 if merit.new < 0.99 else 4
    new, fitted = f"{merit.new:.{digits}f}", f"{merit.fitted:.{digits}f}"
    label = {"r2": "R²", "auc": "the AUC", "deviance_explained": "the share of deviance explained"}[merit.measure]
    return f", and on new rows {label} should be about {new}" + (
        f", not {fitted}" if float(new) < float(fitted) else ""
    )
