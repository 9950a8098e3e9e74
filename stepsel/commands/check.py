"""check: how a saved model does on new rows, and whether its selection would be made again there."""

from collections.abc import Iterator
from typing import Any

from stepsel.assess.scoring import score
from stepsel.assess.validation import Scores
from stepsel.commands.modelling import select_and_fit
from stepsel.commands.outcome import Outcome
from stepsel.commands.parts.validation import validation_notes, validation_record
from stepsel.commands.saved import SavedModel
from stepsel.design.encoding import needed_column
from stepsel.design.names import TermNames
from stepsel.design.reading import hints_for_coding, read_new_rows
from stepsel.design.request import split_reference
from stepsel.design.rows import complete_in, data_summary
from stepsel.design.sample import scorable_rows
from stepsel.errors import StepselError, UsageError
from stepsel.io.names import NameIndex
from stepsel.io.spellings import matching_label
from stepsel.io.table import Table
from stepsel.options.commands import CheckOptions, FitOptions
from stepsel.options.reading import RowOptions
from stepsel.options.search import WatchingOptions
from stepsel.phrases import listed
from stepsel.records.notes import Note, note, warning
from stepsel.records.report import Findings, ReportPart
from stepsel.records.trust import Check


def run(saved: SavedModel, data: Any, options: CheckOptions) -> Outcome:
    predictor, coding = saved.predictor, saved.predictor.coding
    hints = hints_for_coding(coding, saved.decimal, saved.options)
    candidates, cluster = saved.report["model"]["candidate_columns"], saved.options.cluster
    based = [candidates[split_reference(text, NameIndex(candidates))[0]] for text in saved.options.reference]
    hints = hints._replace(text=[*hints.text, *based], identifiers=[] if cluster is None else [cluster])
    table = read_new_rows(data, saved.reading(options), hints, options.only(RowOptions))
    errors = score(scorable_rows(coding, table), range(coding.width), [[predictor.scorer]], 1)
    scored = validation_record(Scores("file", errors, table.rows), predictor)

    outcome, now = _selected_again(saved, table)
    before, is_same_data = saved.report["model"]["terms"], table.sha256 == saved.report["data"]["sha256"]
    added, removed = ([], []) if now is None else (_not_among(now, before), _not_among(before, now))
    record: Check = {
        "saved_terms": before,
        "saved_mse": scored["fitted_mse"],
        "same_data": is_same_data,
        "same_terms": now is not None and not added and not removed,
        "added": added,
        "removed": removed,
    }
    notes = []
    if is_same_data:
        is_filtered = saved.options.where or saved.options.drop_lines
        is_refiltered = is_filtered and options.only(RowOptions).stored() != saved.options.only(RowOptions).stored()
        effect = "so any rows that both runs kept flatter its scores" if is_refiltered else "so these scores flatter it"
        notes.append(note("same_data", f"This is the very file that the model was fitted on, {effect}."))
    then = saved.report["model"]["fit"]["n"]
    if outcome.model is not None and 2 * outcome.model.fitted.sample.n < then:
        message = (
            f"The saved selection had {then:,} rows. With under half as many, expect other terms: go by its score."
        )
        notes.append(note("few_rows", message))
    part = ReportPart({"validation": scored, "check": record}, [*notes, *validation_notes(scored)])
    return outcome._replace(parts=[*outcome.parts, part])


def _selected_again(saved: SavedModel, table: Table) -> tuple[Outcome, list[str] | None]:
    """With the terms, unless the selection failed. The score stands even so, as for a batch too small to select on."""
    options, caveats = _options_for(saved, table), list(_caveats(saved, table))
    try:
        done = select_and_fit(table, options)
    except StepselError as error:
        coding = saved.predictor.coding
        needed = [needed_column(table, variable.column) for variable in (*coding.variables, coding.target)]
        failure = warning("not_repeated", f"The selection could not be repeated on these rows. {error}")
        part = ReportPart({}, [*table.notes, *caveats, failure])
        return Outcome(data_summary(table, complete_in(table, needed), []), [part]), None
    # This selection is only there to be compared, so it needs no notes but those on the data and the time limit.
    design = done.plan.problem.design
    found = [
        ReportPart(_without_conclusion(part.findings), [n for n in part.notes if n["code"] == "not_optimal"])
        for part in done.outcome.parts
    ]
    parts = [ReportPart({}, design.notes), *found, ReportPart({}, caveats)]
    return Outcome(
        design.summary, parts, done.outcome.model, options.stored(), done.outcome.resolved
    ), design.terms.names_of(done.terms)


def _without_conclusion(findings: Findings) -> Findings:
    """It is the saved model that is being judged."""
    return {} if "conclusion" in findings else findings


def _not_among(terms: list[str], others: list[str]) -> list[str]:
    """Whatever the order and case of each file's columns."""

    def key(term: str) -> tuple[str, ...]:
        return tuple(sorted(term.casefold().split(":")))

    known = set(map(key, others))
    return [term for term in terms if key(term) not in known]


def _caveats(saved: SavedModel, table: Table) -> Iterator[Note]:
    if absent := [name for name in saved.report["model"]["candidate_columns"] if table.names.find(name) is None]:
        yield note("absent_candidates", f"This file lacks {listed(absent)}, so there were fewer candidates.")
    if saved.report["settings"].get("interactive"):
        yield note("by_hand", "The saved selection was made by hand; its rule was repeated without those moves.")


def _has_level(table: Table, reference: str) -> bool:
    try:
        column, level = split_reference(reference, table.names)
    except UsageError:
        return False
    return matching_label(level, table.columns[column].labels, table.decimal) is not None


def _options_for(saved: SavedModel, table: Table) -> FitOptions:
    """The saved options, with the same candidates as then: a column that is new in this file is not one."""
    coding, old = saved.predictor.coding, saved.options
    known = (*saved.report["model"]["candidate_columns"], coding.target.column, *coding.side_columns)
    used = {table.names.find(name) for name in known if name}
    names = TermNames(column.name for column in table.columns)
    exclude = (*filter(names.knows, names.split(old.exclude)), *(c.name for c in table.columns if c.index not in used))
    reference = tuple(text for text in old.reference if _has_level(table, text))
    options = old.changed(exclude=exclude, reference=reference, holdout=None, cv="off", diagnostics=False)
    options = options.changed(**{key: None for key in ("cluster", "time") if not names.knows(getattr(old, key) or "")})
    for key in ("predictors", "categorical", "numeric", "log", "squares_of", "spline", "interactions_of", "start"):
        if getattr(old, key, ()):  # without the columns that this file lacks
            options = options.changed(**{key: tuple(filter(names.knows, names.split(getattr(old, key))))})
    return options.changed(details=False) if isinstance(options, WatchingOptions) else options
