"""Building a design from a table and the options."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from stepsel.design.bases import OTHER_LEVEL, Basis, Variable, basis_of
from stepsel.design.built_terms import built_terms
from stepsel.design.candidates import choose_candidates
from stepsel.design.coding import Coding
from stepsel.design.dependence import cluster_of_each, moment_of_each
from stepsel.design.design import Design
from stepsel.design.levels import categorical
from stepsel.design.limits import WidthLimit
from stepsel.design.names import Factor, Key, parents_of
from stepsel.design.ranges import refuse_impossible_rows, refuse_undefined
from stepsel.design.request import Mentions, Request, resolve
from stepsel.design.response import constant_target
from stepsel.design.rows import KeptRows, data_summary, first_rows, gaps_beside, is_constant, keep_rows, varying
from stepsel.design.sample import Sample
from stepsel.design.terms import TermList
from stepsel.design.transforms import transformed
from stepsel.errors import DataError
from stepsel.io.remarks import remarks_on
from stepsel.io.table import Column, Table
from stepsel.options.design import DesignSpec
from stepsel.phrases import listed
from stepsel.records.data import Ignored
from stepsel.records.notes import Note, note, warning


def build_design(table: Table, spec: DesignSpec, mentions: Mentions) -> Design:
    request = resolve(table, spec, mentions)
    candidates, ignored, rows = _candidates_and_rows(table, request, spec)
    intercept, response, usable = not spec.no_intercept, request.response, {column.index for column in candidates}
    factors = [factor for factor in request.factors if factor.column in usable]
    *numbers, target = _numbers(table, rows, [*factors, request.target_factor], intercept)
    variables = {
        factor: categorical(table, column, rows.kept, spec, request.references.get(column.index))
        if (column := table.columns[factor.column]).is_text
        else number.variable
        for factor, number in zip(factors, numbers, strict=True)
    }
    limit = WidthLimit(rows.used, mentions.builds_up)
    limit.check(list(variables.values()), 0)
    bases: dict[Key, Basis] = {
        (f,): basis_of(variable, with_base_level=not intercept) for f, variable in variables.items()
    }
    built, on_knots = built_terms(table, rows.kept, variables, request, spec, limit)
    bases |= built
    term_at = {key: term for term, key in enumerate(bases)}
    parents = [() for _ in variables] + [tuple(sorted({term_at[each,] for each in parents_of(key)})) for key in built]
    terms = TermList.of(list(bases.values()), parents)
    if repeated := [name for name, count in Counter(terms.names).items() if count > 1]:
        raise DataError(f"Rename the column {repeated[0]}: a term that is built from other columns has that name too.")

    roles = request.roles
    weights, exposure, trials = (c.name if c else None for c in (roles.weights, roles.exposure, roles.trials))
    outcome = target.variable if response.family == "gaussian" else response.variable(request.target)
    coding = Coding(outcome, weights, tuple(bases.values()), response.family, exposure, trials)
    refuse_impossible_rows(coding, table, rows.kept)
    return Design(
        sample=Sample(coding, table, rows.kept),
        terms=terms,
        forced=terms.with_parents(term_at[key] for key in request.names.terms(spec.include, "--include")),
        intercept=intercept,
        magnitudes=coding.magnitudes({number.variable.name: number.spread for number in numbers}),
        clusters=None if roles.cluster is None else cluster_of_each(table, roles.cluster, rows.kept),
        moments=None if roles.time is None else moment_of_each(table, roles.time, rows.kept),
        summary=data_summary(table, rows, ignored),
        notes=[
            *table.notes,
            *remarks_on([*candidates, request.target]),
            *_on_saved_weight(table, request),
            *rows.notes,
            *_on_pooling(variables.values(), spec.min_level, bool(spec.reference)),
            *on_knots,
        ],
        name_parser=request.names,
        term_at=term_at,
    )


class _Centred(NamedTuple):
    variable: Variable
    spread: float


def _numbers(table: Table, rows: KeptRows, factors: list[Factor], intercept: bool) -> list[_Centred]:
    """Each factor as a number. For a column of text, only the name and spread have a meaning."""
    head = first_rows(table, rows.kept)[[factor.column for factor in factors]]
    for i, factor in enumerate(factors):
        if factor.transform:
            refuse_undefined(table, table.columns[factor.column], factor.transform, rows.kept)
            head[i] = transformed(factor.transform, head[i])
    # A value from the data, unlike a mean, is subtracted exactly from its neighbours.
    head.sort(axis=1)
    centres = head[:, head.shape[1] // 2].copy() if intercept else np.zeros(len(head))
    spreads = np.abs(np.subtract(head, centres[:, None], out=head), out=head).mean(axis=1)
    columns = (table.columns[factor.column] for factor in factors)
    return [
        _Centred(Variable(column.name, factor.transform, centre, unit=column.unit), 1.0 if column.is_text else spread)
        for factor, column, centre, spread in zip(factors, columns, centres.tolist(), spreads.tolist(), strict=True)
    ]


def _on_pooling(variables: Iterable[Variable], least: int | None, has_reference: bool) -> Iterator[Note]:
    if pooled := [variable.column for variable in variables if variable.is_pooled]:
        spared = ", unless named in --reference," if has_reference else ""
        message = f"Levels with under {least} rows{spared} were pooled as {OTHER_LEVEL} in {listed(pooled, 20)}."
        yield note("pooled_levels", message)


def _candidates_and_rows(
    table: Table, request: Request, spec: DesignSpec
) -> tuple[list[Column], list[Ignored], KeptRows]:
    target, gaps = request.target, gaps_beside(table, request.target)
    candidates, ignored = choose_candidates(
        table, request.offered, request.named, gaps, spec.max_missing, spec.missing_as_level
    )
    costly = [column for column in candidates if not (spec.missing_as_level and column.is_text)]
    bystanders = [] if request.deciding_rows is None else [c for c in costly if c.index not in request.deciding_rows]
    needed = [column for column in costly if column not in bystanders]
    needed = list(dict.fromkeys([*needed, *request.roles.columns]))
    remedy = "" if spec.missing_as_level else ", or keep categorical ones with --missing-as-level"
    rows = keep_rows(table, target, needed, gaps, spec.allow_row_loss, remedy)
    for column in bystanders:
        if column.missing and np.isnan(table.values(column, rows.kept)).any():
            candidates.remove(column)
            ignored.append({"column": column.name, "reason": "in no model, and has missing values"})
    if rows.used < 2:
        raise DataError(f"{table.name} has only one usable row, and a regression needs more rows.")
    if is_constant(table, target, rows) and request.roles.exposure is None and request.roles.trials is None:
        raise constant_target(target)

    unnamed, constant = varying(table, [c for c in candidates if c.index not in request.named], rows)
    candidates = sorted([*unnamed, *(c for c in candidates if c.index in request.named)], key=lambda c: c.index)
    ignored += constant
    if not candidates:
        aside = listed([f"{item['column']} ({item['reason']})" for item in ignored])
        remedy = f" Set aside: {aside}. Name one in --predictors to use it." if ignored else ""
        raise DataError(f"{table.name} has no column to predict {target.name} from.{remedy}")
    return candidates, ignored, rows


def _on_saved_weight(table: Table, request: Request) -> Iterator[Note]:
    for column in table.columns:
        if column.declared.kind == "weight" and request.roles.weights is None:
            meaning = " SPSS counts a row that often; here a weight is a precision."
            yield warning(
                "saved_weight",
                f"The file is weighted by {column.name}, but this model is not. To weight it, pass --weights "
                f"{shlex.quote(column.name)}.{meaning if request.response.family in ('gaussian', 'gamma') else ''}",
            )
