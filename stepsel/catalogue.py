"""Every command, declared once. Nothing numerical is imported here, so that `--help` stays quick."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, ParamSpec, cast

from stepsel.errors import UsageError
from stepsel.options import commands as options
from stepsel.options.declaring import MODEL, SEARCH, TRUST, Options
from stepsel.options.output import ReportOutput, RowsOutput
from stepsel.options.reading import RunOptions

Keywords = ParamSpec("Keywords")


@dataclass(frozen=True, eq=False, repr=False)
class Command(Generic[Keywords]):
    name: str
    options: Callable[Keywords, RunOptions]  # a class; typed as a callable so that the API can take on its keywords
    module: str  # in stepsel.commands; if it makes a report, through its function `run`
    summary: str
    example: str  # what follows the folder of the sample data
    common: str  # the options that most people need, which its help shows first
    title: str = ""  # of its report
    main_tables: tuple[str, ...] = ()  # CSV holds the first of these that the report has
    takes_report: bool = False
    output: type[Options] = ReportOutput
    headings: Mapping[str, str] = field(default_factory=dict)  # in its help, in place of the usual ones

    @property
    def option_class(self) -> type[RunOptions]:
        return cast(type[RunOptions], self.options)

    def parse(self, values: Mapping[str, Any]) -> RunOptions:
        """Check the options given, and fill in the rest."""
        known = self.option_class.declared
        if unknown := sorted(values.keys() - known.keys()):
            raise UsageError(f"{self.name} has no option {unknown[0]!r}. It takes: {', '.join(sorted(known))}.")
        return self.option_class(**values)


DESCRIBE = Command(
    "describe",
    options.DescribeOptions,
    module="describe",
    summary="Summarise each column: kind, gaps and distribution.",
    example="penguins.csv",
    common="predictors where output",
    title="Columns",
    main_tables=("columns",),
    headings={MODEL: "Columns"},
)
CORR = Command(
    "corr",
    options.CorrOptions,
    module="corr",
    summary="Show correlations as a heat map, and rank predictors.",
    example="smsa.csv --target Mortality --top 5",
    common="target top method output",
    title="Correlations",
    main_tables=("correlations", "matrix"),
    headings={MODEL: "Columns", SEARCH: "Ranking"},
)
FIT = Command(
    "fit",
    options.FitOptions,
    module="modelling",
    summary="Fit every candidate, or those named, with no selection.",
    example="hald.csv --target y --predictors x1,x2",
    common="target predictors exclude diagnostics output",
    title="Regression",
    main_tables=("coefficients",),
)
BACKWARD = Command(
    "backward",
    options.BackwardOptions,
    module="modelling",
    summary="Start with every term and remove the weakest in turn.",
    example="smsa.csv --target Mortality --sls 0.1",
    common="target sls criterion exclude include output",
    title="Backward elimination",
    main_tables=("steps",),
)
FORWARD = Command(
    "forward",
    options.ForwardOptions,
    module="modelling",
    summary="Start with no terms and enter the strongest in turn.",
    example="hald.csv --target y --criterion aic",
    common="target sle criterion exclude include output",
    title="Forward selection",
    main_tables=("steps",),
)
STEPWISE = Command(
    "stepwise",
    options.StepwiseOptions,
    module="modelling",
    summary="Enter terms, and remove any that stop earning a place.",
    example="smsa.csv --target Mortality --sle 0.1",
    common="target sle sls criterion exclude include output",
    title="Stepwise selection",
    main_tables=("steps",),
)
ALLSUBSETS = Command(
    "allsubsets",
    options.SubsetOptions,
    module="modelling",
    summary="Find the exact best subsets of each size.",
    example="smsa.csv --target Mortality --best 2",
    common="target criterion best top exclude include output",
    title="Best subsets",
    main_tables=("subsets",),
)
LASSO = Command(
    "lasso",
    options.LassoOptions,
    module="modelling",
    summary="Shrink the estimates, and so leave some terms out.",
    example="smsa.csv --target Mortality",
    common="target penalty l1_ratio exclude include output",
    title="Lasso",
    main_tables=("coefficients",),
)
COMPARE = Command(
    "compare",
    options.CompareOptions,
    module="compare",
    summary="Set models side by side on the same rows.",
    example="hald.csv --target y --model a=x1,x2 --model b=x1,x2,x4",
    common="target models exclude output",
    title="Models compared",
    main_tables=("models",),
)
STABILITY = Command(
    "stability",
    options.StabilityOptions,
    module="stability",
    summary="See how far a selection can be trusted.",
    example="smsa.csv --target Mortality --sle 0.1",
    common="target method sle resamples exclude output",
    title="Stability of the selection",
    main_tables=("inclusion",),
)
PREDICT = Command(
    "predict",
    options.PredictOptions,
    module="predict",
    summary="Score new rows with the model in a JSON report.",
    example="smsa.csv --interval prediction",
    common="interval output",
    takes_report=True,
    output=RowsOutput,
    headings={TRUST: "Intervals"},
)
CHECK = Command(
    "check",
    options.CheckOptions,
    module="check",
    summary="Test the model in a JSON report on new rows.",
    example="smsa.csv --require 'mspr<1500'",
    common="require same_terms output",
    title="Check of the saved model",
    main_tables=("validation",),
    headings={MODEL: "Rows"},
    takes_report=True,
)

_IN_ORDER: list[Command[...]] = [
    DESCRIBE,
    CORR,
    FIT,
    BACKWARD,
    FORWARD,
    STEPWISE,
    ALLSUBSETS,
    LASSO,
    COMPARE,
    STABILITY,
    PREDICT,
    CHECK,
]
COMMANDS: dict[str, Command[...]] = {each.name: each for each in _IN_ORDER}
