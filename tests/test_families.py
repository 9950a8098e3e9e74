"""Binomial, Poisson, negative binomial and gamma models, against statsmodels refitting every candidate."""

import json
from functools import cache
from itertools import combinations
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special, stats
from support import DATA, PENGUINS, VALIDATOR, design, noise, note_codes, parents, random_table, seeds

import stepsel
from stepsel.assess.splits import Splitter
from stepsel.models.glm import moves, newton, rows

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")

FAMILIES = ["binomial", "poisson", "negbin", "gamma"]
QUASI_SEPARATED = pd.DataFrame({"x": [1, 2, 3, 3, 3, 4, 5, 6, 10, 11], "y": [0, 0, 0, 0, 1, 1, 1, 1, 1, 1]})


def table(seed, family, count=150, numbers=4, categories=1, strength=1.0, **options):
    frame, random = random_table(seed, count, numbers, categories, **options), np.random.default_rng([seed, 1])
    mean = np.exp(strength * (frame.y - frame.y.mean()) / frame.y.std() + 0.3)
    draws = {
        "binomial": lambda: random.binomial(1, mean / (1 + mean)),
        "poisson": lambda: random.poisson(mean),
        "negbin": lambda: random.poisson(random.gamma(1.5, 3 * mean)),
        "gamma": lambda: random.gamma(3, mean),
    }
    return frame.assign(y=draws[family]())


class Truth:
    """statsmodels' fit of each model, with R's AIC."""

    def __init__(self, frame, family, weights=None, exposure=None):
        self.frame, self.family, self.n = frame, family, len(frame)
        self.w = np.ones(self.n) if weights is None else frame[weights].to_numpy(float)
        self.offset = None if exposure is None else np.log(frame[exposure].to_numpy())
        self._fit = cache(self._fit)

    def fit(self, terms):
        return self._fit(tuple(sorted(terms)))

    def glm(self, x, family):
        return sm.GLM(self.frame.y, x, family, offset=self.offset, var_weights=self.w).fit(tol=1e-13, maxiter=300)

    def _fit(self, terms):
        x, y, f = design(self.frame, terms).astype(float), self.frame.y, sm.families
        x = x.loc[:, np.diff([0, *(np.linalg.matrix_rank(x.iloc[:, : j + 1]) for j in range(x.shape[1]))]) > 0]
        if self.family == "negbin":

            def loss(log_shape):
                shape, mean = np.exp(log_shape), self.glm(x, f.NegativeBinomial(alpha=np.exp(-log_shape))).mu
                return -self.w @ stats.nbinom.logpmf(y, shape, shape / (shape + mean))

            best = optimize.minimize_scalar(loss, bounds=(-4, 12), options={"xatol": 1e-7})
            found = self.glm(x, f.NegativeBinomial(alpha=np.exp(-best.x)))
            found.log_l, found.shape = -best.fun, np.exp(best.x)
        else:
            found = self.glm(
                x, {"binomial": f.Binomial(), "poisson": f.Poisson(), "gamma": f.Gamma(f.links.Log())}[self.family]
            )
            shape = self.w.sum() / found.deviance
            found.log_l = (self.w / self.w.mean() if self.family == "gamma" else self.w) @ {
                "binomial": lambda: stats.bernoulli.logpmf(y, found.mu),
                "poisson": lambda: stats.poisson.logpmf(y, found.mu),
                "gamma": lambda: stats.gamma.logpdf(y, shape, scale=found.mu / shape),
            }[self.family]()
        found.rank = x.shape[1]
        return found

    def value(self, criterion, terms):
        count = self.fit(terms).rank + (self.family in ("negbin", "gamma"))
        return -2 * self.fit(terms).log_l + count * (2 if criterion == "aic" else np.log(self.n))

    def p(self, smaller, larger):
        small, large = self.fit(smaller), self.fit(larger)
        if not (df := large.rank - small.rank):
            return 2.0
        if self.family != "gamma":
            return stats.chi2.sf(2 * (large.log_l - small.log_l), df)
        return stats.f.sf(
            (small.deviance - large.deviance) / df / large.deviance * (self.n - large.rank), df, self.n - large.rank
        )

    def steps(self, candidates, method, criterion, level=0.2):
        inside = set(candidates if method == "backward" else ())
        while True:
            leaving = [t for t in inside if not any(t in parents(o) for o in inside)] * (method != "forward")
            joining = [t for t in candidates if t not in inside] * (method != "backward")
            if criterion == "p":
                out = max(((self.p(inside - {t}, inside), t) for t in leaving), default=(0, ""))
                into = min(((self.p(inside, inside | {t} | parents(t)), t) for t in joining), default=(1, ""))
                score, term = out if out[0] > level else into if into[0] < level else (0, "")
            else:
                moves = [*leaving, *(t for t in joining if parents(t) <= inside)]
                score, term = min(((self.value(criterion, inside ^ {t}), t) for t in moves), default=(np.inf, ""))
                term = term if score < self.value(criterion, inside) else ""
            if not term:
                return
            inside = inside - {term} if term in inside else inside | {term} | parents(term)
            yield term, approx(score, rel=2e-5, abs=1e-12)


def with_extras(frame, family, has_weights):
    """And the options that name them."""
    options = {"weights": "w"} if has_weights else {}
    options |= {"exposure": "time"} if has_weights and family != "binomial" else {}
    columns = {"w": 1.0 + np.arange(len(frame)) % 3, "time": 0.8 + np.arange(len(frame)) % 5 / 10}
    return frame.assign(**{name: columns[name] for name in options.values()}), options


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("has_weights", [False, True])
def test_a_fit_equals_statsmodels(family, has_weights):
    frame, options = with_extras(table(1, family), family, has_weights)
    result = stepsel.fit(frame, target="y", family=family, **options)
    truth = Truth(frame, family, **options)
    expected, fit = truth.fit(result.terms), result.report["model"]["fit"]
    found = result.coefficients.set_index("name").loc[expected.params.index]
    assert found.estimate.tolist() == approx(expected.params.tolist(), rel=1e-6)
    assert found.std_error.tolist() == approx(expected.bse.tolist(), rel=1e-6)
    assert [fit["deviance"], fit["aic"], fit["sbc"]] == approx(
        [expected.deviance, truth.value("aic", result.terms), truth.value("sbc", result.terms)], rel=1e-6
    )
    assert result.anova.p_value[0] == approx(truth.p([], result.terms), rel=1e-5)
    if family != "gamma":
        assert found.ratio_low.tolist() == approx(np.exp(expected.conf_int()[0]).tolist(), rel=1e-5)
        assert fit["pseudo_r2"] == approx(1 - expected.log_l / truth.fit([]).log_l)
    exported = result.to_statsmodels()
    assert exported.bse.tolist() == approx(result.coefficients.std_error.tolist(), rel=1e-6)
    VALIDATOR.validate(saved := json.loads(result.render("json")))
    scored = stepsel.predict(saved, frame, interval="confidence")
    assert scored.prediction.tolist() == approx(expected.mu.tolist(), rel=1e-6)
    if family != "gamma":
        assert scored.upper.tolist() == approx(
            expected.get_prediction(expected.model.exog, offset=truth.offset).conf_int()[:, 1].tolist(), rel=1e-5
        )
    checked = stepsel.check(saved, frame).report
    assert checked["validation"]["mean_deviance"] == approx(expected.deviance / truth.w.sum(), rel=1e-6)
    assert checked["check"]["same_terms"]


def assert_steps(frame, family, method, criterion, extras, **options):
    rule = {"criterion": criterion} if criterion != "p" else {"sls" if method == "backward" else "sle": 0.2}
    report = getattr(stepsel, method)(frame, target="y", family=family, cv="off", **rule, **extras, **options).report
    truth = Truth(frame, family, **extras)
    assert [(s["term"], s["score"]) for s in report["steps"]] == list(
        truth.steps(report["candidate_terms"], method, criterion)
    )
    inside = set(report["model"]["terms"])
    for test in report["excluded"]:
        assert test["p_value"] == approx(truth.p(inside, inside | {test["term"]} | parents(test["term"])), rel=1e-4)
    for test in report["model"]["term_tests"]:
        assert test["p_value"] == approx(truth.p(inside - {test["term"]}, inside), rel=1e-4)


methods, criteria = st.sampled_from(["forward", "backward", "stepwise"]), st.sampled_from(["p", "aic", "sbc"])
exact_families = st.sampled_from(["binomial", "poisson", "gamma"])


@given(seeds, exact_families, methods, criteria, st.booleans(), st.sampled_from([0.5, 1.5]))
def test_every_step_equals_refitting(seed, family, method, criterion, has_weights, strength):
    frame, extras = with_extras(table(seed, family, strength=strength), family, has_weights)
    assert_steps(frame, family, method, criterion, extras)


@settings(max_examples=10)
@given(seeds, exact_families, methods, criteria)
def test_steps_with_products_equal_refitting(seed, family, method, criterion):
    assert_steps(table(seed, family, 300, 2), family, method, criterion, {}, interactions=True, squares=True)


@pytest.mark.parametrize(("method", "criterion"), [("stepwise", "p"), ("backward", "aic")])
def test_negative_binomial_steps_estimate_the_shape_in_each_model(method, criterion):
    assert_steps(table(2, "negbin", numbers=3), "negbin", method, criterion, {})


def assert_same_as_one_by_one(frame, method, **options):
    def losses():
        report = getattr(stepsel, method)(frame, target="y", family="negbin", cv="off", details=True, **options).report
        tests = [*(each for step in report["steps"] for each in step["candidates"]), *report["excluded"]]
        return [step["term"] for step in report["steps"]], sorted(test["chi2"] or 0 for test in tests)

    together = losses()
    with mock.patch.object(moves, "neighbours_of", return_value=[]):
        steps, statistics = losses()
    assert together == (steps, approx(statistics, abs=1e-6))


@given(seeds, methods, st.sampled_from([15, 40, 500]), st.booleans(), st.sampled_from([0.3, 2]))
def test_negative_binomials_fit_together_as_they_do_one_by_one(seed, method, count, has_weights, strength):
    frame, extras = with_extras(table(seed, "negbin", count, strength=strength), "negbin", has_weights)
    assert_same_as_one_by_one(frame.assign(y=frame.y.clip(upper=80)), method, criterion="aic", **extras)


def test_a_neighbour_s_higher_peak_at_the_poisson_limit_is_found():
    frame = pd.read_csv(DATA / "two_peaks.csv")
    assert_same_as_one_by_one(frame, "stepwise", criterion="aic")


def brute_force(truth, candidates, forced=()):
    for terms in (c for count in range(1, len(candidates) + 1) for c in combinations(candidates, count)):
        needed = {parent for term in terms for parent in parents(term)}
        if needed | set(forced) <= set(terms):
            rank = truth.fit(terms).rank
            if all(truth.fit(set(terms) - {term}).rank < rank for term in set(terms) - needed - set(forced)):
                yield rank - 1, list(terms)


def assert_subsets(frame, family, extras=None, forced=(), **options):
    truth, options = Truth(frame, family, **extras or {}), {"cv": "off", "include": forced, **options, **(extras or {})}
    by_size = stepsel.allsubsets(frame, target="y", family=family, best=2, **options).report
    every = [
        row for row in brute_force(truth, by_size["candidate_terms"], forced) if row[0] <= options.get("max_size", 99)
    ]
    expected = [
        value
        for size in sorted({size for size, _ in every})
        for value in sorted(truth.value("aic", terms) for each, terms in every if each == size)[:2]
    ]
    assert [row["aic"] for row in by_size["subsets"]] == approx(expected, abs=1e-4)
    overall = stepsel.allsubsets(frame, target="y", family=family, top=3, criterion="aic", **options).subsets
    assert sorted(overall.aic) == approx(sorted(truth.value("aic", terms) for _, terms in every)[:3], abs=1e-4)


@settings(max_examples=12)
@given(seeds, exact_families, st.booleans(), st.sampled_from([(), ("x1",)]), st.sampled_from([2, 99]))
def test_subsets_equal_brute_force(seed, family, has_weights, forced, largest):
    frame, extras = with_extras(table(seed, family, numbers=5), family, has_weights)
    assert_subsets(frame, family, extras, forced, max_size=largest)


@pytest.mark.parametrize(
    ("family", "shape", "options"),
    [
        ("binomial", {"numbers": 2}, {"interactions": True}),
        ("poisson", {"numbers": 2, "dependent": True}, {}),
        ("negbin", {"numbers": 2}, {}),
        ("binomial", {"numbers": 6, "categories": 0, "count": 25, "strength": 3}, {}),
    ],
    ids=["products", "dependent terms", "shape", "separation"],
)
def test_subsets_in_awkward_designs(family, shape, options):
    assert_subsets(table(3, family, **shape), family, **options)


@settings(max_examples=10)
@given(seeds, exact_families, st.sampled_from([60, 400]))
def test_bounds_lose_no_subset_of_many(seed, family, count):
    frame, options = table(seed, family, count, 8, 1, strength=0.7), {"target": "y", "family": family, "cv": "off"}
    every = stepsel.allsubsets(frame, all=True, **options).subsets
    assume(every.deviance.min() > 1)
    assert stepsel.allsubsets(frame, **options).subsets.aic.tolist() == approx(every.aic[every["rank"] == 1].tolist())
    assert stepsel.allsubsets(frame, top=1, criterion="aic", **options).subsets.aic[0] == approx(every.aic.min())


def test_few_models_are_fitted():
    frame = table(4, "binomial", 2000, 30, 0)
    with mock.patch.object(newton, "_maximised", side_effect=newton._maximised) as fitted:
        result = stepsel.allsubsets(frame, target="y", top=1, cv="off")
    assert (result.report["optimal"], fitted.call_count < 30) == (True, True)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_score_and_wald_tests(family):
    frame = table(5, family)
    truth = Truth(frame, family)
    options = {"target": "y", "family": family, "include": "x0", "max_steps": 0, "cv": "off"}
    scored = stepsel.stepwise(frame, entry_test="score", **options).excluded.set_index("term").chi2
    walds = stepsel.stepwise(frame, entry_test="wald", **options).excluded.set_index("term").chi2
    staying = stepsel.backward(frame, stay_test="wald", **options).term_tests.set_index("term").chi2

    def wald(fit, term):
        return fit.wald_test(np.eye(len(fit.params))[fit.params.index.str.startswith(term)], scalar=True).statistic

    for term in ("x1", "g0"):
        extra = design(frame, [term]).astype(float).to_numpy()[:, 1:]
        assert scored[term] == approx(np.ravel(truth.fit(["x0"]).score_test(exog_extra=extra)[0])[0], rel=1e-6)
        assert walds[term] == approx(wald(truth.fit(["x0", term]), term), rel=1e-6)
        assert staying[term] == approx(wald(truth.fit(staying.index), term), rel=1e-6)


def test_trials_equal_their_rows_one_by_one():
    grouped = table(6, "poisson", 40, 2).assign(tries=lambda f: f.y + 1 + f.index % 4)
    single = grouped.loc[grouped.index.repeat(grouped.tries)].pipe(
        lambda f: f.assign(y=f.groupby(level=0).cumcount() < f.y)
    )
    together, apart = stepsel.fit(grouped, target="y", trials="tries"), stepsel.fit(single, target="y", exclude="tries")
    pd.testing.assert_frame_equal(together.coefficients, apart.coefficients)
    assert together.fit[["auc", "brier"]].to_numpy() == approx(apart.fit[["auc", "brier"]].to_numpy())
    risks = stepsel.predict(together.to_dict(), grouped.drop(columns="tries")).prediction
    assert together.fit.log_likelihood[0] == approx(stats.binom.logpmf(grouped.y, grouped.tries, risks).sum())
    assert together.to_statsmodels().aic == approx(together.fit.aic[0])


def test_a_table_of_counts_may_be_saturated():
    cells = pd.DataFrame({"treated": [0, 1], "y": [10, 30], "n": [50, 60]})
    assert stepsel.fit(cells, target="y", trials="n").coefficients.ratio[1] == approx(30 * 40 / (30 * 10))


@pytest.mark.parametrize(
    ("values", "options", "event"),
    [
        ((1, 2), {}, "2"),
        (("no", "Yes"), {}, "Yes"),
        (("true", "untrue"), {}, "true"),
        (("alive", "dead"), {}, "dead"),
        (("alive", "dead"), {"event": "ALIVE"}, "alive"),
        ((False, True), {"event": False}, "False"),
        ((0.5, 1.5), {"event": "0.5"}, "0.5"),
    ],
)
def test_the_event(write, values, options, event):
    frame = table(7, "binomial", 60, 1, 0).assign(y=lambda f: np.array(values)[f.y])
    result = stepsel.fit(frame, target="y", **options)
    assert (result.report["model"]["event"], f"y = {event}" in result.render()) == (event, True)
    assert result.predict(frame).prediction.mean() == approx((frame.y.astype(str) == event).mean())
    assert stepsel.check(result.to_dict(), write(frame)).report["validation"]["auc"] == approx(result.fit.auc[0])


def test_separation_gives_firths_estimates_and_the_supremum():
    result = stepsel.stepwise(QUASI_SEPARATED, target="y")
    x, y = design(QUASI_SEPARATED, ["x"]).to_numpy(float), QUASI_SEPARATED.y.to_numpy()

    def penalised(b):
        p = special.expit(x @ b)
        return -stats.bernoulli.logpmf(y, p).sum() - np.linalg.slogdet(x.T * (p * (1 - p)) @ x)[1] / 2

    best = optimize.minimize(penalised, [0, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-14}).x
    assert result.coefficients.estimate.tolist() == approx(best.tolist(), rel=1e-6)
    assert result.to_statsmodels().params.tolist() == approx(best.tolist(), rel=1e-6)
    assert result.fit.deviance[0] == approx(-2 * (np.log(1 / 3) + 2 * np.log(2 / 3)))
    assert (result.report["model"]["estimator"], "Firth" in result.render()) == ("firth", True)
    assert "x separates" in result.notes.set_index("code").message["separation"]


@pytest.mark.parametrize("level", ["_0", "z"], ids=["the base", "another"])
@pytest.mark.parametrize("family", ["binomial", "poisson", "negbin"])
def test_a_level_with_no_events(family, level):
    frame = table(8, family, numbers=2)
    frame.loc[frame.index[frame.y == 0][:3], "g0"] = level
    result, rest = (
        stepsel.fit(frame, target="y", family=family, reference=f"g0={min(frame.g0)}"),
        Truth(frame[frame.g0 != level], family),
    )
    assert result.notes.set_index("code").message["separation"].startswith("g0 separates")
    assert result.fit.log_likelihood[0] == approx(rest.fit(result.terms).log_l)
    estimates = result.coefficients.set_index("name").estimate
    if family != "binomial":
        assert estimates["x0"] == approx(rest.fit(result.terms).params["x0"], rel=1e-5)
        infinite = ["g0[z]"] if level == "z" else [name for name in estimates.index if name[0] != "x"]
        assert estimates.index[estimates.isna()].tolist() == infinite
    assert stepsel.backward(frame, target="y", family=family).report["validation"]["n"] == len(frame)


def test_steep_slopes_far_rows_and_large_offsets_are_no_separation():
    frame = table(9, "binomial", 400, 2, 0, strength=8)
    frame.loc[0, ["x0", "x1"]] *= 1e4
    plain, shifted = (
        stepsel.fit(each, target="y", squares_of="x1") for each in (frame, frame.assign(x1=frame.x1 + 1e6))
    )
    assert "separation" not in [*note_codes(plain), *note_codes(shifted)]
    assert shifted.fit.deviance[0] == approx(plain.fit.deviance[0])
    x = design(frame, plain.terms).to_numpy(float)
    assert (frame.y - plain.predict(frame).prediction) @ x / np.abs(x).max(axis=0) == approx(np.zeros(4), abs=1e-9)


def test_nearly_dependent_columns_keep_their_digits():
    frame = table(10, "poisson", numbers=3, categories=0)
    blurred = stepsel.backward(frame.assign(x1=frame.x0 + 1e-7 * frame.x1), target="y", family="poisson", sls=1)
    assert blurred.fit.deviance[0] == approx(Truth(frame, "poisson").fit(blurred.terms).deviance, rel=1e-7)


def test_a_fit_that_does_not_converge_says_so():
    with mock.patch.object(newton, "MOST_ITERATIONS", 1), pytest.raises(stepsel.DataError, match="does not converge"):
        stepsel.fit(table(1, "binomial"), target="y")


def test_folds_are_balanced_and_repeat_the_selection():
    frame = table(11, "binomial", 120, 4, 0)
    folds = Splitter(120, 1, events=frame.y.to_numpy() == 1).folds(None).of_rows
    assert np.ptp(np.bincount(folds, frame.y)) <= 1
    risks = (
        pd.concat(
            stepsel.stepwise(frame[folds != k], target="y", cv="off").predict(frame[folds == k]) for k in range(10)
        )
        .sort_index()
        .prediction
    )
    found, events = stepsel.stepwise(frame, target="y").report["validation"], frame.y == 1
    slope = sm.Logit(frame.y, sm.add_constant(special.logit(risks))).fit(disp=False).params.iloc[1]
    assert [found[key] for key in ("mean_deviance", "auc", "brier", "calibration_slope")] == approx(
        [
            -2 * stats.bernoulli.logpmf(frame.y, risks).mean(),
            stats.mannwhitneyu(risks[events], risks[~events]).statistic / events.sum() / (~events).sum(),
            ((frame.y - risks) ** 2).mean(),
            slope,
        ]
    )
    held = stepsel.fit(frame, target="y", holdout=0.25).report["model"]
    assert held["events"] == approx(0.75 * events.sum(), abs=1)


def test_a_fold_with_one_class_fails_alone():
    result = stepsel.stepwise(noise(30, 2).assign(y=np.arange(30) == 7), target="y")
    assert (result.report["validation"]["failed_folds"], "few_events" in note_codes(result)) == (1, True)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_robust_errors_and_diagnostics(family):
    frame = table(12, family).assign(site=np.arange(150) // 5)
    result = stepsel.fit(frame, target="y", family=family, cluster="site", diagnostics=True)
    plain = Truth(frame, family).fit(result.terms)
    x, influence = plain.model.exog, plain.get_influence()
    clustered = sm.GLM(frame.y, plain.model.data.orig_exog, plain.family).fit(
        cov_type="cluster", cov_kwds={"groups": frame.site}
    )
    for found in (result.coefficients.set_index("name").std_error, result.to_statsmodels().bse):
        assert found[plain.params.index].tolist() == approx(clustered.bse.tolist(), rel=1e-5)
    scores = x * (plain.resid_response / (1 - influence.hat_matrix_diag)).to_numpy()[:, None] @ plain.cov_params()
    hc3 = stepsel.fit(frame, target="y", family=family, exclude="site", robust="hc3").coefficients.set_index("name")
    assert hc3.std_error[plain.params.index].tolist() == approx(np.linalg.norm(scores, axis=0).tolist(), rel=1e-5)
    assert result.influential_rows.cooks_d.tolist() == approx(sorted(influence.cooks_distance[0])[:-6:-1], rel=1e-5)
    assert result.residuals().residual.tolist() == approx(plain.resid_deviance.tolist(), rel=1e-6)
    link = plain.score_test(exog_extra=(x @ plain.params.to_numpy())[:, None] ** 2)[0]
    assert result.diagnostics.statistic[0] == approx(np.ravel(link)[0], rel=1e-5)
    if family == "poisson":
        assert result.diagnostics.statistic[1] == approx(plain.pearson_chi2 / plain.df_resid)
    else:
        tenths = frame.assign(risk=plain.mu).groupby(pd.qcut(plain.mu, 10), observed=True)[["y", "risk"]].sum()
        expected = ((tenths.y - tenths.risk) ** 2 / (tenths.risk * (1 - tenths.risk / 15))).sum()
        assert result.diagnostics.statistic[1] == approx(expected)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("command", ["stepwise", "allsubsets"])
def test_streamed_rows_give_the_same_report(family, command):
    frame, options = with_extras(table(13, family, 700, 3), family, has_weights=True)
    options |= {"target": "y", "family": family, "cv": 2}
    held = getattr(stepsel, command)(frame, **options)
    with mock.patch.object(rows, "MOST_CELLS_HELD", 0), mock.patch("stepsel.design.sample.BATCH_CELLS", 1):
        streamed = getattr(stepsel, command)(frame, **options)
    for name in ("coefficients", "validation", "excluded"):
        pd.testing.assert_frame_equal(streamed.table(name), held.table(name), rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "arguments",
    [
        "stepwise --details --diagnostics --holdout 0.3",
        "allsubsets --best 2 --cv 3",
        "compare --cv 2",
        "stability --resamples 10 --time t",
    ],
)
def test_every_command_in_every_format(run, write, tmp_path, family, arguments):
    path, (command, *rest) = write(table(14, family, 60, 2).assign(t=np.arange(60))), arguments.split()
    outputs = [word for end in ("json", "md", "html", "csv") for word in ("-o", tmp_path / f"report.{end}")]
    done = run(command, path, "-t", "y", "--family", family, *rest, *outputs)
    VALIDATOR.validate(report := json.loads((tmp_path / "report.json").read_text()))
    aic = f"{(report.get('model', {}).get('fit') or report['models'][0])['aic']:.2f}"
    texts = [done.stdout, *((tmp_path / f"report.{end}").read_text() for end in ("md", "html"))]
    assert (done.exit_code, [aic in text for text in texts]) == (0, [True] * 3)
    assert not {"SSE", "Cp", "nan"} & set(done.stdout.split())


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda f: f.assign(y=f.y.mask(f.index == 3, -1)), "--family poisson", "line 5, column y: -1 is not a count"),
        (lambda f: f.assign(y=f.y / 2), "--family negbin", ".5 is not a count"),
        (lambda f: f, "--family gamma", "0 is not positive"),
        (lambda f: f, "--family binomial", "--trials"),
        (lambda f: f.assign(n=2), "--trials n", "more than the trials in n"),
        (lambda f: f.assign(n=f.index), "--exposure n", "line 2, column n: 0 cannot be an exposure"),
        (lambda f: f.assign(y=f.y > 1), "--event maybe", "False or True"),
        (lambda f: f.assign(y=f.y > 1), "--criterion cp", "--family gaussian"),
        (lambda f: f, "--entry-test score", "whose tests are F"),
        (lambda f: f, "--family poisson --log y", "whose link does that"),
        (lambda f: f, "--family gaussian --exposure x0", "no log link"),
    ],
)
def test_what_a_family_cannot_take_is_refused(run, write, change, options, words):
    done = run("stepwise", write(change(table(15, "poisson", 40, 2))), "-t", "y", *options.split())
    assert (done.exit_code in (1, 2), words in done.stderr) == (True, True), done.stderr


def test_a_negative_binomial_takes_huge_counts_and_never_fits_worse_than_a_poisson():
    frame = table(18, "gamma", 15, 1, 0).assign(y=lambda f: (3e6 * f.y).round())
    fitted = stepsel.fit(frame, target="y", family="negbin")
    assert fitted.fit.log_likelihood[0] == approx(Truth(frame, "negbin").fit(["x0"]).log_l)
    for seed in range(60):
        small = table(seed, "negbin", 8, 2, 0, strength=2)
        negbin, poisson = (stepsel.fit(small, target="y", family=family).fit for family in ("negbin", "poisson"))
        assert negbin.log_likelihood[0] >= poisson.log_likelihood[0] - 1e-5


@pytest.mark.parametrize("command", ["forward", "allsubsets"])
def test_infinite_estimates_are_found_after_any_search_and_still_predict(command):
    frame = pd.DataFrame({"x": [0] * 6 + [1] * 4, "y": [0] * 6 + [3, 10, 29, 50]})
    result = getattr(stepsel, command)(frame, target="y", family="negbin", cv="off")
    assert (result.coefficients.estimate.isna().all(), "log mean(y)" in result.render()) == (True, False)
    assert result.predict(frame, interval="confidence").prediction.tolist() == approx([0] * 6 + [23] * 4, abs=1e-6)


def test_the_scale_of_gamma_weights_changes_no_criterion():
    frame = table(19, "gamma").assign(w=lambda f: 1.0 + f.index % 4)
    small, large = (
        stepsel.fit(frame.assign(w=frame.w * k), target="y", family="gamma", weights="w") for k in (1e-3, 1e3)
    )
    assert small.fit.aic[0] == approx(large.fit.aic[0])


def test_new_rows_with_other_outcomes_are_refused():
    frame = table(20, "binomial")
    with pytest.raises(stepsel.DataError, match="outcomes are 0 and 1, and this is neither"):
        stepsel.check(stepsel.fit(frame, target="y"), frame.assign(y=frame.y + 1))


def test_tallied_rows_give_the_diagnostics_of_the_rows_themselves():
    rows = table(21, "poisson", 400, 1, 0).assign(x0=lambda f: f.x0.round())
    tallied = rows.value_counts().rename("w").reset_index()
    whole, weighted = (
        stepsel.fit(frame, target="y", family="poisson", diagnostics=True, **options).diagnostics.p_value.tolist()
        for frame, options in ((rows, {}), (tallied, {"weights": "w"}))
    )
    assert weighted == approx(whole, nan_ok=True)


def test_notes_on_dispersion_and_weights():
    spread = stepsel.fit(table(16, "negbin"), target="y", family="poisson")
    assert "negbin" in spread.notes.set_index("code").message["overdispersed"]
    even = noise(100, 1).assign(y=lambda f: np.exp(1 + f.x1 / 2).round())
    negbin, poisson = (stepsel.fit(even, target="y", family=family) for family in ("negbin", "poisson"))
    assert ("not_overdispersed" in note_codes(negbin), negbin.fit.aic[0]) == (True, approx(poisson.fit.aic[0] + 2))
    assert "weights_as_counts" in note_codes(stepsel.fit(table(1, "binomial").assign(w=55.5), target="y", weights="w"))


def test_a_version_1_model_of_a_yes_no_target_stays_linear():
    frame = table(17, "binomial")
    saved = stepsel.fit(frame, target="y", family="gaussian").to_dict() | {"schema_version": 1}
    for record in (saved["settings"], saved["model"], saved["model"]["predictor"]):
        for key in ("family", "event", "exposure", "trials"):
            record.pop(key, None)
    assert stepsel.check(saved, frame).report["model"]["fit"]["sse"] == approx(saved["model"]["fit"]["sse"])


def test_a_version_2_report_predicts_as_it_did(penguins):
    saved = json.loads((DATA / "report_v2.json").read_text())
    truth = Truth(penguins.assign(y=1 * (penguins.sex == "male")), "binomial").fit(saved["model"]["terms"])
    assert stepsel.predict(DATA / "report_v2.json", penguins).prediction.tolist() == approx(truth.mu.tolist(), rel=1e-6)
    assert stepsel.check(DATA / "report_v2.json", PENGUINS, same_terms=True, require="auc>0.9").passed
    with pytest.raises(stepsel.UsageError, match="--interval confidence"):
        stepsel.predict(saved, penguins, interval="prediction")


def test_a_negative_binomial_whose_means_overflow_still_has_a_shape():
    frame = pd.read_csv(DATA / "tiny_exposures.csv")
    result = stepsel.fit(frame, target="y", family="negbin", exposure="e", no_intercept=True)
    smaller = stepsel.fit(frame, target="y", predictors="x0", family="negbin", exposure="e", no_intercept=True)
    likelihoods = [each.report["model"]["fit"]["log_likelihood"] for each in (smaller, result)]
    assert likelihoods[0] <= likelihoods[1] < 0


@pytest.mark.parametrize(
    ("y", "options", "family"),
    [
        ([3, 4, 4, 4, 4], {}, "gaussian"),
        ([4, 3, 4, 3, 4], {}, "binomial"),
        ([1, 1, 0, 1, 1], {}, "binomial"),
        ([4, 4, 3, 4, 4], {"event": "3"}, "binomial"),
    ],
)
def test_a_number_that_occurs_once_is_no_code_for_an_outcome(y, options, family):
    result = stepsel.fit(pd.DataFrame({"y": y, "x": [4, 5, 6, 8, 9.5]}), target="y", **options)
    assert result.report["settings"]["family"] == family
