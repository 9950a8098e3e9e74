"""Reading a table for a purpose: telling the reader what is known of its columns."""

from collections.abc import Mapping, Sequence
from typing import Any

from stepsel.design.coding import Coding
from stepsel.design.names import TermNames, without_call
from stepsel.design.request import Mentions, split_reference
from stepsel.errors import UsageError
from stepsel.io.blocks import column_names
from stepsel.io.filters import columns_tested
from stepsel.io.hints import ColumnHints
from stepsel.io.read import open_source, read_table
from stepsel.io.remarks import remarks_on
from stepsel.io.table import Table
from stepsel.options.design import ColumnOptions, DesignSpec
from stepsel.options.reading import ReadOptions, RowOptions
from stepsel.records.notes import Note


def read_for_design(
    data: Any, reading: ReadOptions, rows: RowOptions, spec: DesignSpec, mentions: Mentions, shares_options: bool
) -> Table:
    roles = {"--target": spec.target, **spec.numeric_roles(), "--cluster": spec.cluster, "--time": spec.time}
    terms = {"--include": spec.include, **mentions.by_flag, "--log": spec.log, **spec.built_from()}
    return read_columns(data, reading, rows, spec, roles, terms, spec.reference, shares_options)


def read_columns(
    data: Any,
    reading: ReadOptions,
    rows: RowOptions,
    choice: ColumnOptions,
    roles: Mapping[str, str | None] = {},
    terms: Mapping[str, Sequence[str]] = {},
    references: Sequence[str] = (),
    shares_options: bool = False,
) -> Table:
    """`roles` and `terms` are the single columns and the lists that other options name, by their flags."""
    given_roles = {flag: name for flag, name in roles.items() if name is not None}
    also_used = [*given_roles.values(), *(name for values in terms.values() for name in values)]
    hints = _hints(roles.get("--target"), choice.predictors, also_used, unused=[*choice.exclude, *choice.categorical])
    sides = [name for flag, name in given_roles.items() if flag in ("--weights", "--exposure", "--trials")]
    hints = _also_using(hints, sides, rows)._replace(
        verbatim=choice.categorical,
        numbers=choice.numeric,
        identifiers=[name for flag, name in given_roles.items() if flag == "--cluster"],
        shares_options=shares_options,
    )
    with open_source(data, reading, hints) as source:
        # A misspelling should not have to wait for a large file to be read.
        names = TermNames(header := column_names(source))
        amounts = [names.factor(name, flag).column for flag, name in given_roles.items()]
        amounts += names.columns_in(
            name for flag in ("--log", "--squares-of", "--spline") for name in terms.get(flag, ())
        )
        based = [split_reference(text, names)[0] for text in references]
        chosen = {"--predictors": choice.predictors, "--exclude": choice.exclude, "--categorical": choice.categorical}
        if both := set(names.get_all(choice.numeric, "--numeric")) & {*names.columns_in(choice.categorical), *based}:
            other = "--reference" if min(both) in based else "--categorical"
            raise UsageError(f"{source.header[min(both)]} is in both --numeric and {other}.")
        for flag, values in (chosen | dict(terms)).items():
            names.terms(values, flag)
        hints = hints._replace(amounts=[header[j] for j in amounts], text=[header[j] for j in based])
        return read_table(source, reading, hints, rows)


def hints_for_coding(coding: Coding, decimal: str | None, choice: ColumnOptions) -> ColumnHints:
    """New rows are read with each column of the kind that it had, and may well have the old rows' decimal mark."""
    needed = [*(variable.column for variable in coding.variables), *coding.side_columns]
    return _hints(coding.target.column, needed, [coding.target.column], unused=choice.categorical)._replace(
        verbatim=choice.categorical,
        text=[v.column for v in (*coding.variables, coding.target) if v.levels is not None],
        numbers=[
            *(v.column for v in (*coding.variables, coding.target) if v.levels is None),
            *coding.side_columns,
            *choice.numeric,
        ],
        earlier_decimal=decimal,
    )


def read_new_rows(data: Any, reading: ReadOptions, hints: ColumnHints, rows: RowOptions | None = None) -> Table:
    with open_source(data, reading, hints if rows is None else _also_using(hints, [], rows)) as source:
        return read_table(source, reading, hints, rows)


def notes_on_new_rows(coding: Coding, table: Table) -> list[Note]:
    """What was left out of them, and any units that the old rows did not have. Each names the file."""
    bare = (table.names.find(v.column) for v in (*coding.variables, coding.target) if v.levels is None and not v.unit)
    notes = [*table.notes, *remarks_on(table.columns[j] for j in bare if j is not None)]
    return [{**item, "message": f"{table.short_name}: {item['message']}"} for item in notes]


def _hints(
    target: str | None, predictors: Sequence[str], also_used: Sequence[str], unused: Sequence[str]
) -> ColumnHints:
    def in_use(header: list[str]) -> set[int]:
        names = TermNames(header)
        used = names.columns_in([*predictors, *also_used]) if predictors else {j for j, n in enumerate(header) if n}
        return used - {names.find(name) for name in names.split(unused)}

    return ColumnHints(
        expected=[each for name in (target, *predictors) if name for each in (name, without_call(name))], in_use=in_use
    )


def _also_using(hints: ColumnHints, sides: Sequence[str], rows: RowOptions) -> ColumnHints:
    """The numbers of these columns, and of those that filter the rows, count even if they are no candidates."""

    def in_use(header: list[str]) -> set[int]:
        names = TermNames(header)
        return hints.in_use(header) | names.columns_in(sides) | columns_tested(rows.where, names)

    return hints._replace(in_use=in_use)
