import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from itertools import combinations, groupby
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.linalg import hadamard
from support import HALD, SMSA, Refitter, nested_table, noise, note_codes, random_table, seeds

import stepsel
from stepsel import progress
from stepsel.commands import modelling
from stepsel.deadline import Deadline
from stepsel.linalg.subsets import compiler, workers
from stepsel.linalg.subsets.relaxation import floors_by_size
from stepsel.models.least_squares import leaderboard, subsets

engines = pytest.mark.parametrize("compiled", [False, True], ids=["interpreted", "compiled"])


@contextmanager
def engine(compiled):
    """Tiny slices, so that workers hand nodes over even on a small problem."""
    if compiled:
        compiler.ENGINE.compile()
    kernel = compiler.ENGINE.compiled if compiled else np.errstate(all="ignore")(compiler.kernel.explore)
    with (
        mock.patch.object(compiler.ENGINE, "compiled", kernel),
        mock.patch.object(compiler, "_COMPILED_BUDGET", 500),
        mock.patch.object(workers, "WORTH_SHARING", 0),
    ):
        yield


def assert_equals_brute_force(frame, best=2, tolerance=1e-8, **options):
    found = stepsel.allsubsets(frame, target="y", best=best, **options).report
    naive = Refitter(frame, found["candidate_terms"], options.get("weights"))
    every = sorted(naive.subsets(found["model"]["forced"], options.get("max_size", 99)))
    expected = [subset for _, same in groupby(every, lambda subset: subset[0]) for subset in list(same)[:best]]
    assert [row["size"] for row in found["subsets"]] == [size for size, _, _ in expected]
    assert [row["sse"] for row in found["subsets"]] == approx([sse for _, sse, _ in expected], rel=tolerance)
    valid = {tuple(terms): sse for _, sse, terms in every}
    for row in found["subsets"]:
        assert valid[tuple(row["terms"])] == approx(row["sse"], rel=tolerance)
    assert found["optimal"]
    return found


@engines
@given(seeds, st.integers(1, 4), st.booleans())
def test_numbers(compiled, seed, best, forced):
    with engine(compiled):
        assert_equals_brute_force(random_table(seed, 25, 9), best, include="x3" if forced else None)


@engines
@given(seeds, st.booleans(), st.sampled_from([None, "g0", "x0"]))
def test_categories_that_may_overlap(compiled, seed, dependent, forced):
    with engine(compiled):
        assert_equals_brute_force(random_table(seed, 40, 3 if dependent else 6, 2, dependent), include=forced)


@engines
@given(seeds, st.booleans())
def test_hierarchy_and_weights(compiled, seed, forced):
    frame = random_table(seed, 50, 3, 1).assign(w=np.random.default_rng(seed).uniform(0.2, 5, 50))
    with engine(compiled):
        options = {"squares_of": "x0", "interactions": True, "weights": "w"}
        assert_equals_brute_force(frame, include="x0:x1" if forced else None, **options)


@engines
@given(seeds, st.sampled_from(["A first level", "z last level"]), st.booleans())
def test_lone_levels_and_empty_cells(compiled, seed, lone, with_squares):
    frame = random_table(seed, 30, 1 if with_squares else 2, 2)
    frame.loc[0, "g0"] = lone
    with engine(compiled):
        assert_equals_brute_force(frame, interactions=True, squares=with_squares, max_size=99)


@engines
@given(seeds, st.sampled_from([None, "school"]), st.sampled_from([4, 5, 99]))
def test_parents_that_other_terms_span(compiled, seed, forced, largest):
    frame = nested_table(seed).assign(twin=lambda f: 2 * f.hours)
    with engine(compiled):
        assert_equals_brute_force(frame, interactions_of="private,hours,twin", include=forced, max_size=largest)


@engines
@given(seeds)
def test_a_column_of_zeros(compiled, seed):
    frame = random_table(seed, 30, 8).assign(x4=0.0)
    with engine(compiled):
        assert_equals_brute_force(frame, predictors=frame.columns[:-1])


@engines
@given(seeds, st.sampled_from([1e-2, 1e-4, 1e-6, 1e-8]), st.booleans())
def test_near_dependence(compiled, seed, blur, in_target):
    frame, random = random_table(seed, 30, 7), np.random.default_rng(seed + 1)
    frame["y" if in_target else "near"] = frame.x0 - frame.x1 + blur * random.standard_normal(30)
    with engine(compiled):
        assert_equals_brute_force(frame, tolerance=1e-5)


@engines
@given(seeds, st.integers(1, 6))
def test_more_columns_than_rows(compiled, seed, largest):
    with engine(compiled):
        assert_equals_brute_force(random_table(seed, 8, 9), max_size=largest, tolerance=1e-5)


@engines
@given(seeds, st.sampled_from(["sbc", "aic", "aicc", "cp", "adj_r2"]), st.integers(1, 5), st.booleans())
def test_top_overall(compiled, seed, criterion, top, dependent):
    frame = random_table(seed, 30, 5 if dependent else 8, 1, dependent)
    with engine(compiled):
        found = stepsel.allsubsets(frame, target="y", top=top, criterion=criterion).report
    naive = Refitter(frame, found["candidate_terms"])
    losses = sorted(naive.loss(criterion, terms) for _, _, terms in naive.subsets())
    listed = sorted(found["subsets"], key=lambda row: row["rank"])
    assert [naive.loss(criterion, row["terms"]) for row in listed] == approx(losses[:top])
    assert naive.loss(criterion, found["model"]["terms"]) == approx(min(losses[0], naive.loss(criterion, [])))


@settings(max_examples=5)
@given(seeds, st.booleans())
def test_pruning_loses_nothing_where_there_is_much_to_prune(seed, categories):
    frame = random_table(seed, 40, 11 if categories else 13, 2 * categories)
    with engine(True):
        best = stepsel.allsubsets(frame, target="y", best=3).subsets
    every = stepsel.allsubsets(frame, target="y", all=True).subsets
    assert len(every) == 2**13 - 1
    assert best.terms.tolist() == every[every["rank"] <= 3].terms.tolist()


@engines
def test_ties_go_to_file_order(compiled):
    x = pd.DataFrame(hadamard(16)[:, 1:9], columns=list("abcdefgh"))
    with engine(compiled):
        found = assert_equals_brute_force(x.assign(y=x.sum(axis=1) + hadamard(16)[:, 12]))
    assert ["".join(row["terms"]) for row in found["subsets"][:6]] == ["a", "b", "ab", "ac", "abc", "abd"]


def test_a_perfect_fit_among_many_columns_ends():
    frame = random_table(0, 100, 40)
    with engine(True):
        result = stepsel.allsubsets(frame.assign(y=frame.x1 + frame.x7 - frame.x9), target="y", best=2)
    assert sorted(result.terms) == ["x1", "x7", "x9"]
    assert (result.report["optimal"], len(result.subsets)) == (True, 79)


def test_any_number_of_cores_gives_the_same_bytes():
    frame = random_table(5, 80, 24, 2, dependent=True)
    with engine(True):
        one, two = (stepsel.allsubsets(frame, target="y", best=3, jobs=jobs).render("json") for jobs in (1, 2))
    assert one == two


def test_hald_as_published():
    """Draper and Smith, Applied Regression Analysis: Cp of the best subset of each size."""
    result = stepsel.allsubsets(HALD, target="y", criterion="press")
    assert result.subsets.cp.tolist() == approx([138.7, 2.7, 3.0, 5.0], abs=0.05)
    assert result.terms == ["x1", "x2", "x4"]
    assert stepsel.allsubsets(HALD, target="y", min_size=3, max_size=3).subsets["size"].tolist() == [3]


@pytest.mark.parametrize("listing", [{}, {"all": True}, {"top": 1}])
def test_the_winner_does_not_depend_on_the_listing(clean, listing):
    def winner(frame, **options):
        return stepsel.allsubsets(frame, target="y", **listing, **options).terms

    assert winner(clean.assign(one="same")[["one", "a", "y"]], predictors="one,a") == ["a"]
    assert winner(clean.assign(twin=clean.a, a=clean.a * 3 + 1e8)) == ["a", "b", "group"]
    assert winner(clean.assign(d=clean.a + clean.b, y=clean.a + 2 * clean.b)) == ["a", "b"]
    with pytest.raises(stepsel.DataError, match="--criterion"):
        winner(clean[["a", "b", "c", "y"]][:5], criterion="aicc", min_size=2)


def test_the_empty_model_can_win(clean):
    assert stepsel.allsubsets(clean[["c", "y"]], target="y").terms == []


def out_of_reach():
    return noise(300, 150)


def test_time_limit_gives_the_best_found_and_exit_4(report, write):
    found = report("allsubsets", write(out_of_reach()), "-t", "y", "--time-limit", "0.3", status=4)
    assert (found["optimal"], 0 < found["gap"] <= 1, bool(found["subsets"])) == (False, True, True)


@pytest.mark.skipif(threading.current_thread() is not threading.main_thread(), reason="signals go to the main thread")
def test_ctrl_c_gives_the_best_found():
    def interrupt(label, share):
        if label == "Searching subsets" and share is not None:
            signal.raise_signal(signal.SIGINT)

    token = progress.listener.set(interrupt)
    try:
        with engine(True):
            found = stepsel.allsubsets(out_of_reach(), target="y").report
    finally:
        progress.listener.reset(token)
    assert (found["optimal"], len(found["subsets"])) == (False, 150)


class AfterSlices(Deadline):
    """Passes once the kernel has run so many times, however fast the machine."""

    def __init__(self, advance, slices):
        super().__init__()
        self.has_passed = lambda: advance.call_count >= slices


def test_the_gap_is_a_true_bound_that_is_needed_and_tightens():
    frame = noise(40, 16, seed=4)
    frame = frame.assign(**{f"x{j}": frame[f"x{j}"] + 3 * frame[f"x{j - 1}"] for j in range(2, 17)})
    naive = Refitter(frame, list(frame.columns[1:]))
    exact = stepsel.allsubsets(frame, target="y", all=True).subsets.groupby("size").sse.min().to_numpy()
    gaps, shortfalls, best_sbc = [], [], stepsel.allsubsets(frame, target="y").fit.sbc[0]
    for slices in (1, 2, 3):
        with (
            mock.patch.object(compiler.ENGINE, "compiled", None),
            mock.patch.object(compiler.ENGINE, "should_compile", return_value=False),
            mock.patch.object(compiler.ENGINE, "advance", wraps=compiler.ENGINE.advance) as advance,
            mock.patch.object(modelling, "Deadline", return_value=AfterSlices(advance, slices)),
        ):
            early = stepsel.allsubsets(frame, target="y")
        assert not early.report["optimal"]
        assert early.subsets.sse.tolist() == approx([naive.fit(terms)[0] for terms in early.subsets.terms])
        gaps.append(early.report["gap"])
        assert early.fit.sbc[0] - best_sbc <= early.report["criterion_gap"] + 1e-9 <= -40 * np.log1p(-gaps[-1]) + 1e-8
        shortfalls.append((1 - exact / early.subsets.sse).max())
    assert all(shortfall <= gap < 0.6 for shortfall, gap in zip(shortfalls, gaps, strict=True))
    assert shortfalls[0] > 0.01
    assert gaps == sorted(gaps, reverse=True)


@given(seeds, st.integers(2, 8), st.booleans())
def test_the_relaxation_is_under_every_subset_and_exact_for_orthogonal_columns(seed, width, is_orthogonal):
    frame = random_table(seed, 20, width)
    x, y = frame.drop(columns="y").to_numpy(), frame.y.to_numpy()
    x = np.linalg.qr(x)[0] * np.arange(1, width + 1) if is_orthogonal else x
    best = [
        min(
            ((y - x[:, s] @ np.linalg.lstsq(x[:, s], y)[0]) ** 2).sum()
            for s in map(list, combinations(range(width), k))
        )
        for k in range(width + 1)
    ]
    floors = floors_by_size(np.column_stack([x, y]), np.arange(width + 1))
    assert (floors <= best).all()
    assert not is_orthogonal or floors == approx(best, rel=0.01)


def test_a_logistic_search_that_is_cut_short_bounds_its_criterion():
    frame = random_table(3, 150, 12).assign(y=lambda f: 1 * (f.y > f.y.median()))
    early, full = (stepsel.allsubsets(frame, target="y", top=1, cv="off", time_limit=limit) for limit in (1e-9, 600))
    assert (early.report["optimal"], full.report["criterion_gap"]) == (False, 0)
    assert 0 < early.fit.sbc[0] - full.fit.sbc[0] <= early.report["criterion_gap"]
    assert "beat the winner's SBC by up to" in early.notes.message[0]


def test_past_the_deadline_only_the_first_ranks_are_refitted():
    with engine(True), mock.patch.object(subsets, "_SECONDS_TO_LIST", 0):
        result = stepsel.allsubsets(out_of_reach(), target="y", best=100, time_limit=0.3)
        everything = stepsel.allsubsets(random_table(0, 40, 14), target="y", all=True, time_limit=1e-9)
    assert (set(result.subsets["rank"]), result.subsets.press.notna().all()) == ({1}, True)
    assert (set(everything.subsets["rank"]), "not_optimal" in note_codes(everything)) == ({1}, True)


def test_a_list_made_in_many_rounds_is_the_same():
    frame = random_table(3, 40, 5, 2, dependent=True)
    with mock.patch.object(leaderboard, "_ROUND_WORK", 1):
        assert_equals_brute_force(frame, best=7)


def test_a_small_problem_does_not_load_the_compiler():
    script = (
        f"import stepsel, sys; stepsel.allsubsets({str(SMSA)!r}, target='Mortality'); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env=os.environ).strip() == b"False"


def test_limits_are_refused_with_a_remedy():
    with pytest.raises(stepsel.UsageError, match="--best N or --top N"):
        stepsel.allsubsets(random_table(0, 40, 17), target="y", all=True)
    with pytest.raises(stepsel.UsageError, match="Lower --best to 176"):
        stepsel.allsubsets(out_of_reach(), target="y", best=400)
    with pytest.raises(stepsel.DataError, match="--max-size"):
        stepsel.allsubsets(random_table(0, 400, 300), target="y")


def test_the_best_pairs_of_many_columns():
    frame = noise(30, 70)
    with engine(True):
        found = stepsel.allsubsets(frame, target="y", best=100, min_size=2, max_size=2).subsets
    every = sorted(sse for size, sse, _ in Refitter(frame, list(frame.columns[1:])).subsets(largest=2) if size == 2)
    assert found.sse.tolist() == approx(every[:100])
