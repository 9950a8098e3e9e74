from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson, jarque_bera
from support import HALD, PENGUINS, design, random_table, seeds

import stepsel


@given(seeds, st.booleans(), st.booleans(), st.sampled_from([None, "hc3"]))
def test_a_fit_equals_statsmodels(seed, weighted, products, robust):
    frame = random_table(seed, rows=70, numbers=3, categories=1)
    frame = frame.assign(x0=np.exp(frame.x0), x1=frame.x1 + 7, w=np.random.default_rng(seed).uniform(0.2, 5, 70))
    options = {"weights": "w"} if weighted else {"exclude": "w"}
    options |= {"squares": products, "interactions": products, "robust": robust}
    result = stepsel.fit(frame, target="y", log="x0", confidence=0.9, **options)
    x, weights = design(frame, result.terms), frame.w.to_numpy() if weighted else np.ones(70)
    assume(np.linalg.cond(x) < 1e5)  # beyond that, statsmodels is the one that is off
    plain = sm.WLS(frame.y, x, weights).fit()
    expected = sm.WLS(frame.y, x, weights).fit(cov_type="HC3", use_t=True) if robust else plain

    table = result.coefficients.set_index("name")
    assert table.index.tolist() == x.columns.tolist()
    wanted = np.column_stack(
        [expected.params, expected.bse, expected.tvalues, expected.pvalues, expected.conf_int(0.1)]
    )
    np.testing.assert_allclose(
        table[["estimate", "std_error", "t", "p_value", "ci_low", "ci_high"]], wanted, 1e-6, 1e-9
    )
    own = result.to_statsmodels()
    np.testing.assert_allclose([own.params, own.bse], [expected.params, expected.bse], 1e-6, 1e-9)

    fit, (model, _, total) = result.report["model"]["fit"], result.report["model"]["anova"]
    assert (fit["r2"], fit["adj_r2"], fit["cp"]) == approx((plain.rsquared, plain.rsquared_adj, x.shape[1]))
    assert (model["f"], model["p_value"], total["ss"]) == approx((plain.fvalue, plain.f_pvalue, plain.centered_tss))
    whitened = sm.OLS(plain.model.wendog, plain.model.wexog).fit()
    assert fit["press"] == approx(whitened.get_influence().ess_press)
    constant = 70 * (1 + np.log(2 * np.pi)) - np.log(weights).sum()
    assert (fit["aic"] + constant, fit["sbc"] + constant) == approx((plain.aic, plain.bic))


def test_vif_and_standardised_coefficients(smsa):
    result = stepsel.fit(
        smsa, target="Mortality", predictors="Rain,Education,NonWhite", interactions_of="Rain,NonWhite"
    )
    x = design(smsa, result.terms)
    slopes = result.coefficients.iloc[1:]
    assert slopes.vif.tolist() == approx([variance_inflation_factor(x.to_numpy(), j) for j in range(1, 5)])
    standardised = sm.OLS(stats.zscore(smsa.Mortality), stats.zscore(x.iloc[:, 1:])).fit().params
    assert slopes.std_estimate.tolist() == approx(list(standardised))


def test_without_an_intercept_every_level_has_a_coefficient(clean):
    result = stepsel.fit(clean, target="y", predictors="a,group", no_intercept=True)
    x = pd.concat([clean.a, pd.get_dummies(clean.group, dtype=float)[["north", "west", "east"]]], axis=1)
    expected = sm.OLS(clean.y, x, hasconst=False).fit()
    assert result.coefficients.estimate.tolist() == approx(expected.params.tolist())
    assert result.coefficients.std_error.tolist() == approx(expected.bse.tolist())
    assert result.report["model"]["fit"]["adj_r2"] == approx(expected.rsquared_adj)
    assert result.report["model"]["fit"]["press"] == approx(expected.get_influence().ess_press)
    assert result.anova.df.tolist() == [4, 26, 30]


def exact_least_squares(rows, y):
    """By Gauss-Jordan elimination on the normal equations, in fractions."""
    x = [[Fraction(1), *map(Fraction, row), Fraction(value)] for row, value in zip(rows, y, strict=True)]
    size = len(x[0]) - 1
    system = [[sum(row[i] * row[j] for row in x) for j in range(size + 1)] for i in range(size)]
    for i in range(size):
        pivot = [value / system[i][i] for value in system[i]]
        system = [
            pivot if k == i else [a - row[i] * b for a, b in zip(row, pivot, strict=True)]
            for k, row in enumerate(system)
        ]
    return [float(row[-1]) for row in system]


def test_nist_wampler1():
    frame = pd.DataFrame({f"x{power}": np.arange(21.0) ** power for power in range(1, 6)})
    result = stepsel.fit(frame.assign(y=1 + frame.sum(axis=1)), target="y")
    assert result.coefficients.estimate.tolist() == approx([1] * 6, rel=1e-8)


def test_a_polynomial_as_ill_conditioned_as_nist_filip():
    x = np.linspace(-8.8, -3.1, 82)
    frame = pd.DataFrame({f"x{power}": x**power for power in range(1, 11)})
    y = np.tanh(x + 6) + 0.01 * np.cos(40 * x)
    result = stepsel.fit(frame.assign(y=y), target="y")
    assert result.coefficients.estimate.tolist() == approx(exact_least_squares(frame.to_numpy(), y), rel=1e-6)


def test_products_of_columns_with_large_offsets_keep_their_digits():
    random = np.random.default_rng(0)
    a, b = random.integers(0, 100, (2, 40)) + 10**8
    y = (a - 10**8) * (b - 10**8) / 50 + random.standard_normal(40)
    result = stepsel.fit(pd.DataFrame({"a": a, "b": b, "y": y}), target="y", squares_of="a", interactions=True)
    rows = [[int(u), int(v), int(u) ** 2, int(u) * int(v)] for u, v in zip(a, b, strict=True)]
    assert result.coefficients.estimate.tolist() == approx(exact_least_squares(rows, y), rel=1e-10)


def test_to_statsmodels_survives_a_large_offset(clean):
    moved, expected = (
        stepsel.fit(clean.assign(a=clean.a + 1e8), target="y").to_statsmodels(),
        stepsel.fit(clean, target="y"),
    )
    np.testing.assert_allclose(
        [moved.params[1:], moved.bse[1:]], expected.coefficients[["estimate", "std_error"]][1:].T, 1e-6
    )
    assert (moved.df_resid, "R-squared" in str(moved.summary())) == (24, True)


@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_extreme_units_change_no_test(clean, scale):
    plain, scaled = (
        stepsel.fit(clean.assign(a=clean.a * s), target="y", squares_of="a").coefficients for s in (1, scale)
    )
    np.testing.assert_allclose(scaled[["t", "vif"]], plain[["t", "vif"]], 1e-8)


def test_leverage_one_leaves_press_and_hc3_null_with_notes(clean, report, write):
    clean.loc[3, "group"] = "south"
    found = report("fit", write(clean), "-t", "y", "--robust", "hc3", "--diagnostics")
    assert found["model"]["fit"]["press"] is found["model"]["coefficients"][1]["std_error"] is None
    assert found["diagnostics"]["influential_rows"][-1] | {"leverage": 1} == {
        "line": 5, "residual": 0, "studentized": None, "leverage": 1, "cooks_d": None,
    }  # fmt: skip
    notes = {note["code"]: note["message"] for note in found["notes"]}
    assert "line 5" in notes["leverage_one"]
    assert "robust_undefined" in notes
    assert "group = south (1)" in notes["rare_levels"]
    assert found["diagnostics"]["influential_rows"][0]["cooks_d"] > 0


@pytest.mark.parametrize("offset", [0, 1e8])
def test_diagnostics_equal_statsmodels_at_any_offset(smsa, offset):
    terms = ["Rain", "Education", "NonWhite"]
    moved = smsa.assign(Rain=smsa.Rain + offset, Mortality=smsa.Mortality + offset)
    result = stepsel.fit(moved, target="Mortality", predictors=terms, diagnostics=True)
    fitted = sm.OLS(smsa.Mortality - 940, design(smsa, terms)).fit()
    reset = linear_reset(fitted, power=3, use_f=True)
    expected = [
        het_breuschpagan(fitted.resid, fitted.model.exog)[:2],
        jarque_bera(fitted.resid)[:2],
        (durbin_watson(fitted.resid), np.nan),
        (reset.fvalue, reset.pvalue),
    ]
    np.testing.assert_allclose(result.diagnostics[["statistic", "p_value"]], expected, 1e-5)
    influence = fitted.get_influence()
    rows = np.argsort(-influence.cooks_distance[0])[:5]
    assert result.influential_rows.line.tolist() == list(rows + 1)
    assert result.influential_rows.cooks_d.tolist() == approx(list(influence.cooks_distance[0][rows]))
    assert result.influential_rows.studentized.tolist() == approx(list(influence.resid_studentized_external[rows]))
    assert result.report["diagnostics"]["condition_number"] == approx(np.linalg.cond(stats.zscore(smsa[terms])))


def test_breusch_pagan_where_the_levels_make_up_the_constant(clean):
    found = [stepsel.fit(clean, target="y", diagnostics=True, no_intercept=bare).diagnostics for bare in (False, True)]
    assert found[1].p_value.tolist() == approx(found[0].p_value.tolist(), nan_ok=True)


def test_describe_equals_pandas():
    frame, table = pd.read_csv(PENGUINS), stepsel.describe(PENGUINS).columns.set_index("column")
    expected = frame.describe().T
    np.testing.assert_allclose(
        table.loc[expected.index, ["count", "mean", "sd", "min", "q1", "median", "q3", "max"]], expected
    )
    assert table.distinct.tolist() == frame.nunique().tolist()
    assert table.missing.tolist() == frame.isna().sum().tolist()
    complete = stepsel.describe(PENGUINS, complete_rows=True).report
    assert complete["columns"][0]["levels"] == frame.dropna().species.value_counts().to_dict()
    assert complete["columns"][5]["histogram"] == list(np.histogram(frame.dropna().body_mass_g, 8)[0])
    assert complete["complete_rows"] == 333


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_corr_equals_scipy(method):
    frame = pd.read_csv(PENGUINS).select_dtypes("number").dropna()
    result = stepsel.corr(PENGUINS, target="body_mass_g", method=method, top=3, min_abs=0.5)
    np.testing.assert_allclose(
        result.matrix.set_index("column"), np.corrcoef((frame.rank() if method == "spearman" else frame).T), 1e-12
    )
    assert result.correlations.column.tolist() == ["flipper_length_mm", "bill_length_mm"]
    expected = getattr(stats, f"{method}r")(frame.bill_length_mm, frame.body_mass_g)
    assert tuple(result.correlations.iloc[1, 1:]) == approx((*expected, len(frame)), abs=0, rel=1e-9)


def test_corr_lists_strong_pairs_of_predictors():
    assert stepsel.corr(HALD, target="y").pairs[["column", "other"]].to_numpy().tolist() == [["x2", "x4"], ["x1", "x3"]]


def test_compare_named_models(smsa):
    models = {"a": "Rain,NonWhite", "b": ["Rain", "NonWhite", "Education", "Rain:NonWhite"], "c": "Poor"}
    result = stepsel.compare(smsa[:45], target="Mortality", models=models, validate=smsa[45:])
    fits = [sm.OLS(smsa.Mortality[:45], design(smsa[:45], terms)).fit() for terms in result.models.terms]
    errors = [
        ((smsa.Mortality[45:] - f.predict(design(smsa[45:], t))) ** 2).mean()
        for f, t in zip(fits, result.models.terms, strict=True)
    ]
    assert result.models.mspr.tolist() == approx(errors)
    (test,) = result.report["tests"]
    assert (test["reduced"], test["full"]) == ("a", "b")
    assert (test["f"], test["p_value"], test["df"]) == approx(fits[1].compare_f_test(fits[0]))
    assert result.report["winners"]["aic"] == ["abc"[np.argmin([fit.aic for fit in fits])]]


def test_compare_with_no_models_runs_every_method(smsa):
    found = dict(stepsel.compare(smsa, target="Mortality").models[["name", "terms"]].to_numpy())
    for name in ("backward", "forward", "stepwise"):
        assert found[name] == getattr(stepsel, name)(smsa, target="Mortality").terms
    for criterion in ("adj_r2", "cp", "aic", "sbc"):
        assert found[f"best_{criterion}"] == stepsel.allsubsets(smsa, target="Mortality", criterion=criterion).terms
    few_rows = stepsel.compare(smsa[:12], target="Mortality")
    assert few_rows.models.name.tolist() == ["forward", "stepwise", "lasso"]
    assert "model_left_out" in few_rows.notes.code.values


def test_compare_loses_no_rows_to_columns_in_no_model(smsa):
    gappy = smsa.assign(Poor=smsa.Poor.mask(smsa.index % 3 == 0), Rain=smsa.Rain.mask(smsa.index == 5))
    gappy["Over65"] = gappy.Over65.mask(smsa.index == 5)
    options = {"log": "Poor", "squares_of": "Poor", "interactions_of": "Poor,Rain"}
    result = stepsel.compare(gappy, target="Mortality", models={"a": "Rain", "b": "Rain,NonWhite"}, **options)
    rows = gappy.drop(5)
    others = rows.columns.drop(["Poor", "Mortality"])
    a, b, full = (sm.OLS(rows.Mortality, design(rows, t)).fit() for t in (["Rain"], ["Rain", "NonWhite"], others))
    assert (result.report["data"]["rows_used"], result.tests.f[0]) == (59, approx(b.compare_f_test(a)[0]))
    assert result.models.cp[1] == approx(b.ssr / full.mse_resid - 59 + 6)
    assert [item["column"] for item in result.report["data"]["ignored"]] == ["Poor"]


def test_the_condition_number_does_not_reassure_beside_a_high_vif(smsa):
    result = stepsel.fit(smsa, target="Mortality", predictors="Rain,Rain^2,NonWhite", diagnostics=True)
    condition = result.report["diagnostics"]["condition_number"]
    assert condition == approx(np.linalg.cond(stats.zscore(design(smsa, result.terms).iloc[:, 1:])))
    assert condition < 30
    assert result.coefficients.vif.max() > 10
    assert "no sign of trouble" not in " ".join(result.render().split())
