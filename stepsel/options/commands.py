"""Each command's options: the groups that it takes, and those that it alone has."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from stepsel.errors import UsageError
from stepsel.options.declaring import MISSING, MODEL, SEARCH, TRUST, Options, option
from stepsel.options.design import ColumnOptions, DesignSpec, MissingOptions
from stepsel.options.kinds import COLUMN, FOLDS, MODELS, SECONDS, SWITCH, choice, share, whole
from stepsel.options.reading import RowOptions, RunOptions
from stepsel.options.search import (
    STEP_CRITERIA,
    SUBSET_CRITERIA,
    LevelOptions,
    ListingOptions,
    Method,
    PenaltyOptions,
    RuleOptions,
    SizeOptions,
    TimeLimit,
    WatchingOptions,
)
from stepsel.options.trust import ConfidenceOption, ErrorOptions, GateOptions, InferenceOptions, ValidationOptions

MOST_RESAMPLES = 1_000_000


class DescribeOptions(ColumnOptions, RowOptions, RunOptions):
    complete_rows: bool = option(MISSING, SWITCH, "Describe only the rows with no missing value.")


class CorrOptions(ColumnOptions, MissingOptions, RowOptions, RunOptions):
    target: str | None = option(
        MODEL, COLUMN, "Rank the other columns by their correlation with this one.", flags=("-t", "--target")
    )
    method: str = option(SEARCH, choice("pearson", "spearman"), "pearson (default) or spearman.", "pearson")
    pairwise: bool = option(MISSING, SWITCH, "Use each pair's own complete rows.")
    top: int | None = option(SEARCH, whole(1), "Rank only the strongest N predictors.")
    min_abs: float = option(SEARCH, share("R"), "Rank only the predictors that correlate at least this strongly.", 0.0)

    def _refuse_conflicts(self) -> None:
        if self.target is None:
            self._refuse_pointless(["top", "min_abs"], "without --target")


class ModellingOptions(DesignSpec, RowOptions, ValidationOptions, ErrorOptions, RunOptions):
    """What every command that fits models takes."""

    def _refuse_conflicts(self) -> None:
        if self.time is not None and not isinstance(self, StabilityOptions):
            self._refuse_pointless(["seed"], "with --time, because nothing is then random")
        if self.cluster is not None:
            self._refuse_pointless(["robust"], "beside --cluster, whose errors allow for unequal variance too")


class FitOptions(ModellingOptions, InferenceOptions, GateOptions, Method):
    """What every command that ends in one model takes."""

    def validates_by_default(self) -> bool:
        return self.method not in ("fit", "lasso")


class StepOptions(RuleOptions, WatchingOptions, TimeLimit, FitOptions):
    time_limit: float = option(
        SEARCH, SECONDS, "Then give up on cross-validating. Default: 600, or none with --cv.", 600.0
    )

    def _refuse_conflicts(self) -> None:
        if self.interactive and self.scheduler is not None:
            raise UsageError(
                "--interactive cannot be used with --scheduler: the search runs on a worker, out of reach."
            )
        if self.cv != "off":
            self._refuse_together("interactive", "cv")
        if self.cv == "off" or self.interactive or self.holdout or self.validate is not None:
            self._refuse_pointless(["time_limit"], "without cross-validation")

    def can_be_repeated(self) -> bool:
        return self.interactive is None

    def validates_by_default(self) -> bool:
        return self.interactive is None

    def seconds_allowed(self) -> float:
        return self.time_limit if self.cv is None or self.was_given("time_limit") else math.inf


class BackwardOptions(StepOptions):
    method = "backward"


class ForwardOptions(StepOptions):
    method = "forward"


class StepwiseOptions(StepOptions):
    method = "stepwise"


class SubsetOptions(ListingOptions, SizeOptions, TimeLimit, FitOptions):
    method = "allsubsets"

    def _refuse_conflicts(self) -> None:
        if self.criterion == "press" and self.top:
            raise UsageError("--criterion press only ranks a list of subsets, so it cannot drive --top.")


class ShrinkingOptions(PenaltyOptions, FitOptions):
    def _refuse_conflicts(self) -> None:
        if not self.tunes():
            self._refuse_pointless(["tuning_folds"], "beside a number for --penalty and --cv off")

    def tunes(self) -> bool:
        return self.method == "lasso" and (isinstance(self.penalty, str) or self.cv != "off")


class LassoOptions(TimeLimit, ShrinkingOptions):
    method = "lasso"
    cv: int | str | None = option(
        TRUST, FOLDS, "Folds in which to repeat it all, the choice of penalty too. Default: only the tuning folds."
    )
    time_limit: float = option(SEARCH, SECONDS, "Then give up on --cv. Default: none.", 600.0)

    def _refuse_conflicts(self) -> None:
        if self.cv in (None, "off"):
            self._refuse_pointless(["time_limit"], "without --cv")
        if self.tuning_folds == "loo" and self.holdout is None and not isinstance(self.cv, int):
            self._refuse_pointless(["seed"], "with --tuning-folds loo, because nothing is then random")

    def seconds_allowed(self) -> float:
        return self.time_limit if self.was_given("time_limit") else math.inf


class ModelsOption(Options):
    models: Mapping[str, Sequence[str]] | Sequence[str] = option(
        MODEL, MODELS, "A model to compare, as in small=a,b. Repeatable.", flags=("--model",)
    )

    def terms_by_model(self) -> dict[str, Sequence[str]]:
        """Each model's name, and its terms as a list option holds them."""
        if isinstance(self.models, Mapping):
            return dict(self.models)
        found: dict[str, Sequence[str]] = {}
        for text in self.models:
            name, equals, terms = text.partition("=")
            if not equals or not name.strip() or name.strip() in found:
                raise UsageError(f"--model {text}: give each model a name of its own and its terms, as in small=a,b,c.")
            found[name.strip()] = [terms]
        return found

    def stored(self) -> dict[str, Any]:
        return super().stored() | {
            "models": [f"{name}={','.join(terms)}" for name, terms in self.terms_by_model().items()]
        }


class CompareOptions(ModellingOptions, ModelsOption, LevelOptions, TimeLimit):
    def _refuse_conflicts(self) -> None:
        if self.models:
            self._refuse_pointless(
                [*LevelOptions.declared, "time_limit"], "with --model, because nothing is searched for"
            )

    def validates_by_default(self) -> bool:
        return not self.models

    def tunes(self) -> bool:
        return not self.models


class StabilityOptions(RuleOptions, SizeOptions, TimeLimit, ShrinkingOptions):
    method: str = option(
        SEARCH,
        choice("stepwise", "backward", "forward", "allsubsets", "lasso"),
        "stepwise (default), backward, forward, allsubsets or lasso.",
        "stepwise",
    )
    criterion: str = option(
        SEARCH, choice(*STEP_CRITERIA), "p (default), aic, aicc, sbc (default for allsubsets), ebic, cp or adj_r2.", "p"
    )
    resamples: int = option(TRUST, whole(10), "Bootstraps, and as many half-samples. Default: 1000.", 1000)

    def _dependent_defaults(self) -> dict[str, Any]:
        return {"criterion": "sbc"} if self.method == "allsubsets" and not self.was_given("criterion") else {}

    def _refuse_conflicts(self) -> None:
        if self.method == "allsubsets" and self.criterion not in SUBSET_CRITERIA:
            raise UsageError(f"--method allsubsets picks by a criterion, not by {self.criterion}. Try --criterion sbc.")
        if self.method == "lasso":
            self._refuse_pointless(["criterion"], "with --method lasso")
        if self.resamples > MOST_RESAMPLES:
            raise UsageError(f"--resamples must be at most {MOST_RESAMPLES:,}. The default of 1,000 is usually enough.")

    def _is_random(self) -> bool:
        return True


class PredictOptions(ConfidenceOption, RunOptions):
    interval: str | None = option(
        TRUST, choice("confidence", "prediction", metavar="KIND"), "Add a confidence or prediction interval."
    )

    def _refuse_conflicts(self) -> None:
        if self.interval is None:
            self._refuse_pointless(["confidence"], "without --interval")


class CheckOptions(GateOptions, RowOptions, RunOptions):
    same_terms: bool = option(TRUST, SWITCH, "Exit 3 unless the selection gives the same terms.")
