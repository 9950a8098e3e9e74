"""What stands first in the report of a selection: which terms to believe, and how well the model should predict."""

from collections.abc import Iterator

from stepsel.records.model import STANDS_OUT
from stepsel.records.report import Report
from stepsel.report.document import Element, Grid, GridColumn, Heading, Text, column, first_rows, marked, tone_if
from stepsel.report.glossary import significant

_MOST_TERMS = 10
FOLDS = {
    "random": "{} folds",
    "copies": "{} folds",
    "clusters": "{} folds of whole clusters",
    "runs": "{} runs of neighbouring rows",
    "forward": "{} steps forward in time",
}


def belief(report: Report) -> Iterator[Element]:
    is_warned = any(item["message"] == report["conclusion"] for item in report["notes"])
    tests = [test for test in report["model"]["term_tests"] if test["p_adjusted"] is not None]
    if is_warned and not tests and not report.get("validation", {}).get("tuning"):
        return
    yield Heading("What to believe")
    if not is_warned:
        yield Text(report["conclusion"], "strong")
    if tests:
        ranked = sorted(tests, key=lambda test: (test["p_adjusted"], test["p_value"] or 0))
        shown, rest = first_rows(ranked, "term_tests", _MOST_TERMS)
        is_clear = [test["p_adjusted"] < STANDS_OUT for test in shown]
        yield Grid(
            [
                column("term", shown, tones=[tone_if(clear, "strong") for clear in is_clear]),
                column("p_value" if tests[0]["p_robust"] is None else "p_robust", shown),
                column("p_adjusted", shown, tones=[tone_if(clear, "strong") for clear in is_clear]),
                GridColumn("", True, [marked(clear, "stands out", "good") for clear in is_clear]),
            ]
        )
        yield from rest
    if "mean_deviance" in report.get("validation", {}):
        yield from _on_new_rows(report)
    elif "validation" in report and (rmse := report["validation"]["rmse"]) is not None:
        fitted = significant((report["validation"]["fitted_mse"] or 0) ** 0.5, 3)
        yield Text(
            f"RMSE is {significant(rmse, 3)} on new rows ({source_of_new_rows(report)}), and {fitted} as fitted.",
            "muted",
        )
        yield from in_own_units(report)
    if report.get("validation", {}).get("tuning") and report["validation"]["mspr"] is not None:
        yield Text(
            "That error is the tuning curve's. The same folds chose the penalty, so it is a little hopeful: "
            f"--cv {min(10, report['validation']['folds'])} chooses it again in each fold.",
            "muted",
        )


def in_own_units(report: Report) -> Iterator[Element]:
    record = report["validation"]
    if (rmse := record.get("own_rmse")) is not None:
        r2 = "" if record["own_r2"] is None else f", R² {record['own_r2']:.2f}"
        text = (
            f"In the target's own units: RMSE {significant(rmse, 3)}, MAE {significant(record['own_mae'] or 0, 3)}{r2}."
        )
        yield Text(text, "muted")


def _on_new_rows(report: Report) -> Iterator[Element]:
    record, where = report["validation"], f"on new rows ({source_of_new_rows(report)})"
    if record["brier"] is not None:
        text = f"The Brier score is {record['brier']:.3f} {where}, and {report['model']['fit']['brier']:.3f} as fitted."
        if (slope := record["calibration_slope"]) is not None and report["model"]["terms"]:
            text += f" The calibration slope is {slope:.2f}, where 1 is ideal."
        yield Text(text, "muted")
    elif record["mean_deviance"] is not None:
        new, fitted = (significant(each or 0, 3) for each in (record["mean_deviance"], record["fitted_mean_deviance"]))
        yield Text(f"The mean deviance is {new} {where}, and {fitted} as fitted.", "muted")


def source_of_new_rows(report: Report) -> str:
    record = report["validation"]
    if record["kind"] != "cv":
        return f"{record['n']:,} {'held out' if record['kind'] == 'holdout' else 'from another file'}"
    return FOLDS[record["scheme"]].format(f"{record['folds']:,}")
