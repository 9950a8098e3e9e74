"""A report's tables by name, at full precision: for CSV and for data frames."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stepsel import records
from stepsel.errors import UsageError
from stepsel.records import Report

_FIT = list(records.Fit.__annotations__)


class Table(NamedTuple):
    path: str  # in the JSON report
    fields: Sequence[str]

    def find(self, report: Report) -> Any:
        found: Any = report
        for key in self.path.split("."):
            found = None if found is None else found.get(key)
        return found

    def is_in(self, report: Report) -> bool:
        return self.find(report) is not None


def _of(path: str, record: type, *first: str, without: Sequence[str] = ()) -> Table:
    return Table(path, [*first, *(key for key in record.__annotations__ if key not in (*first, *without))])


TABLES = {
    "columns": _of("columns", records.ColumnSummary, without=("histogram", "levels")),
    "correlations": _of("correlations", records.Correlation),
    "pairs": _of("pairs", records.Pair, "column", "other"),
    "matrix": Table("matrix", ()),
    "steps": _of("steps", records.Step, "step", "action", "term", without=("score", "candidates")),
    "subsets": _of("subsets", records.Subset, "size", "rank", "terms"),
    "fit": Table("model.fit", _FIT),
    "anova": _of("model.anova", records.AnovaRow, "source", "df", "ss", "ms"),
    "coefficients": _of("model.coefficients", records.Coefficient),
    "term_tests": _of("model.term_tests", records.TermTest, "term"),
    "excluded": _of("excluded", records.TermTest, "term"),
    "models": _of("models", records.ComparedModel, "name", "terms"),
    "tests": _of("tests", records.NestedTest, "reduced", "full"),
    "validation": Table("validation", ("kind", "n", "n_unscored", "mspr", "r2")),
    "refit": _of("validation.coefficients", records.Refit),
    "diagnostics": _of("diagnostics.tests", records.DiagnosticTest),
    "influential_rows": _of("diagnostics.influential_rows", records.InfluentialRow),
    "inclusion": _of("stability.terms", records.Inclusion),
    "spread": _of("stability.coefficients", records.Spread),
    "frequent_models": _of("stability.models", records.ModelFrequency),
    "levels": _of("stability.levels", records.LevelRange),
    "deciding_rows": _of("stability.deciding_rows", records.DecidingRow),
    "gates": _of("gates", records.Gate),
    "notes": _of("notes", records.Note),
}
_MAIN_TABLE = {
    "describe": "columns",
    "corr": "correlations",
    "fit": "coefficients",
    "allsubsets": "subsets",
    "compare": "models",
    "stability": "inclusion",
    "check": "validation",
}


def table_rows(report: Report, name: str | None) -> tuple[list[str], list[list[Any]]]:
    """The field names and rows of a table; without a name, of the command's main one."""
    if name is None:
        name = _MAIN_TABLE.get(report["command"], "steps")
        name = name if TABLES[name].is_in(report) else "matrix"
    if name not in TABLES or not TABLES[name].is_in(report):
        present = ", ".join(key for key, table in TABLES.items() if table.is_in(report))
        raise UsageError(f"--table: this report has no table {name!r}. It has {present}.")
    found, fields = TABLES[name].find(report), list(TABLES[name].fields)
    if name == "matrix":
        return ["column", *found], [[column, *row.values()] for column, row in found.items()]
    return fields, [[row[field] for field in fields] for row in (found if isinstance(found, list) else [found])]
