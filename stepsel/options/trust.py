"""The options of validation, inference and gates."""

from collections.abc import Sequence
from typing import Any

from stepsel.options.declaring import TRUST, Options, option
from stepsel.options.kinds import FOLDS, INPUT, SWITCH, choice, number, texts, whole


class ValidationOptions(Options):
    validate: Any = option(TRUST, INPUT, "Score on the rows of this file.", is_stored=False)
    holdout: float | None = option(
        TRUST,
        number("FRACTION", lambda x: 0 < x < 1, "between 0 and 1, such as 0.25"),
        "Keep this share of the rows back, and score on them.",
    )
    cv: int | str | None = option(
        TRUST, FOLDS, "Folds in which to repeat the whole selection. Default: 10 for a search."
    )
    seed: int = option(TRUST, whole(0), "Seeds all that is random. Default: 1.", 1)

    def _refuse_conflicts(self) -> None:
        if not self._is_random():
            self._refuse_pointless(["seed"], "without --holdout or --cv K")
        self._refuse_together("validate", "holdout", *([] if self.cv == "off" else ["cv"]))

    def _is_random(self) -> bool:
        by_default = self.cv is None and self.validate is None and self.validates_by_default()
        return self.holdout is not None or isinstance(self.cv, int) or by_default or self.tunes()

    def tunes(self) -> bool:
        """Whether a selection makes folds of its own."""
        return False

    def can_be_repeated(self) -> bool:
        return True

    def validates_by_default(self) -> bool:
        """As a search does that can be repeated."""
        return False


class ConfidenceOption(Options):
    confidence: float = option(
        TRUST,
        number("LEVEL", lambda x: 0 < x < 1, "between 0 and 1, such as 0.95"),
        "The level of intervals. Default: 0.95.",
        0.95,
    )


class ErrorOptions(ConfidenceOption):
    robust: str | None = option(
        TRUST, choice("hc3", metavar="hc3"), "Use standard errors that allow for unequal variance."
    )


class InferenceOptions(Options):
    diagnostics: bool = option(TRUST, SWITCH, "Test the residuals, and list the most influential rows.")


class GateOptions(Options):
    require: Sequence[str] = option(TRUST, texts("TEST"), "Exit 3 unless this holds, as in 'adj_r2>=0.7'. Repeatable.")
