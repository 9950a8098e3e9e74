from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import HALD, SMSA, Refitter, design, noise, random_table, seeds

import stepsel
from stepsel import parallel
from stepsel.assess.resampling import draw_counts
from stepsel.assess.splits import Splitter
from stepsel.assess.verdict import verdict


def errors_of(training, terms, rows, weights=1.0):
    fitted = sm.WLS(training.y, design(training, terms), weights).fit()
    x = design(pd.concat([training, rows]), terms)[len(training) :]
    return rows.y - x @ fitted.params


def test_hald_cross_validation_is_worse_than_press():
    found = stepsel.stepwise(HALD, target="y", sle=0.15, cv="loo").report
    assert (13 * found["validation"]["mspr"], found["model"]["fit"]["press"]) == approx((134.06, 93.88), abs=0.005)


@settings(max_examples=15)
@given(seeds, st.sampled_from(["fit", "backward", "stepwise", "allsubsets"]), st.sampled_from([3, 7, "loo"]))
def test_cross_validation_equals_a_loop_of_whole_runs(seed, command, cv):
    frame = random_table(seed, 36, 4, 1).assign(w=np.random.default_rng(seed).uniform(0.2, 5, 36))
    options = {"target": "y", "weights": "w"} | ({"criterion": "cp"} if command == "backward" else {})
    folds, errors = Splitter(36, 1).folds(cv).of_rows, []
    for fold in set(folds):
        training = frame[folds != fold]
        errors.append(
            errors_of(training, getattr(stepsel, command)(training, **options).terms, frame[folds == fold], training.w)
        )
    found = getattr(stepsel, command)(frame, cv=cv, **options).report["validation"]
    assert found["mspr"] == approx(np.average(pd.concat(errors).sort_index() ** 2, weights=frame.w))
    assert (found["n"], found["folds"]) == (36, len(errors))


def test_on_pure_noise_only_cross_validation_is_not_fooled():
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((80, 61))).add_prefix("x")
    found = stepsel.stepwise(frame, target="x0", sle=0.15, cv=10).report
    assert found["model"]["fit"]["r2"] > 0.2
    assert found["model"]["fit"]["pred_r2"] > 0.1
    assert found["validation"]["r2"] < 0.02


def test_compare_cross_validates_each_method():
    frame = random_table(4, 40, 6)
    errors = stepsel.compare(frame, target="y", cv=5).models.set_index("name").mspr
    for name, command in {"full": stepsel.fit, "backward": stepsel.backward, "best_sbc": stepsel.allsubsets}.items():
        assert errors[name] == approx(command(frame, target="y", cv=5).report["validation"]["mspr"])


def test_holdout_selects_on_the_training_rows_alone():
    frame = random_table(0, 80, 5, 1)
    result = stepsel.stepwise(frame, target="y", holdout=0.25, seed=3)
    training = frame.iloc[result.residuals().line - 1]
    held = frame.drop(training.index)
    assert len(held) == result.report["validation"]["n"] == 20
    assert result.steps.f.tolist() == approx(stepsel.stepwise(training, target="y").steps.f.tolist())
    assert result.report["validation"]["mspr"] == approx((errors_of(training, result.terms, held) ** 2).mean())
    assert result.refit.new_estimate.tolist() == approx(
        sm.OLS(held.y, design(held, result.terms)).fit().params.tolist()
    )


def test_validation_r2_at_an_offset_and_on_a_constant_target(clean):
    def r2(rows, new):
        return stepsel.fit(rows, target="y", predictors="group", no_intercept=True, validate=new).report["validation"][
            "r2"
        ]

    moved = clean.assign(y=clean.y + 1e9)
    assert r2(moved, moved) == approx(sm.OLS(clean.y, design(clean, ["group"])).fit().rsquared, rel=1e-5)
    assert (
        r2(clean, clean[:1])
        is stepsel.fit(clean, target="y", validate=clean.assign(y=5)).report["validation"]["r2"]
        is None
    )


def test_a_refit_shows_no_contrast_with_another_base(clean):
    held = clean.index.difference(stepsel.fit(clean, target="y", holdout=0.4).residuals().line - 1)
    clean.loc[held[0], "group"] = "a base level"
    refit = stepsel.fit(clean, target="y", holdout=0.4).refit
    assert refit.dropna().name.tolist() == ["a", "b", "c"]


def test_rows_that_cannot_be_scored_are_counted(clean):
    new = clean.copy()
    new.loc[0, "group"], new.loc[1, "a"], new.loc[2, "y"], new.loc[3, "c"] = "south", None, None, None
    found = stepsel.fit(clean, target="y", exclude="c", validate=new).report["validation"]
    assert (found["n"], found["n_unscored"]) == (27, 3)
    assert found["mspr"] == approx((errors_of(clean, ["a", "b", "group"], clean[3:]) ** 2).mean())
    compared = stepsel.compare(clean, target="y", models={"m": "a", "n": "c,group"}, validate=new)
    assert compared.report["validation"]["n"] == 26


@pytest.mark.parametrize("level", ["a base level", "zz last level"])
def test_a_level_absent_from_the_training_fold_is_unscored(clean, level):
    clean.loc[4, "group"] = level
    found = stepsel.fit(clean, target="y", cv="loo").report["validation"]
    assert found["n_unscored"] == 1
    assert stepsel.allsubsets(clean, target="y", cv=5).report["validation"]["n_unscored"] == 1
    assert found["mspr"] == approx(stepsel.fit(clean.drop(4), target="y").report["model"]["fit"]["press"] / 29)


def test_hald_level_map_and_deciding_rows():
    found = stepsel.stability(HALD, target="y", sle=0.15, resamples=10).report["stability"]
    assert [level["terms"] for level in found["levels"]] == [[], ["x1", "x4"], ["x1", "x2"], ["x1", "x2", "x4"]]
    assert found["deciding_rows"] == [{"line": 4, "terms": ["x1", "x3", "x4"]}, {"line": 9, "terms": ["x1", "x4"]}]


@settings(max_examples=12)
@given(seeds, st.sampled_from(["forward", "backward", "stepwise"]))
def test_level_map_and_deciding_rows_agree_with_direct_runs(seed, method):
    frame, command = random_table(seed, 25, 6, 1), getattr(stepsel, method)
    result = stepsel.stability(frame, target="y", method=method, resamples=10)
    levels = result.report["stability"]["levels"]
    assert [level["low"] for level in levels] + [0.5] == [0] + [level["high"] for level in levels]
    for level in levels:
        for sle in (level["low"] * (1 + 1e-7) or level["high"] / 2, level["high"] * (1 - 1e-7)):
            assert command(frame, target="y", sle=sle).terms == level["terms"]
    direct = [{"line": i + 1, "terms": command(frame.drop(i), target="y").terms} for i in frame.index]
    assert result.report["stability"]["deciding_rows"] == [row for row in direct if row["terms"] != result.terms]


@pytest.mark.parametrize("method", ["backward", "allsubsets"])
def test_resamples_equal_whole_runs_on_the_rows_drawn(method):
    frame, options = random_table(7, 50, 5), {"target": "y", "criterion": "aic"}
    result = stepsel.stability(frame, method=method, resamples=30, **options)
    terms, draws = result.inclusion.term.tolist(), {}
    for kind in (True, False):
        samples = [frame.loc[frame.index.repeat(draw_counts(50, 1, i, kind))] for i in range(30)]
        assert {len(sample) for sample in samples} == {50 if kind else 25}
        fits = [
            getattr(stepsel, method)(sample, **options).coefficients.set_index("name").estimate for sample in samples
        ]
        draws[kind] = pd.DataFrame(fits).reindex(columns=["Intercept", *terms])
    assert result.inclusion.inclusion_bootstrap.tolist() == approx(draws[True].notna().mean()[1:].tolist())
    assert result.inclusion.inclusion_subsample.tolist() == approx(draws[False].notna().mean()[1:].tolist())
    b, full = draws[True].fillna(0), sm.OLS(frame.y, design(frame, terms)).fit()
    expected = [
        *b.quantile([0.5, 0.025, 0.975]).to_numpy(),
        np.sqrt(((b - full.params) ** 2).mean()) / full.bse,
        100 * (b.mean() / (full.params * draws[True].notna().mean()) - 1),
    ]
    np.testing.assert_allclose(
        result.spread[["median", "low", "high", "rmsd_ratio", "conditional_bias"]].T, expected, 1e-7
    )


def test_any_number_of_cores_gives_the_same_bytes(smsa):
    with mock.patch.object(parallel, "WORTH_FORKING", 0):
        one, two = (
            stepsel.stability(smsa, target="Mortality", resamples=60, cv=5, jobs=j).render("json") for j in (1, 2)
        )
    assert one == two
    assert one != stepsel.stability(smsa, target="Mortality", resamples=60, cv=5, seed=2).render("json")


def test_failed_resamples_and_rare_levels_are_reported(clean):
    few = stepsel.stability(random_table(0, 14, 7), target="y", method="backward", resamples=20)
    assert few.report["stability"]["failed_subsamples"] == 20
    assert "20 half-samples" in few.notes.set_index("code").message["failed_resamples"]
    clean.loc[4, "group"] = "south"
    rare = stepsel.stability(clean, target="y", resamples=40)
    assert "group[south]" in rare.notes.set_index("code").message["rare_in_resamples"]


def verdict_of(frame, **options):
    return stepsel.stability(frame, **{"target": "y", "resamples": 100} | options).report["stability"]["verdict"]


def test_the_verdict_follows_the_evidence(clean, smsa):
    assert verdict_of(clean).startswith("This selection is stable")
    assert "not stable" in verdict_of(smsa, target="Mortality", sle=0.1)
    assert verdict_of(clean, resamples=99).startswith("No verdict")
    assert verdict_of(noise(80, 8, seed=3)).startswith("No term is selected")


def test_a_selection_that_single_rows_can_change_is_not_called_stable():
    frame = noise(120, 2).assign(y=lambda f: f.y + f.x1)
    p = stepsel.fit(frame, target="y").coefficients.p_value[2]
    found = stepsel.stability(frame, target="y", sle=p * 0.999, resamples=200).report["stability"]
    assert len(found["deciding_rows"]) > 20
    assert not found["verdict"].startswith("This selection is stable")
    found["selected_frequency"] = 0.9
    assert not verdict(found, []).startswith("This selection is stable")
    assert verdict(found | {"deciding_rows": []}, []).startswith("This selection is stable")


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize(
    "options",
    [{"method": "backward"}, {"method": "backward", "max_terms": 2}, {"method": "forward", "sle": 1.0}],
    ids=str,
)
def test_a_resample_whose_distinct_rows_leave_no_error_df_fails(options, copies):
    frame = pd.concat([noise(30, 20)] * copies)
    found = stepsel.stability(frame, target="y", resamples=60, **options).report["stability"]
    distinct = [len(set(np.flatnonzero(draw_counts(len(frame), 1, i, True)) % 30)) for i in range(60)]
    assert found["failed_bootstraps"] == sum(count <= 21 for count in distinct)
    assert found["failed_bootstraps"] > 40 or copies == 2
    assert "stable" not in found["verdict"]


@pytest.mark.parametrize("method", ["backward", "forward", "stepwise", "allsubsets"])
def test_a_forced_term_is_in_every_resample_even_where_it_is_constant(clean, method):
    frame = clean.assign(rare=1.0 * (clean.index == 3))
    result = stepsel.stability(frame, target="y", include="rare", method=method, resamples=20)
    row = result.inclusion.set_index("term").loc["rare"]
    assert (row.inclusion_bootstrap, row.inclusion_subsample) == (1, 1)
    assert all("rare" in terms for terms in result.deciding_rows.terms)


@given(seeds, st.sampled_from([1e-12, 1 / 400, 1e9]), st.sampled_from([{"cv": 4}, {"holdout": 0.3}]), st.booleans())
def test_the_scale_of_the_weights_changes_no_test_note_or_comparison(seed, scale, split, robust):
    frame = random_table(seed, 40, 3, 1).assign(w=np.random.default_rng(seed).uniform(0.2, 5, 40))
    options = {"target": "y", "weights": "w", "diagnostics": True, "robust": "hc3" if robust else None} | split
    plain, scaled = (stepsel.stepwise(frame.assign(w=frame.w * s), **options) for s in (1, scale))
    assert scaled.report["notes"] == plain.report["notes"]
    np.testing.assert_allclose(scaled.coefficients.p_value, plain.coefficients.p_value, 1e-7)
    np.testing.assert_allclose(scaled.diagnostics.statistic, plain.diagnostics.statistic, 1e-6, 1e-9)
    checks = [stepsel.check(result, frame.assign(w=frame.w * 7)) for result in (plain, scaled)]
    for one, other in ((plain, scaled), checks):
        for key in ("mspr", "r2", "fitted_mse"):
            assert other.report["validation"][key] == approx(one.report["validation"][key])


def test_the_error_when_fitted_is_on_the_scale_of_the_error_on_new_rows():
    frame = random_table(0, 400, 1).assign(w=1 / 400)
    found = stepsel.fit(frame, target="y", weights="w", cv=5).report["validation"]
    assert found["fitted_mse"] == approx(sm.OLS(frame.y, design(frame, ["x0"])).fit().mse_resid)


def test_above_2000_rows_only_the_most_influential_are_tried():
    frame = random_table(0, 2100, 2)
    frame.loc[700, ["x0", "x1", "y"]] = 0
    frame = frame.assign(
        lever=np.where(frame.index == 700, 500, np.cos(frame.index)),
        y=frame.y + frame.x0 + frame.x1 + 40 * (frame.index == 700),
    )
    result = stepsel.stability(frame, target="y", sle=1e-9, resamples=10)
    assert Refitter(frame.drop(700), ["x0", "x1", "lever"]).test(["x0", "x1"], ["x0", "x1", "lever"])[2] > 0.001
    assert (result.report["stability"]["rows_tried"], result.deciding_rows.line.tolist()) == (200, [701])
    assert "influential_rows_only" in result.notes.code.values


def test_a_time_limit_in_the_folds_keeps_the_rest_of_the_report(report):
    found = report("compare", HALD, "-t", "y", "--cv", "3", "--time-limit", "1e-9", status=4)
    assert (found["models"][0]["name"], found["models"][0]["mspr"], "validation" in found) == ("full", None, False)


def test_time_limit_reports_what_was_done(report):
    found = report("stability", HALD, "-t", "y", "--resamples", "1000000", "--time-limit", "0.3", status=4)
    assert found["stability"]["bootstraps"] < 1_000_000
    assert not found["optimal"]


@given(
    seeds,
    st.sampled_from(["forward", "backward", "stepwise"]),
    st.sampled_from(["p", "p", "aic", "aicc", "sbc", "ebic", "adj_r2"]),
    st.sets(st.sampled_from(["weights", "include", "start", "no_intercept", "cluster", "awkward", "cycles"])),
)
def test_stacked_resamples_equal_those_taken_one_by_one(seed, method, criterion, extras):
    frame = random_table(seed, 30, 5).assign(w=1 + np.arange(30) % 4, firm=np.arange(30) % 9)
    if "awkward" in extras:  # a column that many resamples lack, and ties
        frame = frame.round().assign(rare=1.0 * (np.arange(30) < 2), x4=lambda f: f.x3.to_numpy()[::-1])
    values = {"weights": "w", "include": "x1", "start": "x0,x2", "no_intercept": True, "cluster": "firm"}
    options = {key: value for key, value in values.items() if key in extras}
    if criterion == "p" and method == "stepwise":
        options |= {"sle": 0.3, "sls": 0.1 if "cycles" in extras else 0.3}

    def found():
        given = {"method": method, "criterion": criterion, "resamples": 12, "cv": "off", **options}
        return stepsel.stability(frame, target="y", **given)

    stacked = found()
    with mock.patch("stepsel.models.least_squares.problem.MOST_COLUMNS", 0):
        plain = found()
    for name in ("inclusion", "frequent_models", "deciding_rows"):
        pd.testing.assert_frame_equal(stacked.table(name), plain.table(name))
    pd.testing.assert_frame_equal(stacked.spread, plain.spread, rtol=1e-7, atol=1e-9)


def test_nearly_every_plain_resample_is_settled_in_the_stack():
    with mock.patch("stepsel.assess.resampling.select_again", side_effect=stepsel.DataError) as alone:
        stepsel.stability(SMSA, target="Mortality", predictors="Rain,JanTemp,NonWhite,Education", resamples=100)
    assert alone.call_count < 3
