"""A paragraph on the methods of one run, such as a paper would have. It says only what the report holds."""

from collections.abc import Iterator

from stepsel.phrases import count_of, listed
from stepsel.records.report import Report
from stepsel.report.families import TESTS, event_of, family_of, method_of, vocabulary
from stepsel.report.glossary import FIELDS, significant

_SEARCHES = {
    "forward": "forward selection",
    "backward": "backward elimination",
    "stepwise": "stepwise selection",
    "allsubsets": "a search of all subsets",
}
_FOLDS = {
    "random": "{}-fold cross-validation",
    "copies": "{}-fold cross-validation, with identical rows kept in one fold",
    "clusters": "{}-fold cross-validation, with each cluster kept in one fold",
    "runs": "cross-validation over {} blocks of consecutive rows",
    "forward": "{} forward steps in time, each predicted from all earlier rows",
}


def methods(report: Report) -> str:
    parts = (_rows, _model, _terms, _search, _inference, _validation, _resampling)
    return " ".join(
        [*(s for part in parts for s in part(report)), f"The analysis used stepsel {report['stepsel_version']}."]
    )


def _rows(report: Report) -> Iterator[str]:
    data = report["data"]
    losses = [
        f"{cost['rows']:,} " + (f"not meeting {text}" if flag == "--where" else f"chosen by hand (lines {text})")
        for cost in data["filtered"]
        for flag, _, text in [cost["filter"].partition(" ")]
    ]
    losses += [f"{data['rows_dropped']:,} with missing values"] if data["rows_dropped"] else []
    if losses:
        read = count_of(data["rows_read"], "observation")
        yield f"Of {read}, {data['rows_used']:,} were analysed, after excluding {listed(losses, 20)}."
    else:
        yield f"All {data['rows_used']:,} observations were analysed."


def _model(report: Report) -> Iterator[str]:
    settings, family = report["settings"], family_of(report)
    target = report["model"]["target"] if "model" in report else report["target"]
    if family == "binomial":
        target = event_of(report, target)
    name = vocabulary(report).model if family == "poisson" else vocabulary(report).model.lower()
    details = {
        "no intercept": settings["no_intercept"],
        "a log link": family not in ("gaussian", "binomial"),
        f"the logarithm of {settings['exposure']} as an offset": settings["exposure"],
        f"{settings['weights']} as {'precision' if family in ('gaussian', 'gamma') else 'frequency'} weights": settings[
            "weights"
        ],
    }
    extras = listed([text for text, applies in details.items() if applies])
    subject = f"The odds of {target} were" if family == "binomial" else f"The outcome, {target}, was"
    yield f"{subject} modelled by {name} regression{extras and ', with ' + extras}."


def _terms(report: Report) -> Iterator[str]:
    settings, terms = report["settings"], set(report["candidate_terms"])
    notes = {item["code"]: item["message"] for item in report["notes"]}
    built = (t for t in report["candidate_terms"] if t.startswith("spline(") and t[7:-1] in terms)
    if splines := [t[7:-1] for t in built if "model" not in report or t not in report["model"]["candidate_columns"]]:
        yield (
            f"Curvature in {listed(splines, 20)} was allowed for by natural cubic splines, with up to "
            f"{settings['knots']} knots at evenly spaced quantiles from 5% to 95%."
        )
    if "tied_knots" in notes:
        yield notes["tied_knots"]
    if "pooled_levels" in notes:
        spared = ", other than chosen reference levels," if settings["reference"] else ""
        yield f"Categories with fewer than {settings['min_level']} observations{spared} were pooled."
    if settings["missing_as_level"]:
        yield "In categorical predictors, missing values formed a category of their own."


def _search(report: Report) -> Iterator[str]:
    settings, method, candidates = report["settings"], method_of(report), report["candidate_terms"]
    if "models" in report:
        described = [f"{model['name']} ({listed(model['terms'], 20) or 'no predictors'})" for model in report["models"]]
        names = described if settings["models"] else [model["name"] for model in report["models"]]
        yield f"These models were compared on the same observations: {listed(names, 50)}."
        if not settings["models"]:
            yield f"Their terms were selected among {len(candidates):,} candidates, which their tests do not allow for."
        return
    model = report["model"]
    if "lasso" in report:
        yield from _lasso(report)
        return
    if method not in _SEARCHES:
        yield f"The predictors were {listed(model['terms'], 30) or 'none'}."
        return
    offered = f" ({listed(candidates, 20)})" if len(candidates) <= 20 else ""
    offered = count_of(len(candidates), "candidate") + offered
    yield f"Terms were chosen among {offered} by {_SEARCHES[method]}, {_rule(report)}."
    limits = {
        f"{listed(model['forced'], 20)} stayed in every model": model["forced"],
        f"it started from {listed(settings.get('start') or [], 20)}": settings.get("start"),
        f"it could end with at most {settings.get('max_terms')} terms": settings.get("max_terms") is not None,
        f"it was limited to {settings.get('max_steps')} steps": settings.get("max_steps") is not None,
        f"subsets had at least {settings.get('min_size')} coefficients": settings.get("min_size"),
        f"subsets had at most {settings.get('max_size')} coefficients": settings.get("max_size"),
        "the analyst could overrule each step": settings.get("interactive"),
        "a time limit ended it before the best subset was proven": report.get("gap"),
    }
    if holding := [text for text, applies in limits.items() if applies]:
        yield f"In this search, {'; '.join(holding)}."
    yield f"The final model has {listed(model['terms'], 30) or 'no predictors'}."


def _lasso(report: Report) -> Iterator[str]:
    settings, section, model = report["settings"], report["lasso"], report["model"]
    ratio = settings["l1_ratio"]
    name = "the lasso" if ratio == 1 else f"the elastic net (L1 ratio {ratio:g})" if ratio else "ridge regression"
    yield (
        f"The coefficients of {count_of(len(report['candidate_terms']), 'candidate term')} were shrunk by {name}, on "
        "standardised columns, with any term of several columns penalised as a group."
    )
    if model["forced"]:
        yield f"No penalty was put on {listed(model['forced'], 20)}."
    if isinstance(settings["penalty"], str):
        rule = (
            "minimised the"
            if settings["penalty"] == "min"
            else "was the largest within one standard error of the least"
        )
        folds = _FOLDS[section["scheme"] or ""].format(section["folds"])
        yield f"The penalty, {significant(section['penalty'], 4)}, {rule} error in {folds}."
    else:
        yield f"The penalty was fixed at {significant(section['penalty'], 4)}."
    yield f"The final model has {listed(model['terms'], 30) or 'no predictors'}."
    if section["refit"] is not None:
        yield "Standard errors and p-values are those of an unpenalised refit of these terms."


def _rule(report: Report) -> str:
    settings, method = report["settings"], method_of(report)
    if settings["criterion"] != "p":
        return f"optimising {FIELDS[settings['criterion']].label}"
    tests = [
        TESTS[settings[key]] if vocabulary(report).test == "chi2" else "partial F"
        for key in ("entry_test", "stay_test")
    ]
    entry, removal = f"entry at p < {settings['sle']:.3g}", f"removal at p > {settings['sls']:.3g}"
    if method != "stepwise":
        return f"with {entry} ({tests[0]} tests)" if method == "forward" else f"with {removal} ({tests[1]} tests)"
    return f"with {entry} and {removal} ({' and '.join(dict.fromkeys(tests))} tests)"


def _inference(report: Report) -> Iterator[str]:
    settings = report["settings"]
    refit = report["lasso"]["refit"] if "lasso" in report else report.get("model")
    if "lasso" in report and refit is None:
        return
    if refit and refit.get("estimator") == "firth":
        which = "refitted coefficients" if "lasso" in report else "coefficients"
        yield f"Because of separation, the {which} were estimated by Firth's penalised likelihood."
    if settings["cluster"]:
        yield f"Standard errors are robust to clustering by {settings['cluster']} (HC1)."
    elif settings["robust"]:
        yield "Standard errors are robust to heteroskedasticity (HC3)."
    if "conclusion" in report:
        yield (
            "Adjusted p-values allow for the search, by a sequential Bonferroni correction over the candidates; the "
            "coefficients' intervals and p-values do not."
        )


def _validation(report: Report) -> Iterator[str]:
    if not (record := report.get("validation")) or not record["n"] or ("model" in report and record["mspr"] is None):
        return
    if record["kind"] == "cv":
        is_searched = "conclusion" in report or ("models" in report and not report["settings"]["models"])
        repeated = ", repeating the whole selection in each fold" if is_searched else ""
        repeated = ", on the folds that chose the penalty" if record.get("tuning") else repeated
        how = f"by {_FOLDS[record['scheme']].format(record['folds'])}{repeated}"
    else:
        how = f"on {record['n']:,} {'held-out' if record['kind'] == 'holdout' else 'separate'} observations"
        how += ", whose outcomes played no part in fitting"
    values = dict(record)
    measures = {"gaussian": ("r2", "rmse"), "binomial": ("auc", "brier")}.get(family_of(report), ("mean_deviance",))
    found = ", ".join(f"{FIELDS[key].label} {values[key]:.3g}" for key in measures if values.get(key) is not None)
    yield f"Predictive performance was estimated {how}{found and f' ({found})'}."


def _resampling(report: Report) -> Iterator[str]:
    if section := report.get("stability"):
        units = (
            "clusters"
            if report["settings"]["cluster"]
            else "blocks of time"
            if report["settings"]["time"]
            else "observations"
        )
        yield (
            f"Stability was assessed by repeating the selection on {section['bootstraps']:,} bootstrap samples and "
            f"{section['subsamples']:,} half-samples of the {units}."
        )
