"""What opens and closes every report: the data, how it was read, notes and gates."""

from collections.abc import Iterator

from stepsel.catalogue import COMMANDS
from stepsel.phrases import count_of, listed
from stepsel.records.data import DataSummary
from stepsel.records.notes import is_warning
from stepsel.records.report import Report
from stepsel.report.document import Alert, Element, Grid, Heading, Text, column
from stepsel.report.families import event_of, family_of, vocabulary

_MOST_NOTES = 40
_HELD_OUT = {"clusters": "in whole clusters", "forward": "from the end"}
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces", "": "one column"}
_FORMATS = {"parquet": "Parquet", "feather": "Feather", "stata": "Stata", "sas": "SAS", "spss": "SPSS"}


def has_search(report: Report) -> bool:
    """Whether terms or models were chosen among others."""
    return any(key in report for key in ("steps", "subsets", "lasso", "models", "check"))


def title(report: Report) -> str:
    target = report["model"]["target"] if "model" in report else report.get("target")
    name, ratio = COMMANDS[report["command"]].title, report["settings"].get("l1_ratio", 1)
    if report["command"] == "lasso" and ratio < 1:
        name = "Elastic net" if ratio else "Ridge regression"
    return name + (f" for {target}" if target else "")


def opening(report: Report) -> Iterator[Element]:
    data, settings = report["data"], report["settings"]
    yield Heading(title(report), is_title=True)
    rows = count_of(data["rows_read"], "row")
    if data["rows_used"] < data["rows_read"]:
        rows = f"{data['rows_used']:,} of {rows} used"
    if "candidate_terms" in report and has_search(report):
        rows += ", " + count_of(len(report["candidate_terms"]), "candidate term")
    yield Text(f"{data['file']}: {rows}{_reading(data)}.", "muted")
    for cost in data["filtered"]:
        yield Text(f"Left out {count_of(cost['rows'], 'row')} by {cost['filter']}.", "muted")
    if data["rows_dropped"]:
        gaps = listed([f"{name} ({count:,})" for name, count in sorted(data["missing"].items(), key=lambda m: -m[1])])
        yield Text(f"Dropped {count_of(data['rows_dropped'], 'row')} with missing values in {gaps}.", "muted")
    if data["ignored"]:
        by_reason: dict[str, list[str]] = {}
        for item in data["ignored"]:
            by_reason.setdefault(item["reason"], []).append(item["column"])
        aside = "; ".join(f"{listed(columns, 12)} ({reason})" for reason, columns in by_reason.items())
        yield Text(f"Set aside: {aside}.", "muted")
    if family_of(report) != "gaussian":
        yield Text(_on_family(report), "muted")
    if settings.get("weights"):
        yield Text(f"Weighted by {settings['weights']}.", "muted")
    if settings.get("holdout") and "validation" in report:
        held = report["validation"]["n"] + report["validation"]["n_unscored"]
        how = _HELD_OUT.get(report["validation"]["scheme"], "at random")
        yield Text(f"Held out {count_of(held, 'row')} {how}; the model is fitted on the other rows.", "muted")
    yield from (Alert(item["message"]) for item in filter(is_warning, report["notes"][:_MOST_NOTES]))


def _on_family(report: Report) -> str:
    settings, model, name = report["settings"], report.get("model"), vocabulary(report).model
    target = model["target"] if model else report.get("target", settings["target"])
    if family_of(report) != "binomial":
        per = f" per unit of {settings['exposure']}" if settings["exposure"] else ""
        return f"{name} regression of the mean of {target}{per}, with a log link."
    event = event_of(report, target)
    noun = "event" if model and model["events"] == 1 else "events"
    counted = f": {model['events']:,.10g} {noun} in {model['cases']:,.10g}" if model else ""
    return f"{name} regression of the odds of {event}{counted}."


def _reading(data: DataSummary) -> str:
    reading = data["reading"]
    facts = [count_of(reading["files"], "file")] if "files" in reading else []
    if "sheet" in reading:
        facts.append(f"sheet {reading['sheet']}")
    if reading["format"] in _FORMATS:
        facts.append(_FORMATS[reading["format"]])
    if "separator" in reading:
        facts.append(_SEPARATORS.get(reading["separator"], f"separator {reading['separator']}"))
        facts.append("decimal comma" if reading["decimal"] == "," else "decimal point")
    if reading.get("encoding", "utf-8") != "utf-8":
        facts.append(reading["encoding"])
    if (line := reading.get("header_line", 1)) != 1:
        facts.append("no header" if line is None else f"header on line {line}")
    return f" ({', '.join(facts)})" if facts else ""


def closing(report: Report) -> Iterator[Element]:
    if routine := [item for item in report["notes"][:_MOST_NOTES] if not is_warning(item)]:
        yield Heading("Notes")
        yield from (Text(item["message"], is_item=True) for item in routine)
    if len(report["notes"]) > _MOST_NOTES:
        yield Text(f"And {len(report['notes']) - _MOST_NOTES:,} more: see --format csv --table notes.", "muted")
    if gates := report.get("gates"):
        yield Heading("Requirements")
        tones = ["good" if gate["passed"] else "bad" for gate in gates]
        yield Grid([column("requirement", gates), column("value", gates), column("passed", gates, tones=tones)])
    if "stability" in report:
        yield Heading("Verdict")
        yield Text(report["stability"]["verdict"], "strong")
