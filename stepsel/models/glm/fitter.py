"""Fits by their terms, each made once; and the least-squares problem that stands for a fit nearby."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.design.terms import TermList, Terms
from stepsel.linalg.reduction import ReducedRows, merge, reduce
from stepsel.linalg.triangle import Triangle
from stepsel.models.glm.distributions import Distribution, distribution_of
from stepsel.models.glm.likelihood import Likelihood
from stepsel.models.glm.newton import Fit, fit
from stepsel.models.glm.risks import auc, brier
from stepsel.models.glm.rows import Chunk
from stepsel.models.least_squares.term_tableau import TermTableau
from stepsel.records.model import FitStatistics, StepStatistics


@dataclass(frozen=True, eq=False, repr=False)
class Fitter:
    likelihood: Likelihood
    triangle: Triangle  # of the design, which settles every rank
    magnitudes: Floats
    fits: dict[int, Fit] = field(default_factory=dict)  # by key
    floors: dict[int, float] = field(default_factory=dict)  # under the losses of models that were not fitted

    @property
    def candidates(self) -> TermList:
        return self.likelihood.rows.terms

    @cached_property
    def codes(self) -> list[int]:
        """A random one for each term. A bit for each would make keys as long as the candidates are many."""
        return list(map(random.Random(0).getrandbits, [128] * len(self.candidates)))

    def key_of(self, terms: Iterable[int]) -> int:
        key, codes = 0, self.codes
        for term in terms:
            key ^= codes[term]
        return key

    def fit(self, terms: Iterable[int], near: Fit | None = None) -> Fit:
        terms = sorted(terms)
        if (key := self.key_of(terms)) not in self.fits:
            self.fits[key] = fit(self.likelihood, self.independent_columns(terms), near)
        return self.fits[key]

    def independent_columns(self, terms: list[int]) -> Ints:
        columns = self.candidates.columns_of(terms)
        active = TermTableau.among(self.triangle, self.candidates, terms, tuple(terms)).tableau.active
        constant = [0] if self.triangle.intercept else []
        return np.array([*constant, *(columns[i] + 1 for i in sorted(active))], dtype=np.intp)

    @cached_property
    def null(self) -> Fit:
        return self.fit(())

    @cached_property
    def as_poisson(self) -> "Fitter":
        likelihood = Likelihood.of("poisson", self.likelihood.rows, self.likelihood.intercept)
        return Fitter(likelihood, self.triangle, self.magnitudes)

    def distribution(self, model: Fit) -> Distribution:
        return distribution_of(self.likelihood.family, model.shape)

    def deviance(self, model: Fit) -> float:
        if model.shape is None:
            return model.loss
        deviances, rows = self.distribution(model).deviances, self.likelihood.rows.only(model.columns)
        return float(rows.sums(lambda c: [c.weighted(deviances(c.eta(model.coefficients), c.y)).sum()])[0])

    def working(self, model: Fit, columns: list[int], with_residuals: bool) -> Triangle:
        """These design columns under the fit's working weights, beside its linear predictor or its working target.

        Partial sums of squares there are Wald's statistics, or Rao's.
        """
        rows, distribution = self.likelihood.rows.only(np.array([-1, *columns]) + 1), self.distribution(model)
        point = rows.spread(model.columns, model.coefficients)

        def of_chunk(chunk: Chunk) -> ReducedRows:
            eta = chunk.shifted(target := point @ chunk.x)
            roots = np.sqrt(chunk.weighted(np.maximum(distribution.information(eta), 1e-16)))
            if with_residuals:
                target += (chunk.y - distribution.mean(eta)) / distribution.gradient(eta)
                return reduce((np.vstack([chunk.x, target]) * roots).T)
            reduced = reduce((chunk.x * roots).T)  # beside a combination of them, they could not go by Cholesky
            return reduced._replace(rows=np.column_stack([reduced.rows, reduced.rows @ point]))

        return Triangle.of(merge(rows.map(of_chunk)), self.triangle.intercept, self.magnitudes[[*columns, -1]])

    def working_tableau(self, model: Fit, terms: Terms, inside: Terms) -> TermTableau:
        """Of the fit's `terms`, for Wald's statistics."""
        triangle = self.working(model, self.candidates.columns_of(terms), with_residuals=False)
        return TermTableau.of(triangle, self.candidates.narrowed(terms), inside)

    def statistics(self, model: Fit, df: float | None = None) -> StepStatistics:
        """`df` is what the criteria charge for, if not for each coefficient."""
        likelihood, parameters = self.likelihood, len(model.columns)
        own, null = (float(likelihood.log_likelihood(each.loss)) for each in (model, self.null))
        aic, aicc, sbc, ebic = (
            float(likelihood.penalty(name, parameters if df is None else df)) - 2 * own
            for name in ("aic", "aicc", "sbc", "ebic")
        )
        return {
            "n": likelihood.n,
            "parameters": parameters,
            "sse": None,
            "rmse": None,
            "r2": None,
            "adj_r2": None,
            "cp": None,
            "aic": aic,
            "aicc": aicc,
            "sbc": sbc,
            "ebic": ebic,
            "deviance": self.deviance(model),
            "log_likelihood": own,
            # A density's likelihood depends on the target's units, and so would this.
            "pseudo_r2": None if likelihood.family == "gamma" or not null else 1 - own / null,
        }

    def fit_statistics(
        self, model: Fit, estimates: Floats | None = None, columns: Sequence[int] = (), df: float | None = None
    ) -> FitStatistics:
        """Risks are predicted by any `estimates`, of the constant and these design columns, and else by the fit."""
        found: FitStatistics = {
            **self.statistics(model, df),
            "press": None,
            "pred_r2": None,
            "auc": None,
            "brier": None,
        }
        if self.likelihood.family == "binomial":
            point = model.coefficients if estimates is None else estimates
            rows = self.likelihood.rows.only(model.columns if estimates is None else np.array([-1, *columns]) + 1)
            eta, y, weights = rows.joined(lambda c: (c.eta(point), c.y, c.weighted(np.ones(len(c.y)))))
            found["auc"], found["brier"] = auc(eta, y, weights), brier(self.distribution(model).mean(eta), y, weights)
        return found
