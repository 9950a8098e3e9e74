"""Errors on rows that played no part in selecting or fitting."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from stepsel.assess.leaving_out import going_forward, leaving_out_each
from stepsel.assess.scoring import Errors, score
from stepsel.design.coding import Coding
from stepsel.design.folds import Folds
from stepsel.design.sample import Sample
from stepsel.errors import DataError
from stepsel.models.fitted import FittedModel, Scorer
from stepsel.models.protocols import Partition, Problem
from stepsel.records.model import Coefficient
from stepsel.records.trust import RefittedCoefficient, Scheme
from stepsel.select.selector import Selection

# How some models were arrived at, to be repeated on other rows.
Choose: TypeAlias = Callable[[Problem], Sequence[Selection]]


class Scores(NamedTuple):
    kind: Literal["file", "holdout", "cv"]
    errors: Errors
    rows_offered: int
    scheme: Scheme | None = None
    folds: int = 0
    failed_folds: int = 0
    is_tuning: bool = False  # these folds also chose the penalty


class CrossValidation(NamedTuple):
    folds: Folds
    partition: Partition | None  # by those folds, unless they go forwards

    @classmethod
    def of(cls, problem: Problem, folds: Folds) -> "CrossValidation":
        return cls(folds, None if folds.scheme == "forward" else problem.split(folds.of_rows))

    @property
    def repeats(self) -> int:
        return self.folds.number

    def scores(self, problem: Problem, models: Sequence[Selection], choose: Choose) -> Scores:
        """Choose and fit the models afresh for each fold, on other rows, and score that fold."""
        folds = self.folds

        def scorers_of(rest: Problem) -> list[Scorer]:
            return [selection.fitted(rest).scorer for selection in choose(rest)]

        if self.partition is None:
            scorers = list(going_forward(problem, folds, scorers_of, "Cross-validating"))
        else:
            scorers = list(leaving_out_each(self.partition, folds.number, scorers_of, "Cross-validating"))
        return fold_scores(problem, folds, scorers, len(models))


def fold_scores(problem: Problem, folds: Folds, scorers: Sequence[Sequence[Scorer] | None], count: int) -> Scores:
    """Each fold has `count` scorers, or none if it failed."""
    candidates = problem.design.terms
    used = candidates.owners_of({column for own in scorers for scorer in own or () for column in scorer.columns})
    errors = score(problem.sample.only(used), candidates.columns_of(used), [*scorers, None], count, folds.of_rows)
    offered = int((folds.of_rows < folds.number).sum())
    return Scores("cv", errors, offered, folds.scheme, folds.number, sum(found is None for found in scorers))


class NewRows(NamedTuple):
    """Rows that were held out, or come from another file."""

    kind: Literal["file", "holdout"]
    coded_with: Callable[[Coding], Sample]  # gives those of them that have all that the coding needs
    rows_offered: int
    scheme: Scheme | None = None
    repeats: int = 0

    def scores(self, problem: Problem, models: Sequence[Selection], choose: Choose) -> Scores:
        used = problem.design.terms.with_parents(term for selection in models for term in selection.terms)
        sample = self.coded_with(problem.design.coding.only(used))
        scorers = [selection.fitted(problem).scorer for selection in models]
        errors = score(sample, problem.design.terms.columns_of(used), [scorers], len(models))
        return Scores(self.kind, errors, self.rows_offered, self.scheme)

    def refit(self, model: FittedModel, reported: Sequence[Coefficient]) -> list[RefittedCoefficient]:
        """The model's coefficients beside those of the same terms on these rows, if they are enough."""
        sample = self.coded_with(model.sample.coding)
        if sample.n <= model.estimable.sum():
            return []
        try:
            again = model.refitted(sample)
        except DataError:  # as where they have only one outcome
            return []
        # If either side lacks a level, the coefficients that involve it are different contrasts on the two sides.
        differs = again.redefined(model.estimable) | model.redefined(again.estimable)
        return [
            {
                "name": old["name"],
                "estimate": old["estimate"],
                "std_error": old["std_error"],
                "new_estimate": None if is_other else new["estimate"],
                "new_std_error": None if is_other else new["std_error"],
            }
            for old, new, is_other in zip(
                reported, again.coefficients(), differs[len(differs) - len(reported) :], strict=True
            )
        ]
