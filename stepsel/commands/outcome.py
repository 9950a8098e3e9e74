"""What a command returns, and how that is put together into a report."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from stepsel.arrays import Floats
from stepsel.models.fitted import ErrorKind, FittedModel, Model, Predictor
from stepsel.records.data import DataSummary
from stepsel.records.notes import is_warning
from stepsel.records.report import SCHEMA_VERSION, Findings, Report, ReportPart
from stepsel.records.values import plain
from stepsel.version import VERSION


class FinalModel(NamedTuple):
    """For what a report does not hold: each row's fit, and statsmodels' own results."""

    fitted: Model
    errors: ErrorKind
    predictor: Predictor
    unpenalised: FittedModel | None  # which the diagnostics are of


class Outcome(NamedTuple):
    data: DataSummary
    parts: Sequence[ReportPart]
    model: FinalModel | None = None
    other_settings: Mapping[str, Any] = {}  # that played a part, besides the command's own
    resolved: Mapping[str, Any] = {}  # the settings whose defaults depended on the data
    scatter: Mapping[str, Floats] = {}  # some rows of some columns, to plot against each other


def assemble(command: str, settings: Mapping[str, Any], outcome: Outcome) -> Report:
    findings: Findings = {}
    for part in outcome.parts:
        findings.update(part.findings)
    if "optimal" in findings:
        findings["optimal"] = all(part.findings.get("optimal", True) for part in outcome.parts)
    notes = [note for part in outcome.parts for note in part.notes]
    report: Report = {
        "schema_version": SCHEMA_VERSION,
        "stepsel_version": VERSION,
        "command": command,
        "settings": {**outcome.other_settings, **settings, **outcome.resolved},
        "data": outcome.data,
        "notes": sorted(notes, key=is_warning, reverse=True),
        **findings,
    }
    finished: Report = plain(report)
    return finished
