"""A report's tables by name, at full precision: for CSV and for data frames."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stepsel.catalogue import COMMANDS
from stepsel.errors import UsageError
from stepsel.records import data, model, notes, search, trust
from stepsel.records.report import Report
from stepsel.records.values import plain
from stepsel.report.evidence import ROWS_ON_CLUSTER, Evidence, residual_columns
from stepsel.report.families import family_of


class TableSpec(NamedTuple):
    path: str  # in the JSON report
    fields: Sequence[str]

    def find(self, report: Report) -> Any:
        found: Any = report
        for key in self.path.split("."):
            found = None if found is None else found.get(key)
        return found

    def is_in(self, report: Report) -> bool:
        return self.find(report) is not None


def _of(path: str, record: type, *first: str, without: Sequence[str] = ()) -> TableSpec:
    fields = [*first, *(key for key in record.__annotations__ if key not in (*first, *without))]
    return TableSpec(path, sorted(fields, key=lambda key: key == "ebic"))  # last, where it moves no column of a CSV


_OF_LEAST_SQUARES = {"sse", "rmse", "r2", "adj_r2", "cp", "press", "pred_r2", "ss", "ms", "std_estimate"}
_OF_OTHER_FAMILIES = {
    *("chi2", "deviance", "log_likelihood", "pseudo_r2", "z", "ratio", "ratio_low", "ratio_high", "validation_auc"),
    *trust.FamilyMeasures.__annotations__,
}
_OF_TRANSFORMED_TARGETS = {"percent", "percent_low", "percent_high", "own_rmse", "own_mae", "own_r2"}
TABLES = {
    "columns": _of("columns", data.ColumnSummary, without=("histogram", "levels")),
    "correlations": _of("correlations", data.Correlation),
    "pairs": _of("pairs", data.Pair, "column", "other"),
    "matrix": TableSpec("matrix", ()),
    "steps": _of("steps", search.Step, "step", "action", "term", without=("score", "candidates")),
    "subsets": _of("subsets", search.Subset, "size", "rank", "terms"),
    "path": _of("lasso.path", search.PathPoint, without=("std_estimates",)),
    "entries": _of("lasso.entries", search.Entry),
    "unpenalised": _of("lasso.refit.coefficients", model.Coefficient),
    "fit": _of("model.fit", model.FitStatistics),
    "anova": _of("model.anova", model.AnovaRow, "source", "df", "ss", "ms"),
    "coefficients": _of("model.coefficients", model.Coefficient),
    "term_tests": _of("model.term_tests", model.FinalTest, "term"),
    "term_sizes": _of("model.term_sizes", model.TermSize),
    "sequential": _of("model.sequential", model.SequentialTest, "term", "df", "ss", "deviance"),
    "residuals": TableSpec("model", ()),  # from the rows, which a report does not hold
    "excluded": _of("excluded", model.TermTest, "term"),
    "models": _of("models", search.ComparedModel, "name", "terms", without=("curves", "coefficients", "penalty")),
    "estimates": TableSpec("models", ("model", *search.ComparedCoefficient.__annotations__)),
    "tests": _of("tests", search.NestedTest, "reduced", "full"),
    "validation": TableSpec(
        "validation", ("kind", "n", "n_unscored", "mspr", "r2", "rmse", "mae", *trust.Measures.__annotations__)
    ),
    "refit": _of("validation.coefficients", trust.RefittedCoefficient),
    "diagnostics": _of("diagnostics.tests", model.DiagnosticTest),
    "influential_rows": _of("diagnostics.influential_rows", model.InfluentialRow),
    "inclusion": _of("stability.terms", trust.Inclusion),
    "spread": _of("stability.coefficients", trust.Spread),
    "frequent_models": _of("stability.models", trust.ModelFrequency),
    "levels": _of("stability.levels", trust.LevelRange),
    "deciding_rows": _of("stability.deciding_rows", trust.DecidingRow),
    "gates": _of("gates", trust.Gate),
    "notes": _of("notes", notes.Note),
}


def table_rows(report: Report, name: str | None, evidence: Evidence) -> tuple[list[str], list[list[Any]]]:
    """The field names and rows of a table; without a name, of the command's main one."""
    if name is None:
        name = next(each for each in COMMANDS[report["command"]].main_tables if TABLES[each].is_in(report))
    if name not in TABLES or not TABLES[name].is_in(report):
        present = ", ".join(key for key, table in TABLES.items() if table.is_in(report))
        raise UsageError(f"--table: this report has no table {name!r}. It has {present}.")
    found, fields = TABLES[name].find(report), list(TABLES[name].fields)
    if name == "matrix":
        return ["column", *found], [[column, *row.values()] for column, row in found.items()]
    if name == "residuals":
        if evidence.model is None:
            raise UsageError(ROWS_ON_CLUSTER)
        columns = residual_columns(evidence.model)
        return list(columns), list(
            map(list, zip(*(plain(values.tolist()) for values in columns.values()), strict=True))
        )
    if name == "estimates":
        found = [{"model": each["name"], **row} for each in found for row in each["coefficients"]]
    rows = found if isinstance(found, list) else [found]
    fields = [field for field in fields if field not in _OF_TRANSFORMED_TARGETS or (rows and field in rows[0])]
    fields = [field for field in fields if field != "file" or "files" in report["data"]["reading"]]
    if family_of(report) == "gaussian" and "mean_deviance" not in report.get("validation", {}):
        fields = [field for field in fields if field not in _OF_OTHER_FAMILIES]
    elif name != "validation":
        fields = [field for field in fields if field not in _OF_LEAST_SQUARES]
    return fields, [[row.get(field) for field in fields] for row in rows]
