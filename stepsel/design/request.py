"""The model options, resolved to a table's columns."""

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stepsel.design.candidates import refuse_nested
from stepsel.design.dependence import role_column
from stepsel.design.names import Factor, Key, TermNames, parents_of
from stepsel.design.response import Response, response_of
from stepsel.errors import DataError, UsageError
from stepsel.io.names import NameIndex
from stepsel.io.table import Column, Table
from stepsel.options.design import ColumnOptions, DesignSpec


class Mentions(NamedTuple):
    """What a search asks of the design."""

    by_flag: Mapping[str, Sequence[str]] = {}  # terms that its own options name, which must therefore be built
    decide_rows: bool = False  # no model will have other terms, so other columns must cost no rows
    builds_up: bool = False  # from a small model, so the candidates may be far more than the rows
    is_flat: bool = False  # a term may be in without its parents


class Roles(NamedTuple):
    """The columns that are neither the target nor, unless they are named as such, candidates."""

    weights: Column | None
    exposure: Column | None
    trials: Column | None
    cluster: Column | None
    time: Column | None

    @classmethod
    def of(cls, table: Table, spec: DesignSpec, target: Column) -> "Roles":
        given = {**spec.numeric_roles(), "--cluster": spec.cluster, "--time": spec.time}
        columns: dict[str, Column | None] = dict.fromkeys(given)
        for flag, name in given.items():
            if name is not None:
                columns[flag] = (numeric_column if flag in spec.numeric_roles() else role_column)(table, name, flag)
            if columns[flag] is target:
                raise UsageError(f"{flag} cannot be the target.")
        return cls._make(columns.values())

    @property
    def columns(self) -> list[Column]:
        return [column for column in self if column is not None]


class Request(NamedTuple):
    """What the options ask for. Whole numbers are positions among the table's columns."""

    target: Column
    target_factor: Factor
    response: Response
    roles: Roles
    offered: list[Column]  # may become candidates
    named: set[int]  # are candidates whatever they hold
    deciding_rows: set[int] | None  # the only candidates whose gaps cost rows; None if all do
    factors: list[Factor]  # the plain terms of those offered
    references: dict[int, str]  # base levels, by column
    squared: list[Factor]
    curved: list[Factor]
    crossed: list[Factor]
    asked: set[Key]
    excluded: set[Key]
    names: TermNames


def numeric_column(table: Table, name: str, option: str) -> Column:
    column = table.columns[table.names.get(name, option)]
    table.refuse_faults([column], of_whole_columns_only=True)
    refuse_nested(column)
    if column.missing == table.rows:
        raise DataError(f"{option}: the column {column.name} has no values.")
    if column.is_text:
        place = table.place(table.first_line(column, 0), column)
        why = (
            f"is categorical here. To use its codes, pass --numeric {shlex.quote(column.name)}"
            if column.declared.kind == "categorical"
            else f"holds text, such as {column.labels[0]!r}"
        )
        raise DataError(f"{place}: {option} needs a column of numbers, but this one {why}.")
    table.refuse_faults([column])
    return column


def _target(table: Table, spec: DesignSpec, factor: Factor) -> tuple[Column, Response]:
    column = table.columns[factor.column]
    if not column.is_text:
        numeric_column(table, column.name, "--target")
    response = response_of(table, column, spec, is_transformed=bool(factor.transform))
    if response.outcomes is None:
        numeric_column(table, column.name, "--target")
    table.refuse_faults([column])
    return column, response


def split_reference(text: str, names: NameIndex) -> tuple[int, str]:
    """The column and level in COLUMN=LEVEL. Either may have an equals sign of its own; the longest name wins."""
    splits = [(text[:at], text[at + 1 :]) for at, character in enumerate(text) if character == "="]
    if not splits:
        raise UsageError(f"--reference {text}: give a column and its base level, as in region=east.")
    name, level = next((pair for pair in reversed(splits) if names.find(pair[0]) is not None), splits[0])
    return names.get(name, "--reference"), level


def offered_columns(table: Table, choice: ColumnOptions) -> tuple[list[Column], set[int]]:
    """Where no terms are built: the columns that the options leave, and those that were asked for by name."""
    named = set(table.names.get_all(choice.predictors, "--predictors"))
    numeric = set(table.names.get_all(choice.numeric, "--numeric"))
    excluded = table.namesakes(table.names.get_all(choice.exclude, "--exclude"))
    return [c for c in table.columns if c.index not in excluded and (not named or c.index in named)], named | numeric


def resolve(table: Table, spec: DesignSpec, mentions: Mentions) -> Request:
    logged = table.names.get_all(spec.log, "--log")
    names = TermNames((column.name for column in table.columns), logged)
    target, response = _target(table, spec, target_factor := names.factor(spec.target, "--target"))
    if target.index in logged and target_factor.transform != "log":
        raise UsageError(f"--log {target.name} has no effect: the target is {spec.target}.")
    roles, references = Roles.of(table, spec, target), _references(table, spec, names)
    built = {flag: names.factors(values, flag) for flag, values in spec.built_from().items()}
    treated = {
        "--log": logged,
        "--categorical": table.names.get_all(spec.categorical, "--categorical"),
        "--numeric": table.names.get_all(spec.numeric, "--numeric"),
        "--reference": list(references),
        **{flag: [factor.column for factor in each] for flag, each in built.items()},
    }
    required, asked, excluded = _named_terms(table, spec, mentions, names)
    factors = {parent for key in asked for parent in parents_of(key)}
    named = {factor.column for factor in factors}
    if target.index in named:
        raise UsageError(f"{target.name} is the target, so it cannot be a predictor too.")
    named = named.union(*treated.values())
    if not spec.predictors:
        by_default = {c.index for c in table.columns if c not in (target, *roles.columns)}
        by_default |= {c.index for c in (roles.cluster, roles.time) if c} & set().union(*treated.values())
        factors |= {own for own in map(names.own_factor, by_default) if (own,) not in excluded}
    offered = {factor.column for factor in factors}
    factors |= {factor for each in built.values() for factor in each if (factor,) not in excluded}
    _refuse_unsuited(table, target, treated, offered, factors)
    return Request(
        target,
        target_factor,
        response,
        roles,
        offered=[table.columns[j] for j in sorted(offered)],
        named=named,
        deciding_rows={factor.column for key in required for factor in key} if mentions.decide_rows else None,
        factors=sorted(factors),
        references=references,
        squared=built["--squares-of"],
        curved=built["--spline"],
        crossed=built["--interactions-of"],
        asked=asked,
        excluded=excluded,
        names=names,
    )


def _references(table: Table, spec: DesignSpec, names: TermNames) -> dict[int, str]:
    references: dict[int, str] = {}
    for column, level in (split_reference(text, names) for text in spec.reference):
        if references.setdefault(column, level) != level:
            raise UsageError(f"--reference gives {table.columns[column].name} two base levels. Keep one.")
    return references


def _named_terms(
    table: Table, spec: DesignSpec, mentions: Mentions, names: TermNames
) -> tuple[set[Key], set[Key], set[Key]]:
    """Those that some model must have; those and the other candidates that are named; and those that are excluded."""
    excluded = set(names.terms(spec.exclude, "--exclude"))
    whole_columns = (key[0].column for key in excluded if key == (names.own_factor(key[0].column),))
    excluded |= {(names.own_factor(j),) for j in table.namesakes(whole_columns)}

    def is_excluded(key: Key) -> bool:
        return key in excluded or any((parent,) in excluded for parent in parents_of(key))

    required = set()
    for flag, values in {"--include": spec.include, **mentions.by_flag}.items():
        for key in names.terms(values, flag):
            if is_excluded(key):
                raise UsageError(f"{table.columns[key[0].column].name} is in both {flag} and --exclude.")
            required.add(key)
    asked = required | {key for key in names.terms(spec.predictors, "--predictors") if not is_excluded(key)}
    return required, asked, excluded


def _refuse_unsuited(
    table: Table, target: Column, treated: Mapping[str, Sequence[int]], offered: set[int], factors: set[Factor]
) -> None:
    """`treated` has the columns that each option names. They must be candidates, and for some options numbers."""
    for flag, columns in treated.items():
        suits_target = flag in ("--log", "--numeric", "--categorical")
        if unused := [j for j in columns if j not in offered and not (suits_target and j == target.index)]:
            raise UsageError(f"{flag} {table.columns[unused[0]].name} has no effect: it is not a candidate.")
    numeric = [(flag, j) for flag in ("--log", "--squares-of", "--spline") for j in treated[flag]]
    for flag, j in [*numeric, *((f"{factor.transform}()", factor.column) for factor in factors if factor.transform)]:
        numeric_column(table, table.columns[j].name, flag)
