"""The declared options as Click sees them. What values are right is the library's business."""

from collections.abc import Iterator
from typing import Any

import click

from stepsel.catalogue import Command
from stepsel.cli.completion import complete_columns
from stepsel.options.declaring import HEADINGS, Option

_TYPES = {"text": str, "whole": int, "number": float, "path": click.Path(readable=False)}


def options_of(command: Command[...]) -> Iterator[tuple[str, click.Option]]:
    """Each option of a command, with the heading that it stands under in the help."""
    groups = {key: group for group in (command.option_class, command.output) for key in group.declared}
    common = command.common.split()
    others = (key for key in groups if key not in common)
    for key in (*common, *sorted(others, key=lambda key: HEADINGS.index(groups[key].declared[key].heading))):
        declaration = groups[key].declared[key]
        heading = "Most used" if key in common else command.headings.get(declaration.heading, declaration.heading)
        yield heading, _click_option([*groups[key].flags(key), key], declaration)


def _click_option(names: list[str], declaration: Option) -> click.Option:
    kind = declaration.kind
    if kind.typed_as == "switch":
        return click.Option(names, is_flag=True, help=declaration.help)

    def complete_choices(_context: Any, _parameter: Any, typed: str) -> list[str]:
        return [choice for choice in kind.choices if choice.startswith(typed)]

    return click.Option(
        names,
        metavar=kind.metavar,
        help=declaration.help,
        type=_TYPES[kind.typed_as],
        multiple=kind.is_repeatable,
        shell_complete=complete_columns if kind.names_columns else complete_choices if kind.choices else None,
    )
