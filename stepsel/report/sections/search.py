"""The elements that show a search: its steps or its subsets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stepsel.records.report import Report
from stepsel.records.search import Candidate
from stepsel.report.document import (
    Cell,
    Element,
    Figure,
    Grid,
    GridColumn,
    Heading,
    Text,
    Trend,
    column,
    df_if_needed,
    first_rows,
    grid,
    marked,
    tone_if,
)
from stepsel.report.families import TESTS, method_of, vocabulary
from stepsel.report.glossary import FIELDS, p_phrase

MOST_IN_GRID = 70
_STOPS = {
    "perfect_fit": "the model fits every row exactly",
    "max_steps": "--max-steps was reached",
    "max_terms": "--max-terms was reached",
    "no_error_df": "another term would leave no degrees of freedom for error",
    "cycle": "the next entry would return to a model already visited",
    "stopped_by_hand": "by hand",
}
IN, OUT = Cell("●", "accent"), Cell("·", "muted")


def rule(report: Report) -> str:
    settings = report["settings"]
    method = method_of(report)
    if settings["criterion"] != "p":
        return f"Each step makes the move that improves {FIELDS[settings['criterion']].label} most."
    enter, leave = f"enters if p < {settings['sle']:g}", f"leaves if p > {settings['sls']:g}"
    conditions = {"forward": enter, "backward": leave, "stepwise": f"{enter} and {leave}"}
    if vocabulary(report).test == "f":
        return f"A term {conditions[method]}."
    used = {"forward": ["entry_test"], "backward": ["stay_test"], "stepwise": ["entry_test", "stay_test"]}[method]
    return f"A term {conditions[method]}, by {' and '.join(dict.fromkeys(TESTS[settings[key]] for key in used))} tests."


def _move(row: Mapping[str, Any]) -> Cell:
    text = f"{'+' if row['action'] == 'enter' else '-'} {row['term']}"
    text += f" (with {', '.join(row['with_terms'])})" if row["with_terms"] else ""
    text += " (by hand)" if row.get("by_hand") else ""
    return Cell(text, "good" if row["action"] == "enter" else "bad")


def candidate_grid(candidates: Sequence[Candidate], criterion: str) -> Grid:
    scores = [] if criterion == "p" else [column(criterion, [{criterion: row["score"]} for row in candidates])]
    moves = GridColumn("Move", True, [_move(row) for row in candidates])
    test = "f" if all(row.get("chi2") is None for row in candidates) else "chi2"
    return Grid([moves, *grid(candidates, f"{df_if_needed(candidates)} {test} p_value").columns, *scores])


def steps(report: Report) -> Iterator[Element]:
    criterion, taken = report["settings"]["criterion"], report["steps"]
    yield Heading("Steps")
    yield Text(rule(report), "muted")
    if taken:
        shown, rest = first_rows(taken, "steps")
        rows = [{"step": 0, **report["start"]}, *shown]
        moves = GridColumn("Term", True, [Cell("(start)", "muted"), *map(_move, shown)])
        tests = grid(shown, f"{df_if_needed(shown)} {vocabulary(report).test} p_value").columns
        fits = [*vocabulary(report).along_steps, criterion if criterion in ("aicc", "sbc", "ebic") else "aic"]
        yield Grid(
            [
                column("step", rows),
                moves,
                *(test._replace(cells=[Cell(""), *test.cells]) for test in tests),
                *(column(key, rows, tones=[tone_if(key == criterion, "strong")] * len(rows)) for key in fits),
            ],
            repeated=2,
        )
        yield from rest
    yield Text(f"Stopped{'' if taken else ' at the start'}: {_stop(report)}.")
    if taken:
        yield Figure("steps")
    for step in taken:
        if "candidates" in step:
            yield Heading(f"Candidates at step {step['step']}")
            yield candidate_grid(step["candidates"], criterion)
    if report.get("final_candidates"):
        yield Heading("Candidates at the end")
        yield candidate_grid(report["final_candidates"], criterion)


def _stop(report: Report) -> str:
    settings, model = report["settings"], report["model"]
    if report["stop_reason"] in _STOPS:
        return _STOPS[report["stop_reason"]]
    if settings["criterion"] != "p":
        return f"no move improves {FIELDS[settings['criterion']].label}"
    nearest = report["nearest_move"]
    if nearest is None:
        return f"no term is left to {'remove' if report['command'] == 'backward' else 'enter'}"
    if nearest["action"] == "remove":
        return f"every term that may leave has p ≤ {settings['sls']:g}"
    which = "other term" if model["terms"] else "term"
    p = p_phrase(nearest["p_value"] or 0)
    return f"no {which} has p < {settings['sle']:g}; the nearest is {nearest['term']} ({p})"


def gridded_subsets(report: Report) -> tuple[list[Any], str]:
    """The subsets that the grid shows: the top few, or the best of each size. With the field that tells them apart."""
    if report["settings"].get("top"):
        return sorted(report["subsets"], key=lambda row: row["rank"])[:20], "rank"
    return [row for row in report["subsets"] if row["rank"] == 1][:MOST_IN_GRID], "size"


def terms_used(report: Report, models: Sequence[Mapping[str, Any]]) -> list[str]:
    used = {term for model in models for term in model["terms"]}
    return [term for term in report["candidate_terms"] if term in used]


def subsets(report: Report) -> Iterator[Element]:
    settings, best_by = report["settings"], report["best_by"]
    criterion, is_top = settings["criterion"], bool(settings["top"])
    listed = sorted(report["subsets"], key=lambda row: row["rank"]) if is_top else report["subsets"]
    label = FIELDS[criterion].label
    proof = "" if report["optimal"] else " found"
    yield Heading(f"The best{proof} by {label}" if is_top else f"The best{proof} of each size")
    if not listed:
        yield Text("No subset has any terms.")
        return
    across, index = gridded_subsets(report)
    terms = terms_used(report, across)
    side = [*map(Cell, terms), *(Cell(f"Best {FIELDS[key].label}", "strong") for key in best_by)]
    columns = [GridColumn(FIELDS[index].label, True, side)]
    for row in across:
        marks = [marked(row["terms"] == winner, "▲", "good") for winner in best_by.values()]
        columns.append(GridColumn(str(row[index]), False, [*(IN if t in row["terms"] else OUT for t in terms), *marks]))
    yield Figure("subset_grid")
    yield Grid(columns, is_dense=True)
    if empty := [FIELDS[key].label for key, winner in best_by.items() if not winner]:
        yield Text(f"The model with no terms beats them all by {', '.join(empty)}.")

    yield Heading("Their fit")
    shown, rest = first_rows(listed, "subsets")
    keys = dict.fromkeys([*vocabulary(report).of_subsets, criterion])
    leading = "size rank" if len(across) < len(listed) else "size"
    leading = "rank size" if is_top else leading
    fits = [
        column(key, shown, tones=[tone_if(row["terms"] == best_by.get(key), "good") for row in shown]) for key in keys
    ]
    named = [column("terms", shown)] if len(across) < len(listed) else []
    yield Grid([*grid(shown, leading).columns, *fits, *named], repeated=len(leading.split()))
    yield from rest
    points = [(row["size"], row[criterion]) for row in across if row[criterion] is not None]
    if not is_top and len(points) > 2:
        winner = next((row["size"] for row in across if row["terms"] == best_by[criterion]), 0)
        yield Trend(f"{label} against size", points, winner)
    yield Figure("subset_criteria")
