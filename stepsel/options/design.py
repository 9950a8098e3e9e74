"""The options that choose columns, build terms and keep rows."""

from collections.abc import Sequence

from stepsel.options.declaring import MISSING, MODEL, TRUST, Options, option, required
from stepsel.options.kinds import COLUMN, COLUMNS, PAIRS, SWITCH, TERMS, VALUE, choice, share, whole
from stepsel.records.model import Family


class TargetOption(Options):
    target: str = required(MODEL, COLUMN, "The column to predict.", flags=("-t", "--target"))


class ColumnOptions(Options):
    predictors: Sequence[str] = option(MODEL, TERMS, "Use only these, as in a,b,c.")
    exclude: Sequence[str] = option(MODEL, TERMS, "Leave these out.")
    categorical: Sequence[str] = option(MODEL, COLUMNS, "Treat these columns' values as levels.")
    numeric: Sequence[str] = option(MODEL, COLUMNS, "Treat these as numbers, even if they look like codes.")


class MissingOptions(Options):
    max_missing: float = option(
        MISSING, share("FRACTION"), "Set aside candidates with more missing. Default: 0.5.", 0.5
    )
    allow_row_loss: bool = option(MISSING, SWITCH, "Go on even if missing values cost over half the rows.")


class TermOptions(Options):
    include: Sequence[str] = option(MODEL, TERMS, "Force these into every model.")
    weights: str | None = option(MODEL, COLUMN, "Weight the rows by this column of positive numbers.")
    no_intercept: bool = option(MODEL, SWITCH, "Fit through the origin.")
    log: Sequence[str] = option(MODEL, COLUMNS, "Take natural logarithms, of the target too if it is named.")
    squares: bool = option(MODEL, SWITCH, "Add the square of each numeric candidate.")
    squares_of: Sequence[str] = option(MODEL, COLUMNS, "Add the squares of these.")
    spline: Sequence[str] = option(MODEL, COLUMNS, "Offer a smooth curve in each of these, beside its straight line.")
    knots: int = option(MODEL, whole(3, 20), "Of each spline. Default: 4.", 4)
    interactions: bool = option(MODEL, SWITCH, "Add the product of each pair of candidates.")
    interactions_of: Sequence[str] = option(
        MODEL, COLUMNS, "Add the products among these, or of a single one with all others."
    )
    reference: Sequence[str] = option(MODEL, PAIRS, "Compare a column's levels with this one. Repeatable.")
    min_level: int | None = option(MODEL, whole(2), "Pool the levels with fewer rows as (other).")
    missing_as_level: bool = option(MISSING, SWITCH, "Make missing a level of categorical columns.")

    def _refuse_conflicts(self) -> None:
        if self.squares:
            self._refuse_pointless(["squares_of"], "beside --squares")
        if self.interactions:
            self._refuse_pointless(["interactions_of"], "beside --interactions")


class FamilyOptions(Options):
    family: Family | None = option(
        MODEL,
        choice("gaussian", "binomial", "poisson", "negbin", "gamma"),
        "gaussian, binomial, poisson, negbin or gamma. Default: binomial for a target with two values, else gaussian.",
    )
    event: str | None = option(MODEL, VALUE, "Which of the target's two values is the event.")
    exposure: str | None = option(MODEL, COLUMN, "Model a rate: the target per unit of this column.")
    trials: str | None = option(MODEL, COLUMN, "Take the target as successes out of this column.")

    def _refuse_conflicts(self) -> None:
        self._refuse_together("event", "exposure", "trials")
        if self.family in ("gaussian", "binomial"):
            self._refuse_pointless(["exposure"], f"with --family {self.family}, which has no log link")
        if self.family not in (None, "binomial"):
            self._refuse_pointless(["event", "trials"], f"with --family {self.family}")


class DependenceOptions(Options):
    cluster: str | None = option(
        TRUST, COLUMN, "Keep its groups whole in folds and resamples, and allow for them in errors."
    )
    time: str | None = option(TRUST, COLUMN, "Validate forwards only, in the order of these dates or numbers.")


class DesignSpec(TargetOption, FamilyOptions, ColumnOptions, MissingOptions, TermOptions, DependenceOptions):
    """All that turns a table into a design."""

    def numeric_roles(self) -> dict[str, str | None]:
        """By flag, as is the next."""
        return {"--weights": self.weights, "--exposure": self.exposure, "--trials": self.trials}

    def built_from(self) -> dict[str, Sequence[str]]:
        return {"--squares-of": self.squares_of, "--spline": self.spline, "--interactions-of": self.interactions_of}
