"""What every command returns."""

from typing import NamedTuple

from stepsel.data.sample import Sample
from stepsel.records import SCHEMA_VERSION, Data, Note, Report
from stepsel.settings import Settings
from stepsel.stats.regression import Regression
from stepsel.version import VERSION


class Fitted(NamedTuple):
    """The final model with its rows, for what a report does not hold: residuals and statsmodels' own fit."""

    regression: Regression
    sample: Sample  # coded with the model's columns alone


class Outcome(NamedTuple):
    report: Report
    fitted: Fitted | None = None


def new_report(settings: Settings, data: Data, notes: list[Note]) -> Report:
    return {
        "schema_version": SCHEMA_VERSION,
        "stepsel_version": VERSION,
        "command": settings.command,
        "settings": settings.stored(),
        "data": data,
        "notes": list(notes),
    }
