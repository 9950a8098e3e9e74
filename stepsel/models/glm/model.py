"""A generalised linear model as a `FittedModel`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stepsel.arrays import Floats, Mask
from stepsel.design.sample import Batch, Sample
from stepsel.design.terms import TermList, Terms
from stepsel.linalg.triangle import Triangle
from stepsel.models.fitted import CLASSICAL, ErrorKind, RowFits, Summary
from stepsel.models.glm import newton
from stepsel.models.glm.fitter import Fitter
from stepsel.models.glm.likelihood import Likelihood
from stepsel.models.glm.newton import Fit
from stepsel.models.glm.predictor import GlmPredictor, GlmScorer
from stepsel.models.glm.rows import Rows
from stepsel.models.glm.separation import endless_directions, firth
from stepsel.models.glm.shape import largest_shape
from stepsel.models.least_squares.inference import coefficients, term_sizes
from stepsel.models.least_squares.reducing import reduce_sample
from stepsel.models.least_squares.residuals import room_left
from stepsel.models.least_squares.robust import cluster_root, hc3_root, wald_p_values
from stepsel.models.least_squares.solution import HasSolution, Solution
from stepsel.models.notes import NO_HC3, coefficient_notes
from stepsel.phrases import listed
from stepsel.records.model import AnovaRow, Coefficient, Diagnostics, FamilyFacts, SequentialTest, TermSize
from stepsel.records.notes import Note, note, warning
from stepsel.stats.distributions import chi2_tail

OVERDISPERSED = 1.25  # times the variance that the family foresees, if that is also beyond chance


@dataclass(frozen=True, eq=False, repr=False)
class GlmModel(HasSolution):
    """`solution` is the last weighted least-squares problem, and has the estimates that are reported."""

    fitter: Fitter
    sample: Sample
    found: Fit  # the maximum likelihood
    solution: Solution
    endless: Floats  # (changes, the constant and the model's columns): those along which the likelihood only rises
    columns: list[int]  # in the design

    @classmethod
    def of(cls, fitter: Fitter, terms: Terms) -> "GlmModel":
        likelihood, columns, near = fitter.likelihood, fitter.candidates.columns_of(terms), fitter.fit(terms)
        found = reported = newton.fit(likelihood, fitter.independent_columns(list(terms)), near, is_final=True)
        directions = endless_directions(likelihood, fitter.distribution(found), found)
        endless = np.zeros((len(directions), len(columns) + 1))
        endless[:, (np.array([-1, *columns]) + 1).searchsorted(found.columns)] = directions
        if len(endless) and likelihood.family == "binomial":
            reported = firth(likelihood, found)
        solution = Solution.of(fitter.working(reported, columns, with_residuals=False), range(len(columns)))
        return cls(fitter, likelihood.rows.sample.only(terms), found, solution, endless, columns)

    @property
    def family(self) -> str:
        return self.fitter.likelihood.family

    @cached_property
    def scorer(self) -> GlmScorer:
        null_estimate = float(self.fitter.null.coefficients.sum())
        return GlmScorer(
            self.solution.scorer._replace(columns=self.columns), self.family, self.found.shape, null_estimate
        )

    def estimates(self) -> Floats:
        return np.where(self._is_null, np.nan, self.solution.estimates(self.sample.coding))

    def coefficients(self, confidence: float = 0.95, errors: ErrorKind = CLASSICAL) -> list[Coefficient]:
        return self._coefficients(confidence, *self.covariance(errors))

    def sequential(self) -> list[SequentialTest]:
        fitter, terms = self.fitter, self.fitter.candidates.owners_of(self.columns)
        before, rows = fitter.null, list[SequentialTest]()
        for count, term in enumerate(terms, 1):
            after = fitter.fit(terms[:count], before)
            change, df = max(before.loss - after.loss, 0.0), len(after.columns) - len(before.columns)
            test = fitter.likelihood.test(change, df, self.found.loss, self.solution.parameters)
            rows.append({"term": fitter.candidates.names[term], "ss": None, "deviance": change, **test})
            before = after
        return rows

    def summary(self, confidence: float, errors: ErrorKind) -> Summary:
        coding, (root, df) = self.sample.coding, self.covariance(errors)
        statistics = self.fitter.fit_statistics(self.found, self.scorer.linear.estimates, self.columns)
        rows, deviance = self._coefficients(confidence, root, df), self.fitter.deviance(self.found)
        sizes = [size | {"std_estimate": None} for size in term_sizes(self.solution, coding)]
        saved_df = None if df == math.inf else int(df)
        return Summary(
            statistics,
            self._analysis_of_deviance(deviance),
            rows,
            wald_p_values(self.solution, coding, root, df) if errors.is_robust else None,
            GlmPredictor(coding, self.scorer, root, saved_df, deviance / self.fitter.likelihood.weight),
            list(self._notes(rows, sizes, has_errors=root is not None)),
            sizes,
            self._facts(),
        )

    def rows(self) -> RowFits:
        """With deviance residuals."""
        scorer, root = self.scorer, self.solution.root

        def of_batch(batch: Batch) -> tuple[Any, ...]:
            x, y, weights = batch.matrix[:-1], batch.matrix[-1], batch.weights_or_ones()
            errors, information = scorer.working(x, y, batch.offsets)
            eta = scorer.eta(x, batch.offsets)
            residuals = np.sign(errors) * np.sqrt(weights * scorer.distribution.deviances(eta, y))
            leverages = weights * information * ((root.T @ x) ** 2).sum(axis=0)
            squares = weights * information * errors**2
            return batch.lines, scorer.distribution.mean(eta), residuals, leverages, squares, y, weights

        lines, fitted, residuals, h, squares, y, weights = map(
            np.concatenate, zip(*self.sample.map(of_batch), strict=True)
        )
        with np.errstate(all="ignore"):
            room = room_left(h)
            cooks_d = squares * h / (room**2 * self.scale * self.solution.parameters)
            studentized = np.sign(residuals) * np.sqrt(residuals**2 + squares * h / room)
            if self.family == "gamma":
                studentized /= np.sqrt((residuals @ residuals - residuals**2 / room) / (self.error_df - 1))
        return RowFits(lines, fitted, residuals, h, cooks_d, studentized, y, weights)

    def diagnostics(self) -> Diagnostics:
        from stepsel.models.glm.diagnostics import diagnose

        return diagnose(
            self.scorer, self.solution, self.sample, self.rows(), self.scale, self.dispersion, self._cases_left
        )

    def refitted(self, sample: Sample) -> "GlmModel":
        intercept, magnitudes = self.solution.triangle.intercept, self.fitter.magnitudes[[*self.columns, -1]]
        terms = TermList.of(sample.coding.bases)
        likelihood = Likelihood.of(self.family, Rows.of(sample, terms), intercept)
        fitter = Fitter(likelihood, Triangle.of(reduce_sample(sample), intercept, magnitudes), magnitudes)
        return GlmModel.of(fitter, tuple(range(len(terms))))

    def to_statsmodels(self, errors: ErrorKind) -> Any:
        from stepsel.models.glm.export import as_statsmodels

        root, df = self.covariance(errors)
        return as_statsmodels(
            self.scorer, self.solution, self.sample, root if errors.is_robust else None, df, len(self.endless) > 0
        )

    @cached_property
    def dispersion(self) -> float:
        """Pearson's."""

        def of_batch(batch: Batch) -> float:
            errors, information = self.scorer.working(batch.matrix[:-1], batch.matrix[-1], batch.offsets)
            return float(batch.weights_or_ones() @ (information * errors**2))

        return sum(self.sample.map(of_batch)) / self._cases_left if self._cases_left > 0 else math.nan

    @property
    def _cases_left(self) -> float:
        """The residual degrees of freedom, where a weight of 2 counts a row twice."""
        if self.family == "gamma" or self.sample.coding.weights is None:
            return self.error_df
        return sum(self.sample.map(lambda batch: float(batch.own_weights().sum()))) - self.solution.parameters

    @property
    def scale(self) -> float:
        return self.dispersion if self.family == "gamma" else 1.0

    def covariance(self, errors: ErrorKind) -> tuple[Floats | None, float]:
        """Its root, and the degrees of freedom of t."""
        root, df = self.solution.root, self.error_df if self.family == "gamma" else math.inf

        def scores(batch: Batch) -> Floats:
            residuals, information = self.scorer.working(batch.matrix[:-1], batch.matrix[-1], batch.offsets)
            x, weights = batch.matrix[:-1].T @ root, batch.weights_or_ones() * information
            if errors.hc3:
                residuals = residuals / room_left(weights * (x**2).sum(axis=1))
            result: Floats = x * (weights * residuals)[:, None]
            return result

        if errors.clusters is not None:
            return cluster_root(self.solution, self.sample, errors.clusters, scores)
        if errors.hc3:
            return hc3_root(self.solution, self.sample, scores), df
        return root * math.sqrt(self.scale), df

    @cached_property
    def _is_infinite(self) -> Mask:
        """For the constant and each column, as the data has them."""
        reach = self.fitter.likelihood.reach[np.array([-1, *self.columns]) + 1]
        change = self.solution.to_data_units(self.sample.coding)
        result: Mask = (np.abs(self.endless @ change.T) > 1e-7 * (np.abs(change) @ (1 / (reach + (reach == 0))))).any(
            axis=0
        )
        return result

    @property
    def _is_null(self) -> Mask:
        return self._is_infinite & (self.family != "binomial")

    def _coefficients(self, confidence: float, root: Floats | None, df: float) -> list[Coefficient]:
        rows = coefficients(self.solution, self.sample.coding, confidence, root, df)
        for row, is_null in zip(rows, self._is_null[len(self._is_null) - len(rows) :], strict=True):
            if is_null:
                row["estimate"] = row["std_error"] = row["t"] = row["p_value"] = row["vif"] = math.nan
                row["ci_low"] = row["ci_high"] = math.nan
            row["z"], row["t"], row["std_estimate"] = row["t"], None if df == math.inf else row["t"], None
            with np.errstate(over="ignore"):
                ends = np.exp(np.array([row["estimate"], row["ci_low"], row["ci_high"]], dtype=float))
            row["ratio"], row["ratio_low"], row["ratio_high"] = ends.tolist()
        return rows

    def _analysis_of_deviance(self, deviance: float) -> list[AnovaRow]:
        """For a negative binomial the deviances are at the model's shape, but the test lets the shape differ."""
        likelihood, null = self.fitter.likelihood, self.fitter.null
        total = self.fitter.deviance(newton.at_shape(likelihood, null, self.found.shape))
        df = self.solution.parameters - len(null.columns)
        test = likelihood.test(null.loss - self.found.loss, df, self.found.loss, self.solution.parameters)
        blank: Any = dict.fromkeys(("ss", "ms", "f", "chi2", "p_value"))
        return [
            blank | {"source": "model", "deviance": max(total - deviance, 0.0), **test},
            blank | {"source": "error", "df": self.error_df, "deviance": deviance},
            blank | {"source": "total", "df": self.error_df + df, "deviance": total},
        ]

    def _facts(self) -> FamilyFacts:
        likelihood = self.fitter.likelihood
        return {
            "events": likelihood.events if self.family == "binomial" else None,
            "cases": likelihood.weight if self.family == "binomial" else None,
            "dispersion": self.dispersion if self.sample.coding.target.levels is None else None,
            "shape": self.found.shape,
            "estimator": "firth" if len(self.endless) and self.family == "binomial" else "maximum_likelihood",
        }

    def _notes(self, rows: list[Coefficient], sizes: list[TermSize], has_errors: bool) -> Iterator[Note]:
        coding = self.sample.coding
        if not has_errors:
            yield NO_HC3
        if len(self.endless):
            yield self._on_separation()
        if self.family == "gamma" and self.found.loss == 0:
            yield warning("perfect_fit", "The model fits every row exactly. Is the target computed from its terms?")
        if (self.family == "poisson" or coding.trials) and self.dispersion > OVERDISPERSED:
            remedy = "Use --family negbin." if self.family == "poisson" else "Use --robust hc3, or --cluster."
            if chi2_tail(self.dispersion * self._cases_left, self._cases_left) < 0.01:
                yield warning(
                    "overdispersed",
                    f"{coding.target.name} varies {self.dispersion:,.1f} times as much as a {self.family} model "
                    f"allows, so its likelihood tests overstate the evidence. {remedy}",
                )
        if self.found.shape is not None and self.found.shape == largest_shape(self.fitter.likelihood):
            yield note("not_overdispersed", "The counts vary no more than Poisson ones, so --family poisson would do.")
        is_null = self._is_null[len(self._is_null) - len(rows) :]
        yield from coefficient_notes(
            [row for row, null in zip(rows, is_null, strict=True) if not null], sizes, self.sample
        )

    def _on_separation(self) -> Note:
        coding = self.sample.coding
        terms = list(dict.fromkeys(np.compress(self._is_infinite[1:], coding.column_terms()).tolist()))
        cause = f"{listed(terms)} {'separates' if len(terms) == 1 else 'separate'}"
        if self.family == "binomial":
            return warning(
                "separation",
                f"{cause} the outcomes: some rows are predicted with certainty, so the usual estimates are infinite. "
                "Those shown are Firth's, and the tests use the likelihood's upper limit.",
            )
        return warning(
            "separation",
            f"{cause} rows whose counts are all 0 from the rest, so some estimates are infinite and are not shown. "
            "Merge such a level with a like one.",
        )
