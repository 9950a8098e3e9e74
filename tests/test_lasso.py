"""The lasso, against the conditions for a minimum, statsmodels, glmnet's figures, and folds made by hand."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit
from support import PENGUINS, SMSA, VALIDATOR, design, noise, note_codes, random_table, seeds, term_columns

import stepsel
from stepsel.assess.resampling import draw_counts

FAMILIES = ("gaussian", "binomial", "poisson")
MEANS = {"gaussian": lambda eta: eta, "binomial": expit, "poisson": np.exp}


def in_family(frame, family, seed=0):
    random, z = np.random.default_rng(seed), (frame.y - frame.y.mean()) / frame.y.std()
    if family == "binomial":
        return frame.assign(y=np.append([0, 1], random.binomial(1, expit(2 * z))[2:]))
    return frame if family == "gaussian" else frame.assign(y=random.poisson(np.exp(1 + z / 2)))


def estimates_of(result):
    return pd.Series({row["name"]: row["estimate"] for row in result.report["model"]["coefficients"]}, dtype=float)


def assert_is_minimum(frame, result, tolerance=1e-9):
    """The Karush-Kuhn-Tucker conditions, for each term orthonormalised."""
    report, estimates = result.report, estimates_of(result)
    settings, penalty, terms = report["settings"], report["lasso"]["penalty"], report["candidate_terms"]
    weights = (frame[settings["weights"]] if settings["weights"] else pd.Series(1.0, frame.index)).to_numpy()
    weights = weights / weights.sum()
    eta = design(frame, result.terms)[estimates.index].to_numpy(float) @ estimates.to_numpy()
    eta += np.log(frame[settings["exposure"]].to_numpy()) if settings["exposure"] else 0
    residuals, slack = frame.y.to_numpy() - MEANS[settings["family"]](eta), tolerance * frame.y.std()
    if not settings["no_intercept"]:
        assert weights @ residuals == approx(0, abs=slack)
    for term in terms:
        columns = term_columns(frame, term)
        x = columns.to_numpy(float)
        x = (x - (not settings["no_intercept"]) * weights @ x) * np.sqrt(weights)[:, None]
        u, lengths, _ = np.linalg.svd(x, full_matrices=False)
        u = u[:, lengths > 1e-9 * max(lengths[0], 1e-3)]
        slopes, b = u.T @ (np.sqrt(weights) * residuals), u.T @ x @ estimates.reindex(columns.columns).fillna(0)
        is_free = term in report["model"]["forced"]
        lasso, ridge = np.array([np.sqrt(u.shape[1]) * settings["l1_ratio"], 1 - settings["l1_ratio"]]) * penalty
        if is_free:
            assert slopes == approx(0, abs=slack), term
        elif term in result.terms:
            assert slopes == approx(lasso * b / np.linalg.norm(b) + ridge * b, abs=slack), term
        else:
            assert np.linalg.norm(slopes) <= lasso * (1 + 1e-8) + slack, term


@given(
    seeds,
    st.sampled_from(FAMILIES),
    st.sampled_from([1, 1, 0.5, 0]),
    st.sampled_from(["1se", "min", 0.3, 0.002]),
    st.integers(0, 2),
    st.sets(st.sampled_from(["weights", "include", "dependent", "products"])),
)
def test_the_estimates_are_the_minimum(seed, family, l1_ratio, penalty, categories, extras):
    frame = in_family(random_table(seed, 60, 4, categories, "dependent" in extras), family, seed)
    options = {"include": ["x1"] * ("include" in extras), "interactions": "products" in extras}
    if "weights" in extras:
        frame, options["weights"] = frame.assign(w=np.random.default_rng(seed).integers(1, 5, 60)), "w"
    result = stepsel.lasso(frame, target="y", family=family, l1_ratio=l1_ratio, penalty=penalty, **options)
    assert_is_minimum(frame, result)
    VALIDATOR.validate(result.report | {"lasso": result.report["lasso"] | {"path": []}})


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("columns", "l1_ratio"), [(50, 1), (400, 1), (400, 0.3), (420, 0)])
def test_with_more_columns_than_rows(family, columns, l1_ratio):
    frame = noise(30, columns, 1).assign(g=list("abc") * 10)
    frame = in_family(frame.assign(y=frame.y + 2 * frame.x1 + 3 * (frame.g == "a")), family)
    for penalty in ("min", 0.004):
        result = stepsel.lasso(frame, target="y", family=family, l1_ratio=l1_ratio, penalty=penalty, tuning_folds=3)
        assert_is_minimum(frame, result)
    assert (result.report["lasso"]["refit"] is None) == ("no_unpenalised_fit" in note_codes(result))
    assert l1_ratio == 1 or result.report["lasso"]["refit"] is None
    assert result.report["lasso"]["df"] <= 30


@given(seeds, st.sampled_from(FAMILIES), st.sampled_from([1, 0.4]))
def test_the_whole_path_agrees_with_statsmodels(seed, family, l1_ratio):
    frame = in_family(random_table(seed, 80, 3), family, seed)
    path = stepsel.lasso(frame, target="y", family=family, l1_ratio=l1_ratio).report["lasso"]["path"]
    point, x = path[seed % len(path)], frame.drop(columns="y")
    kind = {"gaussian": sm.families.Gaussian, "binomial": sm.families.Binomial, "poisson": sm.families.Poisson}[family]
    model = sm.GLM(frame.y, sm.add_constant((x - x.mean()) / x.std(ddof=0)), kind())
    ours = pd.Series(dict(zip(point["terms"], point["std_estimates"], strict=True)), dtype=float)
    ours = ours.reindex(x.columns).fillna(0)
    start = np.append(0.1, ours + 0.05)  # it never lets a column back in, so it must not start far away
    alpha = np.append(0, np.full(3, point["penalty"]))
    theirs = model.fit_regularized(alpha=alpha, L1_wt=l1_ratio, start_params=start, maxiter=500, cnvrg_tol=1e-9).params

    def objective(slopes):
        eta = model.exog[:, 1:] @ np.asarray(slopes)
        deviance = sm.GLM(frame.y, model.exog[:, :1], kind(), offset=eta).fit(tol=1e-12).deviance
        return deviance / 160 + point["penalty"] * (l1_ratio * np.abs(slopes) + (1 - l1_ratio) * slopes**2 / 2).sum()

    assert objective(ours) <= objective(theirs.iloc[1:]) + 1e-9
    if (theirs.iloc[1:] != 0).equals(ours != 0):
        assert ours.to_numpy() == approx(theirs.iloc[1:].to_numpy(), abs=5e-3)


# R: g <- glmnet(x, y, thresh = 1e-14); cv.glmnet(x, y, foldid = rep(1:5, 12), lambda = g$lambda, thresh = 1e-14)
@pytest.mark.parametrize(
    ("family", "weights", "length", "figures"),
    [
        ("gaussian", False, 84, [39.7100127, 2.67413208, 13.0032389, 1502.07543, 430.259262]),
        ("binomial", False, 96, [0.302323202, 0.039046543, 0.108649325, 0.94126926, 0.101863958]),
        ("poisson", False, 82, [4.01428391, 0.357357609, 1.44265884, 0.995454892, 0.215133531]),
        ("gaussian", True, 87, [41.9063172, 3.09717942, 13.7224296, 1698.37344, 476.348651]),
    ],
)
def test_the_grid_and_the_rule_are_glmnets(smsa, family, weights, length, figures):
    y = {"gaussian": smsa.Mortality, "binomial": smsa.Mortality > 950, "poisson": (smsa.Mortality / 10).round() - 75}
    frame = smsa.assign(Mortality=1.0 * y[family], fold=np.arange(60) % 5, w=1 + np.arange(1, 61) % 3)
    options = {"weights": "w"} if weights else {"exclude": "w"}
    found = stepsel.lasso(frame, target="Mortality", family=family, cluster="fold", **options).report["lasso"]
    best = next(point for point in found["path"] if point["penalty"] == found["penalty_min"])
    ours = [found["path"][0]["penalty"], found["penalty_min"], found["penalty_1se"]]
    assert [*ours, best["cv_error"], best["cv_std_error"]] == approx(figures, rel=1e-4)
    assert (found["penalty"], found["path"][0]["terms"]) == (found["penalty_1se"], [])
    assert len(found["path"]) == length


def held_out_losses(frame, tests, trains, **options):
    for test, train in zip(tests, trains, strict=True):
        predicted = stepsel.lasso(frame[train], target="y", **options).predict(frame[test]).prediction
        yield frame.y[test], predicted


@pytest.mark.parametrize("columns", [5, 350])
@pytest.mark.parametrize("role", ["cluster", "time"])
def test_each_fold_is_standardised_and_fitted_on_its_own_rows(columns, role):
    frame = noise(48, columns).assign(g=list("abc") * 16, w=np.arange(48) % 4 + 1, part=np.arange(48) // 8)
    frame = frame.assign(y=frame.y + frame.x1 + (frame.g == "a"), x2=frame.x2 * 3**frame.part + 5 * frame.part)
    options = {"weights": "w", "l1_ratio": 0.7, "include": "x3"}
    result = stepsel.lasso(frame, target="y", **options, **{role: "part"})
    folds = range(6) if role == "cluster" else range(3, 6)
    trains = [frame.part != fold if role == "cluster" else frame.part < fold for fold in folds]
    section = result.report["lasso"]
    chosen = next(point for point in section["path"] if point["penalty"] == section["penalty"])
    for point in (chosen, section["path"][20]):
        tests = [frame.part == fold for fold in folds]
        found = held_out_losses(frame, tests, trains, penalty=point["penalty"], cv="off", exclude="part", **options)
        means = np.array([np.average((y - predicted) ** 2, weights=frame.w[y.index]) for y, predicted in found])
        assert (point["cv_error"], point["cv_std_error"]) == approx((means.mean(), pd.Series(means).sem()), rel=1e-5)
    assert result.report["validation"]["mspr"] == approx(chosen["cv_error"])
    assert result.report["validation"]["tuning"]
    assert "tuning curve" in result.render()


@pytest.mark.parametrize("family", FAMILIES)
def test_cv_chooses_the_penalty_again_in_each_fold(family):
    frame = in_family(random_table(3, 90, 4, 1), family).assign(part=np.arange(90) % 5)
    options = {"family": family, "cluster": "part", "penalty": "min"}
    result = stepsel.lasso(frame, target="y", cv=5, **options)
    tests = [frame.part == fold for fold in range(5)]
    misses = pd.concat(y - predicted for y, predicted in held_out_losses(frame, tests, [~t for t in tests], **options))
    assert result.report["validation"]["mspr"] == approx((misses**2).mean())
    assert "tuning" not in result.report["validation"]
    assert "tuning curve" not in result.render()


def test_related_neighbours_are_tuned_in_runs():
    frame = noise(200, 6).cumsum()
    result = stepsel.lasso(frame, target="y")
    assert result.report["lasso"]["scheme"] == "runs"
    by_hand = stepsel.lasso(frame.assign(run=np.arange(200) // 20), target="y", cluster="run")
    assert result.path.cv_error.to_numpy() == approx(by_hand.path.cv_error.to_numpy())


def test_whole_weights_and_trials_count_rows():
    frame = in_family(random_table(5, 40, 3, 1), "binomial").assign(w=np.arange(40) % 3 + 1)
    options = {"target": "y", "penalty": 0.02, "cv": "off"}
    repeated = estimates_of(stepsel.lasso(frame.loc[frame.index.repeat(frame.w)].drop(columns="w"), **options))
    assert estimates_of(stepsel.lasso(frame, weights="w", **options)).to_dict() == approx(repeated.to_dict())
    grouped = frame.assign(y=frame.y * frame.w)
    assert estimates_of(stepsel.lasso(grouped, trials="w", **options)).to_dict() == approx(repeated.to_dict())


@pytest.mark.parametrize("family", FAMILIES)
def test_through_the_origin_and_with_an_exposure(family):
    frame = in_family(random_table(2, 50, 4), family).assign(e=np.linspace(1, 3, 50))
    exposure = {"exposure": "e"} if family == "poisson" else {}
    for no_intercept in (True, False):
        options = {"family": family, "no_intercept": no_intercept, "penalty": 0.03, **exposure}
        assert_is_minimum(frame, stepsel.lasso(frame, target="y", **options))


@pytest.mark.parametrize("family", FAMILIES)
def test_units_offsets_and_base_levels_change_nothing(family):
    frame = in_family(random_table(7, 70, 3, 1), family)
    moved = frame.assign(x0=frame.x0 * 1e90, x1=frame.x1 * 1e-90, x2=frame.x2 + 1e7)
    plain = stepsel.lasso(frame, target="y", family=family, penalty="min")
    other = stepsel.lasso(moved, target="y", family=family, penalty="min", reference="g0=b")
    assert other.path.cv_error.to_numpy() == approx(plain.path.cv_error.to_numpy(), rel=1e-5)
    assert other.predict(moved).prediction.to_numpy() == approx(plain.predict(frame).prediction.to_numpy(), abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"family": "poisson"}, {"predictors": "x1,twin,g0"}])
def test_of_a_column_and_its_copy_the_first_is_taken(options):
    frame = random_table(1, 50, 3, 1).assign(twin=lambda f: 32 - 1.8 * f.x1, g0=list("abcde") * 10)
    frame = frame.assign(y=(frame.x1 * 2 + frame.y / 3 + 25).round()).drop(columns=[] if options else "g0")
    result = stepsel.lasso(frame, target="y", penalty="min", **options)
    assert "x1" in result.terms
    assert "twin" not in set(result.entries.term)


def test_nearly_dependent_columns_keep_their_digits():
    year = np.arange(1980.0, 2020.0)
    frame = pd.DataFrame({"year": year, "y": np.sin(year) + (year - 2000) ** 2 / 50})
    result = stepsel.lasso(frame, target="y", squares=True, penalty=1e-14, cv="off")
    exact = stepsel.fit(frame, target="y", squares=True)
    assert estimates_of(result).to_numpy() == approx(exact.coefficients.estimate.to_numpy(), rel=1e-7)


def test_the_report_has_the_refit_beside_the_shrunken_model(report, smsa):
    found = report("lasso", SMSA, "--target", "Mortality", "--penalty", 5)
    model, section = found["model"], found["lasso"]
    x = design(smsa, model["terms"])
    refit = sm.OLS(smsa.Mortality, x).fit()
    assert [row["estimate"] for row in section["refit"]["coefficients"]] == approx(refit.params.tolist())
    assert [row["p_value"] for row in section["refit"]["coefficients"]] == approx(refit.pvalues.tolist())
    assert {row[key] for row in model["coefficients"] for key in ("std_error", "p_value", "ci_low")} == {None}
    residuals = smsa.Mortality - x @ [row["estimate"] for row in model["coefficients"]]
    assert (model["fit"]["sse"], section["df"]) == (approx(residuals @ residuals), 7)
    assert model["fit"]["r2"] == approx(1 - residuals @ residuals / refit.centered_tss)
    assert [entry["term"] for entry in section["entries"][:2]] == ["NonWhite", "Education"]
    assert {entry["term"] for entry in section["entries"] if entry["selected"]} == set(model["terms"])
    assert 5 not in [point["penalty"] for point in section["path"]]
    assert "tuning" not in found["validation"]


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_the_degrees_of_freedom_are_the_fits_derivative(l1_ratio):
    frame = random_table(4, 25, 3, 2)

    def fitted(y):
        return stepsel.lasso(frame.assign(y=y), target="y", penalty=0.15, l1_ratio=l1_ratio, cv="off")

    result, nudges = fitted(frame.y), np.eye(25) * 1e-6
    rises = [fitted(frame.y + nudge).residuals().fitted - result.residuals().fitted for nudge in nudges]
    assert result.report["lasso"]["df"] == approx(np.trace(rises) / 1e-6, abs=1e-3)
    assert result.report["lasso"]["df"] < result.report["model"]["fit"]["parameters"] - 0.1


@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_model_predicts_with_the_shrunken_estimates(family, tmp_path, write, report):
    frame = random_table(11, 120, 3, 1)
    frame = in_family(frame.assign(x0=frame.x0 + 9, y=(frame.x0 + 9) * frame.x1 / 4 + frame.y / 5), family)
    result = stepsel.lasso(frame, target="y", family=family, interactions=True, squares=True, penalty=0.05)
    assert any(":" in term and not set(term.split(":")) <= set(result.terms) for term in result.terms)
    result.save(saved := tmp_path / "model.json")
    expected = MEANS[family](design(frame, result.terms).to_numpy(float) @ estimates_of(result).to_numpy())
    assert stepsel.predict(saved, frame).prediction.to_numpy() == approx(expected)
    assert result.residuals().fitted.to_numpy() == approx(expected)
    assert np.asarray(result.to_statsmodels().fittedvalues) == approx(expected)
    checked = report("check", saved, write(frame), "--same-terms")
    assert checked["validation"]["mspr"] == approx(((frame.y - expected) ** 2).mean())
    with pytest.raises(stepsel.UsageError, match="no standard errors"):
        stepsel.predict(saved, frame, interval="confidence")


def test_prediction_intervals_come_from_the_error_on_new_rows(smsa):
    result = stepsel.lasso(smsa, target="Mortality")
    found = result.predict(smsa, interval="prediction")
    assert (found.upper - found.prediction).to_numpy() == approx(2.0049 * result.report["validation"]["rmse"], rel=1e-4)


def test_a_level_that_was_only_held_out_is_not_predicted():
    frame = random_table(0, 60, 2).assign(g=list("ab") * 28 + list("cccc"), t=np.arange(60))
    frame["y"] += 6 * (frame.g == "b")
    for options in ({}, {"include": "g"}, {"family": "poisson"}):
        result = stepsel.lasso(frame.assign(y=(frame.y + 20).round()), target="y", time="t", holdout=0.2, **options)
        assert result.predict(frame).prediction.isna().tolist() == (frame.g == "c").tolist()
        assert result.report["validation"]["n_unscored"] == 4


@pytest.mark.parametrize("family", FAMILIES)
def test_compare_has_the_lasso_that_the_command_gives(family):
    frame = random_table(11, 80, 2, 1)
    frame = in_family(frame.assign(x0=frame.x0 + 9, y=(frame.x0 + 9) * frame.x1 / 4 + frame.y / 5), family)
    options = {"target": "y", "family": family, "interactions_of": "x0,x1", "cv": 3}
    compared, alone = stepsel.compare(frame, **options).report, stepsel.lasso(frame, **options).report
    row = compared["models"][-1]
    assert (row["name"], row["terms"], row["penalty"]) == ("lasso", alone["model"]["terms"], alone["lasso"]["penalty"])
    assert "x0:x1" in row["terms"] or "x1:x0" in row["terms"]
    assert (row["mspr"], row["aic"]) == approx((alone["validation"]["mspr"], alone["model"]["fit"]["aic"]))
    assert all("lasso" not in (test["reduced"], test["full"]) for test in compared["tests"])


def test_stability_repeats_the_lasso(report):
    frame = random_table(2, 40, 4)
    found = stepsel.stability(frame, target="y", method="lasso", penalty=0.2, resamples=10).report["stability"]
    drawn = [frame.loc[frame.index.repeat(draw_counts(40, 1, number, True))] for number in range(10)]
    fits = pd.DataFrame([estimates_of(stepsel.lasso(rows, target="y", penalty=0.2, cv="off")) for rows in drawn])
    fits = fits.reindex(columns=["Intercept", *frame.columns[:-1]]).fillna(0)
    assert [row["inclusion_bootstrap"] for row in found["terms"]] == approx((fits != 0).mean().tolist()[1:])
    assert [row["median"] for row in found["coefficients"]] == approx(fits.median().tolist())
    tuned = report("stability", SMSA, "--target", "Mortality", "--method", "lasso", "--resamples", 10)
    assert {row["term"]: row["inclusion_bootstrap"] for row in tuned["stability"]["terms"]}["NonWhite"] > 0.8
    assert tuned["model"]["terms"] == stepsel.lasso(SMSA, target="Mortality").terms


def test_a_row_drawn_twice_is_not_tuned_on_itself():
    found = stepsel.stability(noise(40, 30), target="y", method="lasso", resamples=20).report["stability"]
    assert sum(row["inclusion_bootstrap"] for row in found["terms"]) < 4  # about 20 if copies were dealt apart


def test_it_says_when_the_path_ends_too_soon():
    frame = noise(100, 3)
    assert "end_of_path" in note_codes(stepsel.lasso(frame.assign(y=frame.y / 100 + frame.x1), target="y"))
    assert "end_of_path" not in note_codes(stepsel.lasso(frame, target="y"))


def test_every_format_shows_it(run, tmp_path):
    arguments = ("lasso", PENGUINS, "--target", "body_mass_g", "--spline", "bill_depth_mm", "--diagnostics")
    text = run(*arguments).stdout
    assert all(part in text for part in ("Order of entry", "the largest whose error", "Refitted", "of the refit"))
    assert max(map(len, text.splitlines())) <= 80
    page = run(*arguments, "--format", "html").stdout
    assert "Coefficient of the standardised column" in page
    assert "Mean squared error" in page
    assert run(*arguments, "--format", "csv", "--table", "path").stdout.startswith("penalty,terms,cv_error,cv_std")
    assert "shrunk by the lasso" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": 0}, "use the fit command"),
        ({"penalty": "best"}, "1se, min or a number"),
        ({"l1_ratio": 2}, "from 0 to 1"),
        ({"family": "gamma"}, "no gamma family"),
        ({"tuning_folds": "off"}, "loo or a number"),
        ({"penalty": 1, "cv": "off", "tuning_folds": 5}, "no effect"),
        ({"predictors": "Rain", "include": "Rain"}, "none to shrink"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(stepsel.UsageError, match=message):
        stepsel.lasso(SMSA, target="Mortality", **options)


@pytest.mark.parametrize(
    ("rows", "columns", "family"), [(40, 2_600, "gaussian"), (300, 220, "gaussian"), (2_000, 60, "binomial")]
)
def test_large_paths_are_the_same_on_any_number_of_cores(rows, columns, family):
    frame = noise(rows, columns)
    frame = in_family(frame.assign(y=frame.y + frame.x1 - frame.x7, twin=2 * frame.x1), family)
    one, every = (stepsel.lasso(frame, target="y", penalty="min", jobs=jobs) for jobs in (1, 2))
    assert one.to_dict() == every.to_dict()
    assert "twin" not in one.terms
    assert_is_minimum(frame, one)
    # A point of the path is what that penalty gives alone, to the last digit.
    point = one.report["lasso"]["path"][-10]
    alone = stepsel.lasso(frame, target="y", penalty=point["penalty"], cv="off")
    sizes = estimates_of(alone)[1:] * frame[alone.terms].std(ddof=0)
    assert dict(zip(point["terms"], point["std_estimates"], strict=True)) == approx(sizes.to_dict(), abs=1e-5)


def test_rows_that_stream_by_give_the_same_path(monkeypatch):
    frame = in_family(random_table(0, 900, 4, 2), "poisson")
    held = stepsel.lasso(frame, target="y", family="poisson")
    monkeypatch.setattr("stepsel.models.lasso.passes.MOST_WIDE_CELLS", 0)
    monkeypatch.setattr("stepsel.design.sample.BATCH_CELLS", 0)
    streamed = stepsel.lasso(frame, target="y", family="poisson")
    assert streamed.path.cv_error.to_numpy() == approx(held.path.cv_error.to_numpy(), rel=1e-6)
    assert_is_minimum(frame, streamed)


def test_a_small_run_loads_no_compiler():
    code = f"import stepsel, sys; stepsel.lasso({str(PENGUINS)!r}, target='sex'); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_forced_terms_must_not_separate():
    frame = noise(40, 3).assign(y=lambda f: 1 * (f.x1 > 0))
    assert "x1" in stepsel.lasso(frame, target="y").terms
    with pytest.raises(stepsel.DataError, match="separate the outcomes"):
        stepsel.lasso(frame, target="y", include="x1")
    with pytest.raises(stepsel.UsageError, match="no effect with --method stepwise"):
        stepsel.stability(frame, target="y", penalty="min")


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_a_ridge_is_tuned_well_in_any_units(smsa, l1_ratio):
    fits = [
        stepsel.lasso(
            smsa.assign(Mortality=smsa.Mortality * unit), target="Mortality", l1_ratio=l1_ratio, penalty="min"
        )
        for unit in (1e-6, 1, 1e6)
    ]
    assert [fit.report["validation"]["r2"] for fit in fits] == approx([0.55] * 3, abs=0.04)
    assert not any("end_of_path" in note_codes(fit) for fit in fits)


@pytest.mark.parametrize("command", [stepsel.lasso, stepsel.stepwise])
def test_folds_with_no_event_give_no_score(command):
    result = command(noise(60, 5).assign(y=[1] + [0] * 59), target="y")
    assert (result.report["validation"]["brier"], result.report["validation"]["mspr"]) == (None, None)
    assert "Brier" not in result.report["methods"]
    assert "1 event in 60" in result.render()


def test_its_advice_can_be_followed():
    frame = noise(80, 3).assign(firm=np.arange(80) % 4, y=lambda f: np.exp(1 + f.x1 + f.y).round())
    text = " ".join(stepsel.lasso(frame, target="y", family="poisson", cluster="firm").render().split())
    assert ("--cv 4 " in text, "--robust" in text, "negbin" in text) == (True, True, False)
    with pytest.raises(stepsel.UsageError, match="--tuning-folds 5 needs at least 5 clusters"):
        stepsel.lasso(frame, target="y", cluster="firm", tuning_folds=5)


def test_the_lasso_stands_if_its_refit_cannot_be_tested(monkeypatch):
    def fail(*_):
        raise stepsel.DataError("does not converge")

    monkeypatch.setattr("stepsel.commands.parts.model.adjusted_p_values", fail)
    assert "cannot be tested" in stepsel.lasso(SMSA, target="Mortality").report["conclusion"]


def test_a_path_is_as_exact_beside_a_forced_term_that_explains_nearly_all():
    frame = noise(40, 400).assign(y=lambda f: f.y + 2 * f.x2)
    plain, swamped = (stepsel.lasso(frame.assign(y=frame.y + k * frame.x1), target="y", include="x1") for k in (0, 3e3))
    assert swamped.path.cv_error.to_numpy() == approx(plain.path.cv_error.to_numpy(), rel=1e-4)
    assert pickle.loads(pickle.dumps(swamped)).residuals().equals(swamped.residuals())
