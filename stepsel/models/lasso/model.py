"""A model with shrunken estimates, as a `Model`. It has no standard errors, and no measures of influence."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from stepsel.arrays import Floats, Ints, Mask
from stepsel.design.coding import Coding
from stepsel.design.sample import Batch, Sample
from stepsel.design.terms import Terms
from stepsel.linalg.lasso.curvature import Bends
from stepsel.linalg.lasso.penalty import Penalty
from stepsel.linalg.lasso.scaling import Scaling
from stepsel.models.fitted import CLASSICAL, ErrorKind, Predictor, RowFits, Summary
from stepsel.models.glm.distributions import distribution_of
from stepsel.models.glm.newton import Fit
from stepsel.models.glm.predictor import GlmPredictor, GlmScorer
from stepsel.models.glm.problem import Generalised
from stepsel.models.lasso.walking import Walker
from stepsel.models.least_squares.inference import with_percentages
from stepsel.models.least_squares.model import with_smearing
from stepsel.models.least_squares.predictor import LinearPredictor, LinearScorer
from stepsel.models.least_squares.problem import LeastSquares
from stepsel.models.notes import on_transformed_target
from stepsel.models.protocols import Problem
from stepsel.records.model import INTERCEPT, AnovaRow, Coefficient, FamilyFacts, FitStatistics


class Solved(NamedTuple):
    """The first fit of a walker, at its minimum."""

    walker: Walker
    scaling: Scaling  # of that fit and these columns
    columns: Ints  # that are in
    point: Floats  # (1, all the columns)
    penalty: float
    l1_ratio: float

    def degrees_of_freedom(self) -> float:
        """The trace of the fit's derivative by the target. For a plain lasso, that is the rank of its columns."""
        point, groups = self.point[0, self.columns], self.scaling.groups
        _, lasso, ridge = Penalty.of(groups, self.scaling.factors[0], self.penalty, self.l1_ratio)
        sizes, every = np.maximum(groups.norms(point), 1e-300), np.arange(len(point))
        products = self.walker.curvature(self.point, self.columns).among(0, every)
        is_single = (groups.widths == 1).repeat(groups.widths)
        bends = Bends(
            groups, ridge + 1e-11 * products.diagonal().max() + 1e-300, lasso * ~is_single / sizes, point / sizes
        )
        return round(float(np.linalg.solve(bends.add_to(products.copy()), products).trace()), 4)


class _Sums(NamedTuple):
    loss: float  # the deviance
    weight: float
    events: float


def scorer_for(
    coding: Coding, scaling: Scaling, columns: Ints, point: Floats, level: float
) -> LinearScorer | GlmScorer:
    """`scaling` is of one fit and these columns. `level` is the intercept of the model with no terms."""
    linear = LinearScorer(
        scaling.estimates(point[None, :, None])[0, :, 0], scaling.constraints(0), (columns[1:] - 1).tolist()
    )
    return linear if coding.family == "gaussian" else GlmScorer(linear, coding.family, None, float(level))


@dataclass(frozen=True, eq=False, repr=False)
class ShrunkenModel:
    problem: Problem
    solved: Solved
    terms: Terms
    bare: LinearScorer | GlmScorer  # for `sample`'s columns, and without what takes a pass over the rows

    @classmethod
    def of(cls, problem: Problem, solved: Solved, level: float) -> "ShrunkenModel":
        design, columns = problem.design, solved.columns
        terms = tuple(sorted({*design.forced, *design.terms.owners_of((columns[1:] - 1).tolist())}))
        return cls(
            problem, solved, terms, scorer_for(design.coding, solved.scaling, columns, solved.point[0, columns], level)
        )

    @cached_property
    def sample(self) -> Sample:
        return replace(self.problem.sample, coding=self.problem.design.flat.coding.only(self.terms))

    @cached_property
    def scorer(self) -> LinearScorer | GlmScorer:
        """For the columns of the problem's design, where a product may be of centred ones."""
        design, scorer = self.problem.design, self.bare
        scorer = with_smearing(scorer, self.sample) if isinstance(scorer, LinearScorer) else scorer
        if design.flat is design:
            return scorer
        own, terms = self.sample.coding, design.terms.with_parents(self.terms)
        columns = design.terms.columns_of(terms)
        places = np.searchsorted([-1, *columns], [-1, *self._linear.columns])
        change = design.coding.only(terms).uncentring()[:, places] @ np.linalg.inv(own.uncentring())
        linear = (scorer.linear if isinstance(scorer, GlmScorer) else scorer)._replace(
            estimates=change @ self._linear.estimates, constraints=self._linear.constraints @ change.T, columns=columns
        )
        return scorer._replace(linear=linear) if isinstance(scorer, GlmScorer) else linear

    @property
    def estimable(self) -> Mask:
        return np.append(self.problem.design.intercept, np.ones(self.sample.coding.width, dtype=bool))

    @cached_property
    def degrees_of_freedom(self) -> float:
        return self.solved.degrees_of_freedom()

    @property
    def error_df(self) -> int:
        return max(1, round(self.sample.n - self.degrees_of_freedom))

    def estimates(self) -> Floats:
        coding, result = self.sample.coding, self._linear.estimates.copy()
        result[0] += coding.target.centre - coding.uncentring()[0, 1:] @ result[1:]  # as no product is centred
        return np.where(self.estimable, result, np.nan)

    def redefined(self, expected: Mask) -> Mask:
        result: Mask = (self._linear.constraints != 0).any(axis=0)
        return result

    def coefficients(self, confidence: float = 0.95, errors: ErrorKind = CLASSICAL) -> list[Coefficient]:
        coding, estimates, blank = self.sample.coding, self.estimates(), math.nan
        names, terms = [INTERCEPT, *coding.column_names()], [INTERCEPT, *coding.column_terms()]
        rows: list[Coefficient] = [
            {
                "name": names[j],
                "term": terms[j],
                "estimate": estimates[j],
                "std_error": blank,
                "t": blank,
                "p_value": blank,
                "ci_low": blank,
                "ci_high": blank,
                "std_estimate": blank,
                "vif": blank,
            }
            for j in self.estimable.nonzero()[0]
        ]
        if coding.family == "gaussian":
            scales = np.append(0, self.solved.scaling.scales[0, 1:]) * math.sqrt(self._null_loss / self._sums.weight)
            betas = (estimates / np.where(scales > 0, scales, blank))[self.estimable]
            return with_percentages(
                [row | {"std_estimate": beta} for row, beta in zip(rows, betas, strict=True)], coding
            )
        with np.errstate(over="ignore"):
            ratios = np.exp(estimates[self.estimable])
        return [
            row | {"z": blank, "ratio": ratio, "ratio_low": blank, "ratio_high": blank}
            for row, ratio in zip(rows, ratios, strict=True)
        ]

    def statistics(self) -> FitStatistics:
        loss, df = self._sums.loss, self.degrees_of_freedom
        if isinstance(self.problem, LeastSquares):
            found = self.problem.criteria.fit_statistics([loss], [df], np.array([np.nan]))[0]
        else:
            assert isinstance(self.problem, Generalised)
            assert isinstance(self.scorer, GlmScorer)
            fit, own = Fit(self.solved.columns, self._linear.estimates, loss), self.scorer.linear
            found = self.problem.fitter.fit_statistics(fit, own.estimates, own.columns, df)
        return found | {"parameters": int(self.estimable.sum())}

    def summary(self, confidence: float, errors: ErrorKind) -> Summary:
        coding, (loss, weight, events), facts = self.sample.coding, self._sums, FamilyFacts()
        predictor: Predictor
        if isinstance(self.scorer, LinearScorer):
            mse = loss / max(self.sample.n - self.degrees_of_freedom, 1)
            predictor = LinearPredictor(
                coding, self.scorer, None, mse, self.error_df, weight / self.sample.n, is_shrunken=True
            )
        else:
            predictor = GlmPredictor(coding, self.scorer, None, None, loss / weight, is_shrunken=True)
            is_binomial = coding.family == "binomial"
            facts = {"events": events if is_binomial else None, "cases": weight if is_binomial else None}
            facts |= {"dispersion": None, "shape": None}
        return Summary(
            self.statistics(),
            self._anova(),
            self.coefficients(),
            None,
            predictor,
            list(on_transformed_target(coding.target)),
            [],
            facts | {"estimator": "penalised"},
        )

    def rows(self) -> RowFits:
        """With deviance residuals."""
        centre, deviances = self.sample.coding.target.centre, distribution_of(self.sample.coding.family).deviances

        def of_batch(batch: Batch) -> tuple[Any, ...]:
            x, y, weights = batch.matrix[:-1], batch.matrix[-1], batch.weights_or_ones()
            fitted, eta = self.bare.predict(x, batch.offsets), self._linear.predict(x)
            sizes = np.sqrt(weights * deviances(eta if batch.offsets is None else eta + batch.offsets, y))
            return batch.lines, fitted + centre, np.sign(y - fitted) * sizes, y + centre, weights

        lines, fitted, residuals, observed, weights = map(np.concatenate, zip(*self.sample.map(of_batch), strict=True))
        blank = np.full(len(lines), np.nan)
        return RowFits(lines, fitted, residuals, blank, blank, blank, observed, weights)

    def to_statsmodels(self, errors: ErrorKind) -> Any:
        from stepsel.models.lasso.export import as_statsmodels

        return as_statsmodels(self.sample, self.estimable, self.estimates())

    @property
    def _linear(self) -> LinearScorer:
        return self.bare.linear if isinstance(self.bare, GlmScorer) else self.bare

    @cached_property
    def _sums(self) -> _Sums:
        rows = self.rows()
        return _Sums(
            float(rows.residuals @ rows.residuals), float(rows.weights.sum()), float(rows.weights @ rows.observed)
        )

    @property
    def _null_loss(self) -> float:
        if isinstance(self.problem, LeastSquares):
            return self.problem.criteria.sst
        assert isinstance(self.problem, Generalised)
        return self.problem.fitter.null.loss

    def _anova(self) -> list[AnovaRow]:
        """With no tests."""
        key = "ss" if isinstance(self.bare, LinearScorer) else "deviance"
        total_df = self.sample.n - self.problem.design.intercept
        sources = {
            "model": (total_df - self.error_df, self._null_loss - self._sums.loss),
            "error": (self.error_df, self._sums.loss),
            "total": (total_df, self._null_loss),
        }
        blank: Any = dict.fromkeys(("ss", "ms", "f", "p_value", *(["chi2"] if key == "deviance" else [])))
        return [blank | {"source": source, "df": df, key: loss} for source, (df, loss) in sources.items()]
