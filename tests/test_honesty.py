"""What every selection says of itself by default: adjusted p-values, the error on new rows, and warnings."""

import math
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from simulation import simulate
from support import SMSA, Refitter, design, noise, note_codes, parents, random_table, seeds

import stepsel
from stepsel.assess import resampling
from stepsel.assess.splits import Splitter
from stepsel.models.least_squares import problem


def adjusted_by_refitting(refitter, selected, forced, final):
    free, inside, on_entry, largest = len(refitter.terms) - len(forced), set(forced), {}, 0
    while waiting := [term for term in selected if term not in inside]:
        p, term = min((refitter.test(inside, inside | {t} | parents(t))[2], t) for t in waiting)
        largest = max(largest, (free - len(inside) + len(forced)) * p)
        on_entry |= dict.fromkeys({term, *parents(term)} - inside, largest)
        inside |= {term, *parents(term)}
    factor = free - (len(selected) - len(forced)) + 1
    return {t: None if t in forced else min(1, max(on_entry[t], factor * p)) for t, p in final.items()}


def adjusted(result):
    return {test["term"]: test["p_adjusted"] for test in result.report["model"]["term_tests"]}


@given(seeds, st.sampled_from(["stepwise", "backward", "allsubsets"]), st.booleans(), st.sampled_from([(), ("x1",)]))
def test_adjusted_p_values_equal_refitting(seed, method, products, forced):
    frame = random_table(seed, 60, 3, 1)
    result = getattr(stepsel, method)(
        frame, target="y", interactions=products, include=forced, criterion="aic", cv="off"
    )
    refitter, selected = Refitter(frame, result.report["candidate_terms"]), result.terms
    final = {term: refitter.test(set(selected) - {term}, selected)[2] for term in adjusted(result)}
    expected = adjusted_by_refitting(refitter, selected, forced, final)
    assert adjusted(result) == {term: p and approx(p, rel=1e-6, abs=1e-300) for term, p in expected.items()}


def test_adjusted_p_values_take_the_robust_p():
    frame = random_table(3, 80, 5).assign(y=lambda f: f.y + f.x1 / 2 + f.x2 / 2)
    result = stepsel.stepwise(frame, target="y", sle=0.3, robust="hc3")
    final = sm.OLS(frame.y, design(frame, result.terms)).fit(cov_type="HC3", use_t=True).pvalues.drop("Intercept")
    expected = adjusted_by_refitting(Refitter(frame, result.report["candidate_terms"]), result.terms, (), final)
    assert (adjusted(result), len(final) > 1) == (approx(expected, rel=1e-6), True)


def test_the_first_screen_says_what_to_believe(run):
    done = run("stepwise", SMSA, "-t", "Mortality", "--sle", "0.1")
    screen = " ".join(done.stdout.splitlines()[:24])
    assert ("only NonWhite stands out" in screen, "about 0.48, not 0.73" in screen, done.stderr) == (True, True, "")


@pytest.mark.parametrize(
    ("command", "options", "shape", "folds"),
    [
        ("stepwise", {}, (40, 3), 10),
        ("allsubsets", {}, (8, 2), 8),
        ("compare", {}, (40, 3), 10),
        ("stepwise", {"cv": "off"}, (40, 3), None),
        ("fit", {}, (40, 3), None),
        ("stepwise", {"holdout": 0.3}, (40, 3), None),
        ("stepwise", {}, (601, 3), None),
        ("stepwise", {"require": "validation_r2<1"}, (601, 3), 10),
    ],
)
def test_when_folds_are_the_default(command, options, shape, folds):
    report = getattr(stepsel, command)(noise(*shape), target="y", **options).report
    assert report.get("validation", {}).get("folds") == folds


def errors_by_refitting(frame, splits, **options):
    errors = []
    for train, test in splits:
        terms = stepsel.stepwise(frame[train], target="y", cv="off", **options).terms
        x = design(frame, terms).astype(float)
        errors += list(frame.y[test] - sm.OLS(frame.y[train], x[train]).fit().predict(x[test]))
    return np.array(errors)


def assert_scores(report, errors):
    found = [report["validation"][key] for key in ("n", "rmse", "mae")]
    assert found == approx([len(errors), np.sqrt((errors**2).mean()), np.abs(errors).mean()], rel=1e-9)


def test_the_default_folds_repeat_the_whole_selection():
    frame, folds = random_table(5, 60, 6), Splitter(60, 1).folds(10).of_rows
    errors = errors_by_refitting(frame, [(folds != k, folds == k) for k in range(10)])
    assert_scores(stepsel.stepwise(frame, target="y").report, errors)


@pytest.mark.parametrize("change", [{}, {"dependent": True}, {"categories": 2}], ids=str)
@pytest.mark.parametrize("options", [{}, {"criterion": "aic"}, {"criterion": "cp"}, {"weights": "w"}], ids=str)
def test_folds_from_cross_products_equal_those_from_rows(change, options):
    frame = random_table(2, 150, 20, **change).assign(w=np.arange(150) % 3 + 1.0)
    exact = stepsel.stepwise(frame, target="y", **options).report["validation"]
    with mock.patch.object(problem, "LEAST_COLUMNS_TO_DOWNDATE", 1):
        assert stepsel.stepwise(frame, target="y", **options).report["validation"] == approx(exact)


def test_default_folds_that_meet_the_time_limit_change_no_status(report):
    arguments = ("stepwise", SMSA, "-t", "Mortality", "--time-limit", "1e-9")
    found = report(*arguments)
    assert ("validation" in found, found["notes"][-1]["code"]) == (False, "not_validated")
    assert report(*arguments, "--cv", "5", status=4)["optimal"] is False


def test_prediction_intervals_are_widened_after_a_selection(smsa):
    def widths(result, kind="prediction"):
        rows = stepsel.predict(result.to_dict(), smsa, interval=kind)
        return (rows.upper - rows.lower).to_numpy()

    chosen, plain = (stepsel.stepwise(smsa, target="Mortality", sle=0.1, cv=cv) for cv in (None, "off"))
    fit = sm.OLS(smsa.Mortality, design(smsa, plain.terms)).fit()
    textbook = np.diff(fit.get_prediction().conf_int(obs=True))[:, 0]
    factor = math.sqrt(chosen.report["validation"]["mspr"] / (fit.mse_resid * (1 + 7 / 60)))
    assert (widths(plain), widths(chosen), factor > 1.2) == (approx(textbook), approx(textbook * factor), True)
    assert widths(chosen, "confidence") == approx(widths(plain, "confidence"))


def test_wide_noise_gives_nothing_and_says_so(run, write):
    frame = noise(40, 200)
    result = stepsel.stepwise(frame, target="y")
    assert (result.terms, result.report["settings"]["sle"]) == ([], 0.05 / 200)
    assert {"wide_defaults", "no_term_stands_out"} <= set(note_codes(result))
    done = run("stepwise", write(frame), "-t", "y", "--sle", "0.05", "--require", "pred_r2>0.99")
    assert (done.exit_code, "chance" in done.stderr, "p < 0.05" in done.stdout) == (3, True, True)


def test_wide_subsets_go_by_ebic():
    frame = noise(12, 14).assign(y=lambda f: f.y / 10 + f.x3)
    report = stepsel.allsubsets(frame, target="y", cv="off").report
    assert (report["settings"]["criterion"], report["subsets"][-1]["size"]) == ("ebic", int(12 / math.log(12)))
    expected = [row["sbc"] + 2 * math.log(math.comb(14, row["size"])) for row in report["subsets"]]
    assert [row["ebic"] for row in report["subsets"]] == approx(expected)
    assert report["model"]["terms"] == report["subsets"][np.argmin(expected)]["terms"]


def panel(groups=25, each=6):
    random, firm = np.random.default_rng(1), np.arange(groups).repeat(each)
    frame = random_table(1, groups * each, 3, 1).assign(
        firm=[f"f{i:02}" for i in firm], w=random.uniform(1, 3, len(firm))
    )
    return frame.assign(y=frame.y + 3 * random.standard_normal(groups)[firm])


@pytest.mark.parametrize("weights", [None, "w"])
def test_cluster_errors_equal_statsmodels(weights):
    frame = panel()
    result = stepsel.fit(frame, target="y", cluster="firm", weights=weights, exclude=None if weights else "w")
    x = design(frame, result.terms).astype(float)
    truth = sm.WLS(frame.y, x, frame.w if weights else 1.0).fit(
        cov_type="cluster", cov_kwds={"groups": pd.factorize(frame.firm)[0]}, use_t=True
    )
    assert "firm" not in result.terms
    for found in (result.coefficients.std_error, result.to_statsmodels().bse):
        assert found.tolist() == approx(truth.bse.tolist())
    assert result.coefficients.p_value.tolist() == approx(truth.pvalues.tolist())
    whole = truth.f_test(np.eye(x.shape[1])[x.columns.str.startswith("g0")])
    assert result.term_tests.set_index("term").p_robust["g0"] == approx(whole.pvalue)
    rows = stepsel.predict(result.to_dict(), frame, interval="confidence")
    assert rows.lower.tolist() == approx(truth.t_test(x).conf_int()[:, 0].tolist())


def test_clusters_stay_whole_in_folds_holdouts_and_resamples():
    frame = panel(12).drop(columns=["w", "g0"])
    report = stepsel.stepwise(frame, target="y", cluster="firm", cv="loo").report
    splits = [(frame.firm != name, frame.firm == name) for name in frame.firm.unique()]
    assert_scores(report, errors_by_refitting(frame, splits, exclude="firm"))
    assert "few_clusters" in [note["code"] for note in report["notes"]]
    held = stepsel.stepwise(frame, target="y", cluster="firm", holdout=0.3)
    assert set(frame.firm[held.residuals().line - 1].value_counts()) == {6}
    with mock.patch.object(resampling, "select_where_clear", wraps=resampling.select_where_clear) as drawn:
        stepsel.stability(frame, target="y", cluster="firm", resamples=10, jobs=1)
    assert np.ptp(drawn.call_args.args[2].reshape(20, 12, 6), axis=2).max() == 0


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y%m%d"])
def test_time_validates_forwards(write, spelling):
    frame, step = random_table(4, 60, 4), np.random.default_rng(0).permutation(60)
    dates = (pd.Timestamp("2023-11-20") + pd.to_timedelta(step, unit="D")).strftime(spelling)
    errors = errors_by_refitting(frame, [(step < k, (step >= k) & (step < k + 3)) for k in range(30, 60, 3)])
    path = write(frame.assign(day=dates))
    assert_scores(stepsel.stepwise(path, target="y", time="day").report, errors)
    held = stepsel.stepwise(path, target="y", time="day", holdout=0.25)
    assert sorted(step[held.residuals().line - 2]) == list(range(45))
    assert stepsel.check(held.to_dict(), path).report["validation"]["n"] == 60


def test_dates_that_could_be_in_two_orders_are_refused():
    with pytest.raises(stepsel.DataError, match="day or the month first"):
        stepsel.stepwise(noise(12, 1).assign(day=["01/02/2024", "02/01/2024"] * 6), target="y", time="day")


def test_copies_share_a_fold():
    frame = noise(30, 20)
    result = stepsel.stepwise(pd.concat([frame] * 3, ignore_index=True), target="y")
    assert (result.report["validation"]["r2"] < 0, result.report["model"]["fit"]["r2"] > 0.4) == (True, True)
    assert "copied_rows" in note_codes(result)


def test_related_neighbours_get_folds_of_runs():
    frame = noise(100, 5).cumsum()
    result, run = stepsel.stepwise(frame, target="y"), np.arange(100) // 10
    assert_scores(result.report, errors_by_refitting(frame, [(run != k, run == k) for k in range(10)]))
    message = result.notes.set_index("code").message["related_neighbours"]
    assert ("--time" in message, "--cluster" in message) == (True, True)
    by_target = noise(100, 5).sort_values("y")
    assert "related_neighbours" not in note_codes(stepsel.stepwise(by_target, target="y"))


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda f: f.assign(x2=f.y * 2.2 + f.x2 / 1000), "lone_explainer", "computed from"),
        (lambda f: f.assign(x2=f.index % 5, y=f.y + 4 * (f.index % 5 == 2)), "better_as_levels", "--categorical x2"),
        (lambda f: f.assign(y=np.exp(f.x1 + f.y / 9).round()), "negative_counts", "--family"),
    ],
)
def test_a_warning_stands_at_the_top_of_every_format(run, write, change, code, words):
    path = write(change(noise(100, 2)))
    result = stepsel.stepwise(path, target="y")
    assert result.notes.set_index("code").level[code] == result.notes.level[0] == "warning"
    assert words in run("stepwise", path, "-t", "y", "--format", "csv").stderr
    for text in map(result.render, ("table", "markdown", "html")):
        assert -1 < text.rfind("Warning") < text.find("Steps")


def test_a_column_that_numbers_the_rows_is_set_aside():
    frame = noise(30, 1).assign(order=range(30), year=range(1990, 2020))
    assert stepsel.fit(frame, target="y").terms == ["x1", "year"]


@pytest.mark.parametrize(("method", "shape"), [("stepwise", (60, 80)), ("backward", (60, 25)), ("allsubsets", (60, 8))])
def test_in_simulation_the_defaults_can_be_believed(method, shape):
    found = simulate(method, *shape, correlation=0, runs=100, seed=2)
    assert found.false_adjusted <= 0.1  # which 99% of such simulations meet at a true rate of 0.05
    assert found.covered >= 0.93
    assert found.r2_default <= found.r2_true + 0.02 < found.r2_fitted
