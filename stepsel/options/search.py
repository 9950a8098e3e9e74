"""The options of the searches."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from stepsel.errors import UsageError
from stepsel.options.declaring import SEARCH, Options, option
from stepsel.options.kinds import ASKER, LEVEL, PENALTY, SECONDS, SWITCH, TERMS, TUNING_FOLDS, choice, share, whole

if TYPE_CHECKING:
    from stepsel.records.search import Answer, Question

Ask: TypeAlias = Callable[["Question"], "Answer"]

DIRECTIONS = ("backward", "forward", "stepwise")
STEP_CRITERIA = ("p", "aic", "aicc", "sbc", "ebic", "cp", "adj_r2")
SUBSET_CRITERIA = ("sbc", "aic", "aicc", "cp", "adj_r2", "press", "ebic")
DEFAULT_LEVEL = 0.05


class Method(Options):
    """Which search is run. Most commands fix it; stability makes it an option."""

    method = "fit"


class LevelOptions(Options):
    sle: float = option(SEARCH, LEVEL, "A term enters below this p-value. Default: --sls, or 0.05.", DEFAULT_LEVEL)
    sls: float = option(SEARCH, LEVEL, "A term leaves above this p-value. Default: --sle, or 0.05.", DEFAULT_LEVEL)
    entry_test: str = option(
        SEARCH, choice("lr", "score", "wald"), "For yes/no and counts: lr (default), score or wald.", "lr"
    )
    stay_test: str = option(SEARCH, choice("lr", "wald"), "For yes/no and counts: lr (default) or wald.", "lr")

    def _dependent_defaults(self) -> dict[str, Any]:
        if not self.was_given("sle"):
            return {"sle": self.sls}
        return {} if self.was_given("sls") else {"sls": self.sle}


class RuleOptions(LevelOptions, Method):
    criterion: str = option(
        SEARCH, choice(*STEP_CRITERIA), "Step by p (default), aic, aicc, sbc (or bic), ebic, cp or adj_r2.", "p"
    )
    start: Sequence[str] = option(SEARCH, TERMS, "Start from this model.")
    max_steps: int | None = option(SEARCH, whole(0), "Stop after this many steps.")
    max_terms: int | None = option(SEARCH, whole(0), "End with at most this many terms.")

    def _refuse_conflicts(self) -> None:
        if self.method not in DIRECTIONS:
            self._refuse_pointless(RuleOptions.declared.keys() - {"criterion"}, f"on {self.method}")
        if self.criterion != "p":
            self._refuse_pointless(LevelOptions.declared, f"with --criterion {self.criterion}")
        if self.method == "forward" and self.was_given("sle"):
            self._refuse_pointless(["sls"], "beside --sle, because forward removes nothing")
        if self.method == "backward" and self.was_given("sls"):
            self._refuse_pointless(["sle"], "beside --sls, because backward enters nothing")

    def stored(self) -> dict[str, Any]:
        unused = () if self.criterion == "p" else ("sle", "sls")
        return {key: value for key, value in super().stored().items() if key not in unused}


class WatchingOptions(Options):
    details: bool = option(SEARCH, SWITCH, "Show every candidate at every step.")
    interactive: Ask | None = option(SEARCH, ASKER, "Decide each step by hand.")


class ListingOptions(Options):
    criterion: str = option(
        SEARCH, choice(*SUBSET_CRITERIA), "Pick by sbc (default; or bic), aic, aicc, ebic, cp, adj_r2 or press.", "sbc"
    )
    best: int = option(SEARCH, whole(1), "List the best N of each size. Default: 1.", 1)
    top: int | None = option(SEARCH, whole(1), "List the best N overall by --criterion, which is much faster.")
    all: bool = option(SEARCH, SWITCH, "List every subset, of up to 16 terms.")

    def _refuse_conflicts(self) -> None:
        self._refuse_together("best", "top", "all")


class SizeOptions(Method):
    min_size: int = option(SEARCH, whole(0), "The fewest coefficients in a subset, besides the intercept.", 0)
    max_size: int | None = option(SEARCH, whole(1), "The most coefficients in a subset, besides the intercept.")

    def _refuse_conflicts(self) -> None:
        if self.method != "allsubsets":
            self._refuse_pointless(SizeOptions.declared, f"with --method {self.method}")
        if self.max_size is not None and self.min_size > self.max_size:
            raise UsageError("--min-size is above --max-size.")


class PenaltyOptions(Method):
    penalty: float | str = option(
        SEARCH, PENALTY, "1se (default): the largest within a standard error of the best. Or min, or a number.", "1se"
    )
    l1_ratio: float = option(SEARCH, share("R"), "The lasso's share of an elastic net; 0 is a ridge. Default: 1.", 1.0)
    tuning_folds: int | str | None = option(SEARCH, TUNING_FOLDS, "Folds that choose the penalty. Default: 10.")

    def _refuse_conflicts(self) -> None:
        if self.method != "lasso":
            self._refuse_pointless(PenaltyOptions.declared, f"with --method {self.method}")


class TimeLimit(Options):
    time_limit: float = option(SEARCH, SECONDS, "Then report what was found, and exit 4. Default: 600.", 600.0)

    def seconds_allowed(self) -> float:
        return self.time_limit
