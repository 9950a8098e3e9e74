"""A design: the candidate terms and the rows that they share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stepsel.arrays import Floats, Ints
from stepsel.design.bases import Product, uncentred
from stepsel.design.coding import Coding
from stepsel.design.names import Key, TermNames
from stepsel.design.sample import Sample
from stepsel.design.terms import TermList, Terms
from stepsel.errors import UsageError
from stepsel.records.data import DataSummary
from stepsel.records.notes import Note


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """What may be in a model, and on which rows. It is the same for every family and every search."""

    sample: Sample  # all the kept rows, coded with every term
    terms: TermList
    forced: Terms
    intercept: bool
    magnitudes: Floats  # (design columns + target,): how large the values were when they were rounded, before centring
    clusters: Ints | None  # for each row, numbered from 0
    moments: Ints | None  # for each row, its place in time, which rows may share
    summary: DataSummary
    notes: list[Note]
    name_parser: TermNames
    term_at: dict[Key, int]

    @property
    def coding(self) -> Coding:
        return self.sample.coding

    @cached_property
    def flat(self) -> "Design":
        """With no hierarchy. To mean the same without its parents, a product must be of uncentred columns."""
        if not len(self.terms.children):
            return self
        products = {j: basis for j, basis in enumerate(self.coding.bases) if isinstance(basis, Product)}
        multiplied = {variable for basis in products.values() for variable in basis.variables}
        coding = replace(self.coding, bases=tuple(uncentred(basis, multiplied) for basis in self.coding.bases))
        magnitudes = self.magnitudes.copy()
        for j, basis in products.items():
            magnitudes[self.terms.columns[j]] += np.prod([variable.magnitude for variable in basis.variables])
        return replace(
            self, sample=replace(self.sample, coding=coding), terms=TermList.of(coding.bases), magnitudes=magnitudes
        )

    def find(self, values: Iterable[str], option: str) -> list[int]:
        """The terms with these names."""
        found = []
        for name in self.name_parser.split(values):
            (key,) = self.name_parser.terms([name], option)
            if key not in self.term_at:
                raise UsageError(f"{option}: {name.strip()} is not among the candidates.")
            found.append(self.term_at[key])
        return found
