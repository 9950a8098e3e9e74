"""Least squares as a `FittedModel`. What needs statsmodels is imported only when it is asked for."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from stepsel.arrays import Floats
from stepsel.design.sample import Batch, Sample
from stepsel.design.terms import TermList
from stepsel.design.transforms import smearing_terms
from stepsel.linalg.triangle import Triangle
from stepsel.models.fitted import CLASSICAL, ErrorKind, RowFits, Summary
from stepsel.models.least_squares.criteria import Criteria
from stepsel.models.least_squares.inference import anova, coefficients, sequential, term_sizes, with_percentages
from stepsel.models.least_squares.predictor import LinearPredictor, LinearScorer
from stepsel.models.least_squares.reducing import reduce_sample
from stepsel.models.least_squares.residuals import FULL_LEVERAGE, press_among, room_left, row_fits
from stepsel.models.least_squares.robust import cluster_root, hc3_root, wald_p_values
from stepsel.models.least_squares.solution import HasSolution, Solution
from stepsel.models.least_squares.term_tableau import TermTableau
from stepsel.models.notes import NO_HC3, coefficient_notes, on_transformed_target
from stepsel.records.model import Coefficient, Diagnostics, SequentialTest, TermSize
from stepsel.records.notes import Note, note, warning

LEAST_UNEXPLAINED = 1e-4  # of the target, by one term that is not made from it


def with_smearing(scorer: LinearScorer, sample: Sample) -> LinearScorer:
    """So that it gives the mean of a transformed target. `sample` has the rows that it was fitted on."""
    target = sample.coding.target
    if not target.transform:
        return scorer

    def of_batch(batch: Batch) -> Floats:
        residuals, weights = batch.matrix[-1] - scorer.predict(batch.matrix[:-1]), batch.weights_or_ones()
        return np.array([weights @ smearing_terms(target.transform, residuals), weights.sum()])

    total, weight = sum(sample.map(of_batch), np.zeros(2))
    return scorer._replace(transformed=target, smearing=float(total / weight))


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquaresModel(HasSolution):
    solution: Solution
    sample: Sample
    criteria: Criteria
    magnitudes: Floats  # of its own columns and the target

    @cached_property
    def scorer(self) -> LinearScorer:
        return with_smearing(self.solution.scorer, self.sample)

    def estimates(self) -> Floats:
        return self.solution.estimates(self.sample.coding)

    def coefficients(self, confidence: float = 0.95, errors: ErrorKind = CLASSICAL) -> list[Coefficient]:
        return self._coefficients(confidence, *self._covariance(errors))

    def sequential(self) -> list[SequentialTest]:
        return sequential(self.solution, self.sample.coding)

    def summary(self, confidence: float, errors: ErrorKind) -> Summary:
        solution, coding, triangle = self.solution, self.sample.coding, self.solution.triangle
        root, df = self._covariance(errors)
        independent = np.compress(solution.estimable[1:], solution.columns).tolist()
        press = press_among(triangle, self.sample, solution.columns, [independent])
        rows, sizes = self._coefficients(confidence, root, df), term_sizes(solution, coding)
        mean_weight = 1.0 if coding.weights is None else triangle.weight / triangle.n
        return Summary(
            self.criteria.fit_statistics([solution.sse], [solution.parameters], press)[0],
            anova(solution),
            rows,
            wald_p_values(solution, coding, root, df) if errors.is_robust else None,
            LinearPredictor(coding, self.scorer, root, solution.mse, df, mean_weight),
            list(self._notes(rows, sizes, has_errors=root is not None, has_press=not np.isnan(press[0]))),
            sizes,
        )

    def rows(self) -> RowFits:
        return row_fits(self.solution, self.sample)

    def diagnostics(self) -> Diagnostics:
        from stepsel.models.least_squares.diagnostics import diagnose

        return diagnose(self.solution, self.sample, self.rows())

    def refitted(self, sample: Sample) -> "LeastSquaresModel":
        triangle = Triangle.of(reduce_sample(sample), self.solution.triangle.intercept, self.magnitudes)
        criteria = Criteria(triangle, TermList.of(sample.coding.bases))
        return LeastSquaresModel(Solution.of(triangle, range(sample.coding.width)), sample, criteria, self.magnitudes)

    def to_statsmodels(self, errors: ErrorKind) -> Any:
        from stepsel.models.least_squares.export import as_statsmodels

        return as_statsmodels(self.solution, self.sample, errors)

    def _coefficients(self, confidence: float, root: Floats | None, df: int) -> list[Coefficient]:
        coding = self.sample.coding
        return with_percentages(coefficients(self.solution, coding, confidence, root, df), coding)

    def _covariance(self, errors: ErrorKind) -> tuple[Floats | None, int]:
        """Its root, and the degrees of freedom of t."""
        solution = self.solution
        if errors.clusters is not None:
            return cluster_root(solution, self.sample, errors.clusters, self._scores)
        if errors.hc3:
            return hc3_root(solution, self.sample, partial(self._scores, is_hc3=True)), solution.error_df
        return solution.root * np.sqrt(solution.mse), solution.error_df

    def _scores(self, batch: Batch, is_hc3: bool = False) -> Floats:
        rows = batch.weighted()
        residuals = rows[-1] - self.scorer.predict(rows[:-1]) if self.solution.sse else np.zeros(rows.shape[1])
        basis = rows[:-1].T @ self.solution.root
        result: Floats = basis * (residuals / room_left(np.vecdot(basis, basis)) if is_hc3 else residuals)[:, None]
        return result

    def _lone_explainer(self) -> str | None:
        """The term, if any, that explains nearly all of the target alone."""
        triangle, bases = self.solution.triangle, self.sample.coding.bases
        if not triangle.intercept or self.solution.sse > LEAST_UNEXPLAINED * triangle.sst:
            return None
        own = TermList.of(bases)
        gains = TermTableau.of(triangle.only(self.solution.columns), own, []).entries(np.arange(len(bases)))[1]
        best = int(np.nan_to_num(gains).argmax())
        return bases[best].name if gains[best] > (1 - LEAST_UNEXPLAINED) * triangle.sst else None

    def _notes(
        self, rows: list[Coefficient], sizes: list[TermSize], has_errors: bool, has_press: bool
    ) -> Iterator[Note]:
        if not has_errors:
            yield NO_HC3
        if self.solution.sse == 0:
            message = (
                "The model fits every row exactly, so there is nothing to test. Is the target computed from its terms?"
            )
            yield warning("perfect_fit", message)
        elif (term := self._lone_explainer()) is not None:
            target = self.sample.coding.target.name
            yield warning(
                "lone_explainer",
                f"{term} alone explains over 99.99% of {target}. Is it computed from {target}? If so, pass --exclude "
                f"{shlex.quote(term)}.",
            )
        yield from coefficient_notes(rows, sizes, self.sample)
        yield from on_transformed_target(self.sample.coding.target)
        if not has_press:
            fits = self.rows()
            lines = fits.lines[fits.leverages >= min(FULL_LEVERAGE, fits.leverages.max())]
            yield note(
                "leverage_one",
                f"PRESS and predicted R² are undefined: leverage is 1 at "
                f"{self.sample.table.positions.listed(lines.tolist())}. The model fits such a row exactly, as it "
                "does the only row of a level.",
            )
