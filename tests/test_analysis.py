"""From a model to a paper: base levels, curves, row filters, influence, transformed targets and handing over."""

import io
import json
import sys
from unittest import mock

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import interpolate, stats
from support import HALD, PENGUINS, SMSA, VALIDATOR, design, noise, note_codes, random_table, seeds

import stepsel
from stepsel.models import plotting


def reloaded(result):
    VALIDATOR.validate(saved := json.loads(result.render("json")))
    return saved


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%d"])
def test_an_iso_date_filters_a_column_however_that_is_written(spelling):
    days = pd.date_range("2020-01-01", periods=120, freq="3D")
    frame = noise(120, 1).assign(day=days.strftime(spelling))
    used = stepsel.fit(frame, target="y", where="day<2020-03-10").report["data"]["rows_used"]
    assert used == (days < "2020-03-10").sum()


def test_rows_that_are_filtered_out_do_not_decide_a_column_s_kind():
    frame = noise(60, 1).assign(arm=["t", "c", "c"] * 20, dose=["10", "none", "none", "40", "none", "none"] * 10)
    filtered = stepsel.fit(frame, target="y", where="arm==t", exclude="arm").coefficients
    assert filtered.equals(stepsel.fit(frame[frame.arm == "t"], target="y", exclude="arm").coefficients)
    assert filtered.name.tolist() == ["Intercept", "x1", "dose"]


@pytest.mark.parametrize("options", [{"where": "w<2", "predictors": "x"}, {"weights": "w", "exclude": "w"}])
def test_a_doubtful_decimal_mark_counts_in_a_column_that_is_no_candidate(write, options):
    path = write("w;x;y\n" + "".join(f"{1 + i % 3},{100 + 7 * i};{i * i % 11};{i % 7}\n" for i in range(30)))
    with pytest.raises(stepsel.DataError, match="--decimal"):
        stepsel.fit(path, target="y", **options)


def test_clusters_with_more_digits_than_a_float_stay_apart(write):
    short = noise(90, 1).assign(id=np.arange(90) // 3)
    path = write(short.assign(id=short.id + 1234567890123450000))
    expected, result = (stepsel.fit(data, target="y", cluster="id") for data in (short, path))
    assert result.coefficients.std_error.tolist() == approx(expected.coefficients.std_error.tolist())
    again = stepsel.check(reloaded(result), path)
    assert again.coefficients.std_error.tolist() == approx(expected.coefficients.std_error.tolist())


def test_padded_codes_keep_their_zeros_and_irregular_plurals_are_one_unit():
    sizes = [f"{i} inch{'es' * (i > 1)}" for i in range(1, 31)]
    frame = noise(30, 1).assign(zip=["02138", "10001", "00501"] * 10, size=sizes)
    names = stepsel.fit(frame, target="y", categorical="zip").coefficients.name.tolist()
    assert names[2:] == ["zip[02138]", "zip[10001]", "size"]


def test_a_reference_takes_the_longest_name_and_only_one_level():
    frame = noise(30, 1).assign(**{"x1=b": [1, 2] * 15})
    result = stepsel.fit(frame, target="y", reference="x1=b=2")
    assert stepsel.check(reloaded(result), frame).coefficients.name.tolist() == ["Intercept", "x1", "x1=b[1]"]
    with pytest.raises(stepsel.UsageError, match="two base levels"):
        stepsel.fit(frame, target="y", reference=["x1=b=2", "x1=b=1"])


def test_an_effect_in_per_cent_is_for_one_per_cent_more_of_any_logarithm():
    frame = noise(50, 2).abs().rename(columns={"x1": "Intercept"})
    result = stepsel.fit(frame, target="log(y)", predictors="Intercept,log1p(x2)")
    _, plain, logged = result.coefficients.estimate
    assert result.coefficients.percent[1:].tolist() == approx([100 * np.expm1(plain), 100 * (1.01**logged - 1)])
    assert result.render().split("in per cent")[1].count("Intercept") == 1


def test_compare_gives_no_ratio_to_a_column_in_two_forms():
    frame = noise(80, 2).assign(x2=lambda f: f.x2.abs(), y=lambda f: 1 * (f.y > 0))
    result = stepsel.compare(frame, target="y", models={"both": "x1,x2,log(x2)", "one": "x2"})
    assert [model["curves"] for model in result.report["models"]] == [{"x2": "x2", "log(x2)": "log(x2)"}, {}]
    assert result.render().count("curved") == 2
    assert "curves" not in result.models.columns


def test_a_search_with_nothing_to_choose_warns_of_nothing():
    result = stepsel.stepwise(noise(40, 1), target="y", include="x1")
    assert ("nothing was selected" in result.report["conclusion"], "no_term_stands_out" in note_codes(result)) == (
        True,
        False,
    )


def test_the_heat_map_of_many_columns_does_not_depend_on_the_ranking_s_options():
    texts = (stepsel.corr(noise(50, 40), target="y", **options).render() for options in ({}, {"min_abs": 0.9}))
    assert len({text.split("Ranked against")[0] for text in texts}) == 1


def test_one_level_in_two_spellings_is_constant_in_the_rows_used():
    frame = noise(30, 1).assign(area=["east"] * 26 + ["East"] * 3 + ["west"])
    frame.loc[29, "y"] = np.nan
    assert stepsel.stepwise(frame, target="y").report["candidate_terms"] == ["x1"]


def roofs(**counts):
    return noise(sum(counts.values()), 1).assign(roof=np.repeat(list(counts), list(counts.values())))


@pytest.mark.parametrize(
    ("counts", "options", "names"),
    [
        ({"clay": 3, "shingle": 60, "tar": 20}, {}, ["shingle", "tar"]),
        ({"clay": 2, "shingle": 60, "tar": 20}, {}, ["clay", "tar"]),
        ({"clay": 2, "shingle": 60, "tar": 20}, {"reference": {"roof": "CLAY"}}, ["shingle", "tar"]),
        ({"clay": 2, "shingle": 60, "tar": 20, "wood": 4}, {"min_level": 5}, ["tar", "(other)"]),
        ({"clay": 2, "shingle": 60, "wood": 4}, {"min_level": 5, "reference": "roof=clay"}, ["shingle", "(other)"]),
    ],
)
def test_the_base_level_and_pooling(counts, options, names):
    result = stepsel.fit(roofs(**counts), target="y", predictors="roof", **options)
    assert result.coefficients.name.tolist()[1:] == [f"roof[{name}]" for name in names]


def test_pooled_levels_survive_a_save_and_take_in_unseen_ones():
    frame = roofs(clay=2, shingle=30, tar=20, wood=4)
    result = stepsel.stepwise(frame, target="y", include="roof", sle=1e-9, min_level=5)
    scored = stepsel.predict(reloaded(result), pd.DataFrame({"roof": ["Tar", "wood", "thatch", None]}))
    rare = frame.y[frame.roof.isin(["clay", "wood"])].mean()
    assert scored.prediction[:3].tolist() == approx([frame.y[frame.roof == "tar"].mean(), rare, rare])
    assert (scored.reason[3], "pooled_levels" in note_codes(result)) == ("missing roof", True)
    assert result.report["validation"]["n_unscored"] == 0


def test_a_reference_makes_a_number_categorical_in_checks_too(penguins):
    result = stepsel.stepwise(
        penguins, target="body_mass_g", predictors="sex,year", include="year", reference="year=2009"
    )
    assert result.coefficients.name.tolist()[2:] == ["year[2007]", "year[2008]"]
    assert stepsel.check(reloaded(result), penguins).coefficients.name.tolist() == result.coefficients.name.tolist()
    assert stepsel.check(reloaded(result), penguins[penguins.year < 2009]).terms == ["sex", "year"]


def natural_basis(x, knots):
    """SciPy's natural splines through each unit vector, continued as straight lines."""
    spline, inside = interpolate.CubicSpline(knots, np.eye(len(knots)), bc_type="natural"), np.clip(x, *knots[[0, -1]])
    return spline(inside) + (x - inside)[:, None] * spline(inside, 1)


@given(seeds, st.sampled_from([3, 4, 7]), st.sampled_from([0, 1e6]), st.sampled_from(["gaussian", "binomial"]))
def test_a_spline_is_natural_and_survives_a_save(seed, count, offset, family):
    frame = noise(300, 1, seed).assign(y=lambda f: f.y + np.sin(2 * f.x1), x1=lambda f: f.x1 + offset)
    frame = frame.assign(y=1 * (frame.y > 0)) if family == "binomial" else frame
    result = stepsel.fit(frame, target="y", spline="x1", knots=count)
    knots = np.quantile(frame.x1, np.linspace(0.05, 0.95, count))
    truth = sm.GLM(frame.y, natural_basis(frame.x1.to_numpy(), knots), getattr(sm.families, family.title())()).fit(
        tol=1e-12
    )
    new = offset + np.array([-9, -6, -3, 0.1, 3, 6, 9])
    found = stepsel.predict(reloaded(result), pd.DataFrame({"x1": new})).prediction
    assert found.tolist() == approx(truth.predict(natural_basis(new, knots)).tolist(), rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("command", ["stepwise", "backward", "allsubsets", "stability"])
def test_selection_chooses_among_absent_straight_and_curved(command):
    frame = noise(300, 3, seed=2).assign(y=lambda f: f.y + f.x1**2 + f.x2)
    options = {"resamples": 10} if command == "stability" else {}
    result = getattr(stepsel, command)(frame, target="y", spline="x1,x2,x3", **options)
    assert result.terms == ["x1", "x2", "spline(x1)"]
    text = result.render().split("  y = ")[1]
    assert text.index("x1") < text.index("spline(x1)[2]") < text.index("x2")
    assert stepsel.check(reloaded(result), frame).report["check"]["same_terms"]


@pytest.mark.parametrize(
    ("name", "apply", "undo"), [("log", np.log, np.exp), ("log1p", np.log1p, np.expm1), ("sqrt", np.sqrt, np.square)]
)
def test_named_transforms_and_the_mean_of_a_transformed_target(penguins, name, apply, undo):
    terms = f"bill_depth_mm,{name}(bill_depth_mm),sex:{name}(bill_length_mm)"
    result = stepsel.fit(penguins, target=f"{name}(body_mass_g)", predictors=terms, validate=penguins[::2])
    frame = penguins.assign(
        y=apply(penguins.body_mass_g), a=apply(penguins.bill_depth_mm), b=apply(penguins.bill_length_mm)
    )
    truth = smf.ols("y ~ bill_depth_mm + a + sex * b", frame).fit()
    scored = stepsel.predict(reloaded(result), penguins)
    means = undo(truth.fittedvalues.to_numpy()[:, None] + truth.resid.to_numpy()).mean(axis=1)
    assert scored.prediction.tolist() == approx(undo(truth.fittedvalues).tolist())
    assert scored.mean_prediction.tolist() == approx(means.tolist())
    own, y = result.report["validation"], penguins.body_mass_g
    assert [own["own_rmse"], own["own_mae"]] == approx(
        [np.sqrt(((y - means)[::2] ** 2).mean()), (y - scored.prediction)[::2].abs().mean()]
    )
    assert "median" in result.notes.set_index("code").message["transformed_target"]
    assert stepsel.predict(reloaded(result), penguins[:1].assign(bill_depth_mm=-2)).reason[0].startswith("no ")


def test_effects_on_a_logged_target_are_percentages(penguins):
    result = stepsel.fit(penguins, target="log(body_mass_g)", predictors="sex,log(flipper_length_mm)", cv=5)
    b = smf.ols("np.log(body_mass_g) ~ sex + np.log(flipper_length_mm)", penguins).fit().params.to_numpy()
    assert result.coefficients.percent[1:].tolist() == approx([100 * (1.01 ** b[2] - 1), 100 * np.expm1(b[1])])
    assert ("in per cent" in result.render(), "own units" in result.render()) == (True, True)


@pytest.mark.parametrize(
    ("where", "query"),
    [
        (["year<2009", "species != gentoo"], "year < 2009 and species != 'Gentoo'"),
        (["island in Dream, Biscoe", "bill_length_mm>=40.3"], "island != 'Torgersen' and bill_length_mm >= 40.3"),
        (["sex='male'"], "sex == 'male'"),
        (["day>=2024-03-05"], "index >= 64"),
    ],
)
def test_where_equals_a_file_without_the_other_rows(write, where, query):
    frame = pd.read_csv(PENGUINS).assign(day=lambda f: pd.date_range("2024-01-01", periods=len(f)).strftime("%Y-%m-%d"))
    found, rest = stepsel.stepwise(write(frame), target="body_mass_g", where=where), frame.query(query)
    expected = stepsel.stepwise(rest, target="body_mass_g")
    for name in ("coefficients", "validation"):
        pd.testing.assert_frame_equal(found.table(name), expected.table(name))
    data = found.report["data"]
    assert (data["rows_read"], sum(cost["rows"] for cost in data["filtered"])) == (344, 344 - len(rest))
    assert stepsel.check(reloaded(found), write(frame), where=where).report["validation"]["n"] == data["rows_used"]
    assert stepsel.describe(write(frame), where=where).columns["count"][0] == len(rest)


def test_rows_that_are_left_out_have_no_say(write, smsa):
    spoilt = smsa.astype({"Rain": object})
    spoilt.loc[36, "Rain"], spoilt.loc[[39, 40], "JanTemp"] = "lost", -999
    found = stepsel.fit(write(spoilt), target="Mortality", drop_lines="38,41-42")
    assert found.fit.sse[0] == approx(stepsel.fit(smsa.drop([36, 39, 40]), target="Mortality").fit.sse[0])
    assert "Left out 3 rows by --drop-lines 38,41-42" in found.render()
    assert (
        stepsel.fit(PENGUINS, target="species", predictors="body_mass_g", where="species!=Gentoo").report["model"][
            "event"
        ]
        == "Chinstrap"
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--where", "year"], "write a column"),
        (["--where", "yeer<2009"], "Did you mean year"),
        (["--where", "species==Gento"], "Did you mean Gentoo"),
        (["--where", "year<2009 and sex==male"], "repeat --where"),
        (["--where", "year>__import__('os')"], "is not a number"),
        (["--where", "year>3000"], "No row"),
        (["--drop-lines", "1"], "line 1 of"),
        (["--drop-lines", "x"], "numbers of lines"),
        (["--reference", "sex=other"], "It has female and male"),
        (["--reference", "sex"], "as in region=east"),
        (["--spline", "sex"], "needs a column of numbers"),
        (["--predictors", "spline(sex)"], "has no spline"),
        (["--predictors", "log(sex)"], "needs a column of numbers"),
        (["--knots", "5"], "without a spline"),
        (["--figures", str(PENGUINS)], "is a file"),
    ],
)
def test_what_cannot_be_done_is_refused(run, options, words):
    done = run("fit", PENGUINS, "-t", "body_mass_g", *options)
    assert (done.exit_code in (1, 2), words in done.stderr) == (True, True), done.stderr


def test_every_rows_influence_and_sequential_sums_of_squares(run):
    frame = pd.read_csv(HALD)
    truth = smf.ols("y ~ x1 + x2 + x3 + x4", frame).fit()
    found = pd.read_csv(io.StringIO(run("fit", HALD, "-t", "y", "--format", "csv", "--table", "residuals").stdout))
    expected = truth.get_influence().summary_frame()[["student_resid", "hat_diag", "cooks_d", "dffits"]]
    assert (found.iloc[:, 3:].to_numpy(), found.line[0]) == (approx(expected.to_numpy()), 2)
    sequential = stepsel.fit(frame, target="y").sequential[["ss", "f", "p_value"]]
    assert sequential.to_numpy() == approx(sm.stats.anova_lm(truth)[["sum_sq", "F", "PR(>F)"]][:-1].to_numpy())


def test_sequential_deviances(penguins):
    result = stepsel.fit(penguins, target="sex", predictors="species,body_mass_g")
    losses = [
        -2 * sm.Logit(penguins.sex == "male", design(penguins, result.terms[:k]).astype(float)).fit(disp=0).llf
        for k in range(3)
    ]
    assert result.sequential.chi2.tolist() == approx((-np.diff(losses)).tolist(), abs=1e-7)


def test_a_terms_inflation_and_size_do_not_depend_on_its_base(penguins):
    options = {"target": "body_mass_g", "predictors": "species,island,bill_depth_mm"}
    first, other = stepsel.fit(penguins, **options), stepsel.fit(penguins, reference="species=Gentoo", **options)
    r = design(penguins, first.terms).astype(float).iloc[:, 1:].corr().to_numpy()
    assert first.term_tests.gvif[0] == approx(np.linalg.det(r[:2, :2]) * np.linalg.det(r[2:, 2:]) / np.linalg.det(r))
    effects = design(penguins, ["species"]).astype(float).iloc[:, 1:] @ first.coefficients.estimate[1:3].to_numpy()
    assert first.term_sizes.std_estimate[0] == approx(effects.std() / penguins.body_mass_g.std())
    pd.testing.assert_frame_equal(first.term_sizes, other.term_sizes)


def test_box_cox_equals_the_profile_likelihood():
    frame = noise(80, 2).assign(y=lambda f: (8 + f.x1 + f.y / 2) ** 2)
    found, x = (
        stepsel.fit(frame, target="y", diagnostics=True).report["diagnostics"]["box_cox"],
        design(frame, ["x1", "x2"]),
    )

    def log_likelihood(power):
        return sm.OLS(stats.boxcox(frame.y, power), x).fit().llf + (power - 1) * np.log(frame.y).sum()

    top = log_likelihood(found["power"])
    assert top >= max(map(log_likelihood, np.linspace(-2, 2, 81)))
    assert [2 * (top - log_likelihood(found[end])) for end in ("low", "high")] == approx([3.841459] * 2, abs=1e-4)


def test_added_variable_plots_and_curves_hold_the_right_points():
    frame = random_table(1, 80, 3)
    result = stepsel.fit(frame, target="y", predictors="x0,x1,x1^2")
    model, predictor = result._fitted.fitted, result._fitted.predictor
    cloud, others = (
        next(c for c in plotting.added_variables(model) if c.name == "x0"),
        design(frame, ["x1", "x1^2"]),
    )
    assert [cloud.x, cloud.y] == [approx(sm.OLS(frame[name], others).fit().resid.to_numpy()) for name in ("x0", "y")]
    (curve,) = plotting.curves(model, predictor, 0.95)
    truth = smf.ols("y ~ x0 + x1 + I(x1**2)", frame).fit()
    contrasts = truth.t_test(
        np.column_stack([0 * curve.x, 0 * curve.x, curve.x - curve.median, curve.x**2 - curve.median**2])
    )
    assert curve.effects + curve.margins == approx(contrasts.conf_int()[:, 1])


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_pairwise_correlations_equal_pandas(method):
    frame = random_table(2, 60, 4).round(1).mask(np.random.default_rng(0).random((60, 5)) < 0.2)
    frame = frame.assign(
        early=frame.y.where(frame.index < 45) * 2 + 1e6, late=np.where(frame.index >= 45, frame.index, np.nan)
    )
    result = stepsel.corr(frame, target="y", pairwise=True, method=method, max_missing=1)
    assert result.matrix.iloc[:, 1:].to_numpy() == approx(frame.corr(method).to_numpy(), nan_ok=True, abs=1e-8)
    row, both = result.correlations.set_index("column").loc["x0"], frame[["x0", "y"]].dropna()
    assert [row.n, row.p_value] == approx([len(both), getattr(stats, f"{method}r")(both.x0, both.y).pvalue])
    assert "Scatterplots" in result.render("html")


def test_crude_and_adjusted_estimates_side_by_side(penguins):
    models = {"crude": "species", "adjusted": "species,body_mass_g"}
    result = stepsel.compare(penguins, target="sex", models=models, confidence=0.9)
    found = result.estimates.query("model == 'adjusted'")
    truth = sm.Logit(penguins.sex == "male", design(penguins, ["species", "body_mass_g"]).astype(float)).fit(disp=0)
    assert found[~found.is_base].ratio_low.tolist() == approx(np.exp(truth.conf_int(0.1)[0]).tolist())
    assert found[found.is_base][["name", "ratio"]].to_numpy().tolist() == [["species[Adelie]", 1.0]]
    assert ["species[Adelie]", "base", "base"] in [line.split() for line in result.render().splitlines()]


def test_an_estimate_and_its_interval_stay_on_one_line(penguins):
    result = stepsel.fit(penguins.rename(columns={"species": "the_species_of_the_penguin"}), target="body_mass_g")
    row = result.coefficients.iloc[1]
    line = next(line for line in result.render().splitlines() if line.startswith(row["name"]))
    assert [float(word) for word in line.split()[1:] if "<" not in word][-2:] == approx(
        [row.ci_low, row.ci_high], rel=1e-3
    )


def test_the_methods_are_true_to_the_run():
    text = stepsel.backward(
        PENGUINS,
        target="sex",
        where="year>2007",
        spline="body_mass_g",
        include="species",
        sls=0.1,
        stay_test="wald",
        cv=5,
    ).report["methods"]
    for words in (
        "Of 344 observations, 230",
        "110 not meeting year>2007",
        "odds of sex = male",
        "backward elimination",
        "p > 0.1 (Wald",
        "species stayed",
        "5-fold",
    ):
        assert words in text
    plain = stepsel.fit(SMSA, target="Mortality", predictors="Rain").report["methods"]
    assert not any(word in plain for word in ("chosen", "cross-validation", "Adjusted", "robust"))


def test_a_word_file_and_figures(run, write, clean, tmp_path):
    path = write(clean.rename(columns={"a": "<w:p>&\x07평균"}))
    done = run(
        "fit",
        path,
        "-t",
        "y",
        "--spline",
        "b",
        "--diagnostics",
        "-o",
        tmp_path / "a.docx",
        "--figures",
        tmp_path / "plots",
    )
    file, names = docx.Document(tmp_path / "a.docx"), sorted(each.stem for each in (tmp_path / "plots").iterdir())
    assert names == ["added_variables", "coefficients", "curves", "leverage", "residuals", "residuals_by_predictor"]
    assert (done.exit_code, len(file.inline_shapes)) == (0, 6)
    cells = {cell.text for table in file.tables for row in table.rows for cell in row.cells}
    assert {"<w:p>&\\x07평균", "spline(b)[2]", done.stdout.split("Intercept")[1].split()[0]} <= cells
    assert "All 30 observations were analysed" in file.paragraphs[-1].text


def test_a_word_file_without_its_library_is_refused_before_any_work(run):
    with mock.patch.dict(sys.modules, {"docx": None}):
        assert "pip install python-docx" in run("fit", "nowhere.csv", "-t", "y", "-o", "a.docx").stderr


def test_a_panel_with_an_effect_for_each_cluster_is_validated_in_time():
    frame = noise(120, 2).assign(firm=list("abcdefghijkl") * 10, year=np.arange(120) // 12)
    options = {"target": "y", "cluster": "firm", "include": "firm"}
    assert "cluster_in_model" in note_codes(stepsel.stepwise(frame, exclude="year", **options))
    assert stepsel.stepwise(frame, time="year", **options).report["validation"]["n"] == 60


def test_row_numbers_are_still_set_aside_when_rows_are_left_out():
    assert stepsel.fit(noise(30, 1).assign(order=range(30)), target="y", drop_lines="5").terms == ["x1"]


@pytest.fixture
def positive():
    frame = random_table(4, 80, 3)
    return frame.assign(x0=np.exp(frame.x0 / frame.x0.std()), y=np.exp(frame.y / frame.y.std()), g=["u", "v, w"] * 40)


@pytest.mark.parametrize("terms", ["spline(log(x0)),x0", "spline(x0),log(x0)", "x0^2,sqrt(x0)", "x0,log(x0)"])
def test_a_curve_moves_every_form_of_its_column(positive, terms):
    result = stepsel.fit(positive, target="log(y)", predictors=f"{terms},x1")
    (curve,) = plotting.curves(result._fitted.fitted, result._fitted.predictor, 0.95)
    along = result.predict(pd.DataFrame({"x0": [*curve.x, curve.median], "x1": 0.5})).log_prediction.to_numpy()
    assert curve.effects == approx(along[:-1] - along[-1], abs=1e-9)
    percents = result.render("table").partition("in per cent")[2].partition("For one unit")[0]
    assert ("x1" in percents, "x0" in percents) == (True, False)


def test_a_product_with_a_logarithm_has_its_effect_for_one_per_cent_more(positive):
    result = stepsel.fit(positive, target="log(y)", predictors="log(x0):g")
    medians = result.predict(pd.DataFrame({"x0": [2, 2.02] * 2, "g": ["u", "u", "v, w", "v, w"]})).prediction
    extra = medians[3] / medians[2] / (medians[1] / medians[0])
    assert result.coefficients.percent.iloc[-1] == approx(100 * (extra - 1))


def test_a_column_named_intercept_has_its_own_row_beside_the_constant(positive):
    result = stepsel.compare(
        positive.rename(columns={"x1": "Intercept"}), target="y", models={"m": "Intercept", "n": "g"}
    )
    rows = [line for line in result.render("table").splitlines() if line.startswith("Intercept") and " to " in line]
    assert [row.count(" to ") for row in rows] == [2, 1]


def test_the_methods_own_up_to_exceptions(positive):
    def methods(frame, **options):
        return reloaded(stepsel.fit(frame, target="y", **options))["methods"]

    tied = positive.assign(x0=positive.x0.where(positive.index < 10, 0))
    assert "tied_knots" in note_codes(stepsel.fit(tied, target="y", predictors="spline(x0)"))
    assert "distinct values" in methods(tied, predictors="spline(x0)")
    assert "distinct values" not in methods(positive, predictors="spline(x0)")
    assert "Curvature" not in methods(positive.rename(columns={"x1": "spline(x0)"}))
    assert "other than chosen reference" in methods(roofs(a=3, b=40, c=4, d=3), min_level=5, reference="roof=a")


def test_a_weighted_residual_is_observed_minus_fitted(positive):
    table = stepsel.fit(positive, target="y", predictors="x1", weights="x0").residuals()
    assert table.residual.to_numpy() == approx(smf.wls("y ~ x1", positive, weights=positive.x0).fit().resid.to_numpy())


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        (["day<=2024-01-10"], 40),
        (["day<2024-01-10"], 36),
        (["day>2024-01-10"], 40),
        (["day==2024-01-10"], 4),
        (["day<=2024-01-10 06:00"], 38),
        (['g in "v, w"'], 40),
        (["g in u, 'v, w'"], 80),
        (["a>=0", "x0>0", "g==u"], 40),
    ],
)
def test_where_on_whole_days_quoted_levels_and_bad_cells(positive, write, where, rows):
    frame = positive.assign(day=pd.date_range("2024-01-01", periods=80, freq="6h"), a=[1.5, "oops", *range(78)])
    assert stepsel.fit(write(frame), target="y", predictors="x1", where=where).report["data"]["rows_used"] == rows


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"where": "id!=100000000000000003"}, "too many digits"),
        ({"where": ["a>=0", "g!=u"]}, "oops"),
        ({"drop_lines": "9-5"}, "as in 38,41-43"),
        ({"target": "sqrt(y)", "log": "y"}, "no effect"),
    ],
)
def test_what_cannot_be_honoured_is_refused(positive, write, options, words):
    frame = positive.assign(id=10**17 + positive.index, a=[1.5, "oops", *range(78)])
    with pytest.raises(stepsel.StepselError, match=words):
        stepsel.fit(write(frame), **{"target": "y", "predictors": "x1", **options})


def test_check_does_not_call_the_other_rows_of_a_file_the_same(positive, write):
    saved = reloaded(stepsel.fit(path := write(positive), target="y", predictors="x1", where="g==u"))
    said = [
        stepsel.check(saved, path, where=where).notes.set_index("code").message.same_data for where in ("g==u", "g!=u")
    ]
    assert ["these scores flatter it" in each for each in said] == [True, False]
