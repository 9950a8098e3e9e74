"""The part of a report that scores a model on new rows."""

import numpy as np

from stepsel.assess.validation import NewRows, Scores
from stepsel.commands.planning import Plan
from stepsel.models.fitted import FittedModel, Predictor
from stepsel.phrases import count_of
from stepsel.records.model import Coefficient
from stepsel.records.notes import Note, note, warning
from stepsel.records.report import ReportPart
from stepsel.records.trust import FamilyMeasures, Validation


def validation_part(
    plan: Plan,
    scores: Scores,
    predictor: Predictor,
    unpenalised: tuple[FittedModel, list[Coefficient]] | None,
    is_widened: bool,
) -> ReportPart:
    """For one model."""
    record = validation_record(scores, predictor)
    if isinstance(plan.validator, NewRows) and unpenalised is not None:
        record["coefficients"] = plan.validator.refit(*unpenalised)
    return ReportPart({"validation": record}, validation_notes(record, is_widened))


def validation_record(scores: Scores, predictor: Predictor | None) -> Validation:
    """Of one model; or, without its `predictor`, what several have in common."""
    errors = scores.errors
    mspr, r2, mae = (np.nan if predictor is None else values[0] for values in (errors.mspr, errors.r2, errors.mae))
    record: Validation = {
        "kind": scores.kind,
        "n": errors.n,
        "n_unscored": scores.rows_offered - errors.n,
        "mspr": mspr,
        "r2": r2,
        "sse": mspr * errors.weight,
        "rmse": np.sqrt(mspr),
        "mae": mae,
        "fitted_mse": None,
    }
    if predictor is not None and predictor.coding.family == "gaussian":
        # A report that does not say how large its weights were is taken to have had weights like these.
        record["fitted_mse"] = predictor.fitted_loss(errors.weight / errors.n if errors.n else 1)
        record = {**record, **errors.measures[0]}
    elif predictor is not None:
        blank: FamilyMeasures = {
            "mean_deviance": None,
            "deviance_explained": None,
            "auc": None,
            "brier": None,
            "calibration_slope": None,
        }
        record = {**record, **blank, **errors.measures[0], "fitted_mean_deviance": predictor.fitted_loss()}
        if scores.failed_folds and predictor.coding.family == "binomial" and not np.isfinite(record["auc"] or np.nan):
            # All of one outcome were in a fold that failed, so the errors on the others say nothing.
            record = {**record, **blank, "mspr": None, "r2": None, "sse": None, "rmse": None, "mae": None}
    if scores.scheme is not None:
        record["scheme"] = scores.scheme
    if scores.kind == "cv":
        record["folds"], record["failed_folds"] = scores.folds, scores.failed_folds
    if scores.is_tuning:
        record["tuning"] = True
    return record


def validation_notes(record: Validation, is_widened: bool = False) -> list[Note]:
    notes = []
    if (mse := record["fitted_mse"]) and (ratio := (record["mspr"] or 0) / mse) > 1.5:
        message = f"The squared error on new rows is {ratio:.1f} times that when fitted"
        if is_widened:
            notes.append(note("worse_on_new_rows", f"{message}, so predict widens its prediction intervals."))
        else:
            notes.append(warning("worse_on_new_rows", f"{message}, so the model's intervals are too narrow."))
    if (slope := record.get("calibration_slope") or 1) < 0.7 and (record["auc"] or 0) > 0.55:
        message = f"On new rows the calibration slope is {slope:.2f}, so the predicted risks are too extreme."
        notes.append(note("worse_on_new_rows", message))
    if record["n_unscored"]:
        message = (
            f"Validation leaves out {count_of(record['n_unscored'], 'row')} that could not be scored: for a missing "
            "value, a value out of range, a level that the model was not fitted on, or a fold that failed."
        )
        notes.append(note("unscored_rows", message))
    if failed := record.get("failed_folds"):
        notes.append(
            note("failed_folds", f"No model could be fitted without {count_of(failed, 'fold')}, which went unscored.")
        )
    if record.get("coefficients") == []:
        notes.append(note("no_refit", "The new rows are too few to refit the coefficients on."))
    return notes
