"""Far more columns than rows."""

import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from support import noise, note_codes, seeds

import stepsel
from stepsel.io.text import long_rows
from stepsel.linalg.dense import householder, rotated_to


@pytest.fixture(scope="module")
def genes():
    frame = noise(64, 6_830, seed=3)
    return frame.assign(y=frame.y + 3 * frame.x7 - 2 * frame.x6000)


def test_forward_enters_the_column_that_brute_force_finds(genes, write, report):
    found = report("forward", write(genes), "-t", "y", "--sle", "0.5", "--max-terms", "4", "--cv", "off")
    x, chosen = genes.drop(columns="y"), []
    for _ in range(4):
        basis = np.linalg.qr(sm.add_constant(x[chosen]).to_numpy())[0]
        rest, left = (each - basis @ (basis.T @ each.to_numpy()) for each in (x.drop(columns=chosen), genes.y))
        chosen.append(rest.corrwith(left).abs().idxmax())
    assert [step["term"] for step in found["steps"] if step["term"]] == chosen
    truth = sm.OLS(genes.y, sm.add_constant(x[found["model"]["terms"]])).fit()
    assert [row["std_error"] for row in found["model"]["coefficients"]] == approx(truth.bse.tolist(), rel=1e-10)


def test_stepwise_can_drop_a_column_from_a_wide_table(genes):
    result = stepsel.stepwise(genes, target="y", start="x1,x2,x6000", cv="off")
    assert result.report["model"]["terms"] == ["x7", "x6000"]
    truth = sm.OLS(genes.y, sm.add_constant(genes[["x7", "x6000", "x9"]])).fit()
    assert result.excluded.set_index("term").p_value["x9"] == approx(truth.pvalues["x9"], rel=1e-9)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_memory_is_far_below_the_columns_squared(genes, family):
    frame = genes.assign(y=np.random.default_rng(0).poisson(np.exp(1 + genes.x7)), g=list("abcd") * 16)
    tracemalloc.start()
    try:
        result = stepsel.stepwise(frame, target="y", family=family, cv=2, jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "x7" in result.report["model"]["terms"]
    assert peak < 8 * 6_830**2 / 2


@pytest.mark.parametrize("command", ["fit", "backward", "allsubsets", "stability", "compare"])
def test_other_commands_point_to_those_that_take_so_many_columns(genes, command):
    with pytest.raises(stepsel.DataError, match=r"6,830 design columns.*5,000\. Use the lasso, forward or stepwise"):
        getattr(stepsel, command)(genes[:10], target="y")


def test_the_limit_falls_as_the_rows_grow():
    with pytest.raises(stepsel.DataError, match=r"20,100 design columns; with 2,000 rows.*12,500\. Narrow"):
        stepsel.stepwise(noise(2_000, 200), target="y", interactions=True)


@pytest.mark.parametrize("pairwise", [False, True])
@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_corr_ranks_every_column_against_the_target(genes, method, pairwise):
    frame = genes.iloc[:, :1_100].round(1).assign(x5=genes.x5.mask(genes.index < 9), y=genes.y.mask(genes.index > 60))
    result = stepsel.corr(frame, target="y", method=method, pairwise=pairwise)
    ranked = result.correlations.set_index("column")
    for name in ("x5", "x7", "x1099"):
        rows = (frame[[name, "y"]] if pairwise else frame).dropna()
        expected = (*getattr(stats, f"{method}r")(rows[name], rows.y), len(rows))
        assert tuple(ranked.loc[name]) == approx(expected, rel=1e-9)
    assert (len(ranked), "strongest_only" in note_codes(result)) == (1_099, True)
    assert result.matrix.set_index("column").y.drop("y").to_dict() == approx(ranked.r[:100].to_dict())


def test_a_wide_factor_keeps_the_products():
    rows = np.random.default_rng(0).standard_normal((40, 4_000))
    rows[:, 3] = rows[:, 1]
    factor = householder(rows)
    assert not np.tril(factor, -1).any()
    np.testing.assert_allclose(factor.T @ factor[:, ::97], rows.T @ rows[:, ::97], atol=1e-11)


@pytest.mark.parametrize("shape", [(420, 420), (90, 2_000), (500, 400), (12, 12)])
def test_rotating_to_some_columns_keeps_the_products(shape):
    matrix, columns = np.random.default_rng(0).standard_normal(shape), [9, 2, 5, 3]
    matrix[:, 5] = matrix[:, 2]
    rotated = rotated_to(before := matrix.copy(), columns)
    assert (np.tril(rotated[:, columns], -1).any(), (before == matrix).all()) == (False, True)
    np.testing.assert_allclose(rotated.T @ rotated[:, ::11], matrix.T @ matrix[:, ::11], atol=1e-10)


def test_a_large_triangle_is_its_own_factor_but_one_that_only_starts_so_is_not():
    upper = np.triu(np.random.default_rng(0).standard_normal((420, 400)))
    np.testing.assert_array_equal(householder(upper), upper[:400])
    upper[410, 7] = 3
    np.testing.assert_allclose((factor := householder(upper)).T @ factor, upper.T @ upper, atol=1e-10)


ODD_CELLS = ["", "NA", '"2.5"', '""', " 7 ", "oops", '"a,b"', '"1\n2"', "1,2", '"', "1e400", "0x10", "\ufeff3"]


@given(seeds, st.lists(st.tuples(st.integers(0, 39), st.integers(0, 7), st.sampled_from(ODD_CELLS)), max_size=3))
def test_long_rows_read_as_short_ones_do(tmp_path_factory, seed, changes):
    frame = noise(40, 7, seed).round(3).astype(str)
    frame.iloc[:, seed % 8] = ['"u, v"' if seed % 3 == 0 else "u", "w"] * 20
    for row, column, cell in changes:
        frame.iloc[row, column] = cell
    path = tmp_path_factory.mktemp("long") / "data.csv"
    path.write_text("".join(",".join(row) + "\n" for row in [frame.columns, *frame.to_numpy()]))

    def outcome():
        try:
            return stepsel.describe(path).render("json")
        except stepsel.DataError as error:
            return str(error)

    with mock.patch.object(long_rows, "LEAST_COLUMNS", 0):
        recast = outcome()
    assert recast == outcome()


def test_a_table_with_quoted_row_names_and_gaps_is_recast(genes, write):
    frame = genes.iloc[:8, :2_100].round(3).rename(index="GSM{}".format)
    frame.iloc[2, 1_000] = np.nan
    text = frame.to_csv(quoting=2, na_rep="NA")
    assert long_rows.recast(text.encode(), b",", 2_101, {0}).edge_columns == [0, 2_100]
    found = stepsel.describe(write(text)).columns.set_index("column")
    pd.testing.assert_series_equal(found["mean"][frame.columns], frame.mean(), check_names=False)


@pytest.mark.parametrize("options", [{}, {"weights": "w", "no_intercept": True}, {"criterion": "aic", "max_terms": 6}])
def test_folds_of_a_wide_table_equal_searches_of_their_own_rows(options):
    frame = noise(40, 400, seed=5).assign(g=list("abc") * 13 + ["a"], site=np.arange(40) % 4, w=np.arange(40) % 3 + 1.0)
    frame = frame.assign(y=frame.y + 3 * frame.x7 - 2 * frame.x300 + 4 * (frame.g == "b"))
    options = {"target": "y", **(options if "criterion" in options else {"sle": 1e-3, "sls": 1e-3, **options})}
    found = stepsel.stepwise(frame, cluster="site", cv=4, **options).report["validation"]["mspr"]
    predictions = [
        stepsel.stepwise(frame.drop(rows.index), exclude="site", cv="off", **options)
        .predict(rows)
        .prediction.to_numpy()
        for _, rows in frame.groupby("site")
    ]
    ordered = frame.sort_values("site", kind="stable")
    weights = ordered.w if "weights" in options else None
    assert found == approx(np.average((ordered.y - np.concatenate(predictions)) ** 2, weights=weights), rel=1e-8)
