"""The options as Click sees them. Which command takes which, and what values are right, is the library's business."""

from collections.abc import Iterator
from typing import Any

import click

from stepsel.cli.completion import complete_columns
from stepsel.keywords import OPTIONS
from stepsel.settings import STEP_CRITERIA, SUBSET_CRITERIA, flag

FORMATS = ("table", "json", "csv", "markdown", "html")


def _switch(text: str) -> dict[str, Any]:
    return {"is_flag": True, "help": text}


def _value(metavar: str, text: str, kind: Any = str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": text, "type": kind, **more}


def _column(text: str) -> dict[str, Any]:
    return _value("COLUMN", text, shell_complete=complete_columns)


def _list(metavar: str, text: str) -> dict[str, Any]:
    return _value(metavar, text, multiple=True, shell_complete=complete_columns)


def _choice(choices: tuple[str, ...], text: str, metavar: str = "NAME") -> dict[str, Any]:
    return _value(metavar, text, shell_complete=lambda _c, _p, typed: [c for c in choices if c.startswith(typed)])


GROUPS: dict[str, dict[str, dict[str, Any]]] = {
    "Model": {
        "target": _column("The column to predict."),
        "predictors": _list("TERMS", "Use only these, as in a,b,c."),
        "exclude": _list("TERMS", "Leave these out."),
        "include": _list("TERMS", "Force these into every model."),
        "models": _value("NAME=TERMS", "A model to compare, as in small=a,b. Repeatable.", multiple=True),
        "categorical": _list("COLUMNS", "Treat these columns' values as levels."),
        "weights": _column("Weight the rows by this column of positive numbers."),
        "no_intercept": _switch("Fit through the origin."),
        "log": _list("COLUMNS", "Take natural logarithms, of the target too if it is named."),
        "squares": _switch("Add the square of each numeric candidate."),
        "squares_of": _list("COLUMNS", "Add the squares of these."),
        "interactions": _switch("Add the product of each pair of candidates."),
        "interactions_of": _list("COLUMNS", "Add the products among these, or of a single one with all others."),
    },
    "Search": {
        "method": _choice(
            ("stepwise", "backward", "forward", "allsubsets"), "stepwise (default), backward, forward or allsubsets."
        ),
        "sle": _value("P", "A term enters below this p-value. Default: --sls, or 0.05.", float),
        "sls": _value("P", "A term leaves above this p-value. Default: --sle, or 0.05.", float),
        "criterion": _choice(STEP_CRITERIA, "Step by p (default), aic, aicc, sbc (or bic), cp or adj_r2."),
        "start": _list("TERMS", "Start from this model."),
        "max_steps": _value("N", "Stop after this many steps.", int),
        "max_terms": _value("N", "End with at most this many terms.", int),
        "details": _switch("Show every candidate at every step."),
        "interactive": _switch("Decide each step by hand."),
        "best": _value("N", "List the best N of each size. Default: 1.", int),
        "top": _value("N", "List the best N overall by --criterion, which is much faster.", int),
        "all": _switch("List every subset, of up to 16 terms."),
        "min_size": _value("N", "The fewest coefficients in a subset, besides the intercept.", int),
        "max_size": _value("N", "The most coefficients in a subset, besides the intercept.", int),
        "min_abs": _value("R", "Rank only the predictors that correlate at least this strongly.", float),
        "time_limit": _value("SECONDS", "Then report what was found, and exit 4. Default: 600.", float),
    },
    "Trust": {
        "resamples": _value("N", "Bootstraps, and as many half-samples. Default: 1000.", int),
        "validate": _value("FILE", "Score on the rows of this file.", click.Path(readable=False)),
        "holdout": _value("FRACTION", "Keep this share of the rows back, and score on them.", float),
        "cv": _value("K|loo", "Cross-validate, repeating the whole selection in each fold."),
        "seed": _value("N", "Seeds all that is random. Default: 1.", int),
        "diagnostics": _switch("Test the residuals, and list the most influential rows."),
        "robust": _choice(("hc3",), "Use standard errors that allow for unequal variance.", "hc3"),
        "interval": _choice(("confidence", "prediction"), "Add a confidence or prediction interval.", "KIND"),
        "confidence": _value("LEVEL", "The level of intervals. Default: 0.95.", float),
        "require": _value("TEST", "Exit 3 unless this holds, as in 'adj_r2>=0.7'. Repeatable.", multiple=True),
        "same_terms": _switch("Exit 3 unless the selection gives the same terms."),
    },
    "Missing values": {
        "complete_rows": _switch("Describe only the rows with no missing value."),
        "max_missing": _value("FRACTION", "Set aside candidates with more missing. Default: 0.5.", float),
        "missing_as_level": _switch("Make missing a level of categorical columns."),
        "allow_row_loss": _switch("Go on even if missing values cost over half the rows."),
        "na_values": _value("MARKS", "What means missing, in place of NA, NULL, ? and the like.", multiple=True),
    },
    "Reading": {
        "sep": _value("CHAR", "The separator: a character, tab or space. Default: detected."),
        "decimal": _value("CHAR", "The decimal mark, . or a comma. Default: detected."),
        "encoding": _value("NAME", "Such as cp1252, cp949 or utf-16. Default: utf-8."),
        "skip_rows": _value("N", "The lines above the header. Default: detected.", int),
        "no_header": _switch("The first row is data; the columns are V1, V2 and so on."),
        "sheet": _value("NAME", "The workbook's sheet. Default: the first."),
        "jobs": _value("N", "The cores to use. Default: all.", int),
    },
    "Output": {
        "format": _value("NAME", "table (default), json, csv, markdown or html.", click.Choice(FORMATS, False)),
        "output": _value(
            "PATH",
            "Also write a .json, .csv, .md, .html or .txt file. Repeatable.",
            click.Path(readable=False),
            multiple=True,
        ),
        "table": _value("NAME", "The table that CSV holds, such as coefficients."),
    },
}
_OWN_WORDS = {
    ("corr", "target"): _column("Rank the other columns by their correlation with this one."),
    ("corr", "method"): _choice(("pearson", "spearman"), "pearson (default) or spearman."),
    ("corr", "top"): _value("N", "Rank only the strongest N predictors.", int),
    ("allsubsets", "criterion"): _choice(
        SUBSET_CRITERIA, "Pick by sbc (default; or bic), aic, aicc, cp, adj_r2 or press."
    ),
    ("stability", "criterion"): _choice(
        STEP_CRITERIA, "p (default), aic, aicc, sbc (default for allsubsets), cp or adj_r2."
    ),
    ("predict", "output"): _value("PATH", "Write the CSV here, not to standard output.", click.Path(readable=False)),
}
_OWN_GROUPS = {
    "corr": {"Model": "Columns", "Search": "Ranking"},
    "describe": {"Model": "Columns"},
    "predict": {"Trust": "Intervals"},
}


def options_of(command: str) -> Iterator[tuple[str, click.Option]]:
    """Each option of a command, with the heading that it stands under in the help."""
    taken = OPTIONS[command] | ({"output"} if command == "predict" else GROUPS["Output"].keys())
    for group, options in GROUPS.items():
        for key in (key for key in options if key in taken):
            short = {"target": ["-t"], "output": ["-o"]}.get(key, [])
            option = click.Option([*short, flag(key), key], **_OWN_WORDS.get((command, key), options[key]))
            yield _OWN_GROUPS.get(command, {}).get(group, group), option
