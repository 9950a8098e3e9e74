"""Calling the library for one command, and sending its result where it was asked to go."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import click
from rich.console import Console

from stepsel import api, progress
from stepsel.catalogue import Command
from stepsel.errors import UsageError
from stepsel.options.output import ReportOutput, RowsOutput
from stepsel.records.notes import is_warning
from stepsel.report import formats
from stepsel.report.document import visible
from stepsel.report.evidence import ROWS_ON_CLUSTER
from stepsel.report.glossary import FIELDS
from stepsel.report.saving import refuse_bad_destination, refuse_bad_folder, save
from stepsel.report.sections import document
from stepsel.report.tables import TABLES
from stepsel.report.terminal import draw
from stepsel.result import Result

FAILED_GATE, NOT_OPTIMAL = 3, 4


def say(message: str) -> None:
    with suppress(OSError):
        click.echo(visible(message), err=True)


def run_command(command: Command[...], parameters: dict[str, Any]) -> int:
    options = dict(parameters)
    report, file = options.pop("report", None), options.pop("file")
    inputs = [path for path in (report, file, options.get("validate")) if path is not None]
    if inputs.count("-") > 1:
        raise UsageError("Only one input can be standard input.")
    if options["scheduler"] is not None:
        import logging

        logging.disable()  # Dask logs a traceback for each failure that the error message then explains
    output = command.output(**{key: options.pop(key) for key in command.output.declared})
    if isinstance(output, RowsOutput):
        return _predict(report, file, output.output, options)

    assert isinstance(output, ReportOutput)
    _refuse_bad_output(output, inputs)
    if output.table == "residuals" and options["scheduler"] is not None:
        raise UsageError(ROWS_ON_CLUSTER)
    if options.get("interactive"):
        from stepsel.cli.interactive import asker

        options["interactive"] = asker(options.get("criterion"), reads_stdin="-" in inputs)
    with _progress_bar():
        result = api.run(command, file, options, report)
    _send(result, output, inputs)
    return _status(result)


def _refuse_bad_output(output: ReportOutput, inputs: list[str]) -> None:
    for path in output.output:
        refuse_bad_destination(path, inputs)
    wanted = [output.format, *map(formats.format_of, output.output)]
    for name in wanted:
        formats.require(name)
    if output.format == "docx" and sys.stdout.isatty():
        raise UsageError("A Word file cannot be shown in a terminal. Pass --output report.docx.")
    if output.figures is not None:
        refuse_bad_folder(output.figures)
    if output.table is not None and "csv" not in wanted:
        raise UsageError("--table has no effect without --format csv or an --output that ends in .csv.")
    if output.table is not None and output.table not in TABLES:
        raise UsageError(f"--table must be one of {', '.join(TABLES)}.")


def _send(result: Result, output: ReportOutput, inputs: list[str]) -> None:
    """Everything is rendered before anything is written, so that an error leaves no file."""
    wanted = set(map(formats.format_of, output.output))
    if output.format != "table":  # which is drawn for the terminal at hand
        wanted.add(output.format)
    texts = {name: result.to_bytes(name, output.table) for name in wanted}
    for path in output.output:
        save(path, [texts[formats.format_of(path)]], inputs)
    if output.figures is not None and not result.save_figures(output.figures):
        say("This report has no plots, so --figures wrote none.")
    with suppress(BrokenPipeError):  # a reader that leaves early must not hide a failed gate
        if output.format == "table":
            with (console := Console()).capture() as drawn:
                draw(document(result.report), console)
            sys.stdout.write(drawn.get())
            sys.stdout.flush()
        else:
            _write(texts[output.format])


def _write(content: bytes) -> None:
    """All of it, even where Python's output is unbuffered and a write may stop short."""
    rest = memoryview(content)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def _predict(report: str, file: str, output: str | None, options: dict[str, Any]) -> int:
    blocks = api.predict_csv(report, file, **options)
    if output is None:
        with _progress_bar(not sys.stdout.isatty()):
            for block in blocks:
                _write(block)
        return 0
    if not output.lower().endswith(".csv"):
        raise UsageError(f"--output {output}: predict writes CSV, so the name must end in .csv.")
    with _progress_bar():
        save(output, blocks, [report, file])
    return 0


def _status(result: Result) -> int:
    report = result.report
    for item in filter(is_warning, report["notes"]):
        say(f"Warning: {item['message']}")
    for gate in report.get("gates", []):
        if not gate["passed"]:
            value = "undefined" if gate["value"] is None else FIELDS["value"].text(gate["value"])
            found = "" if gate["requirement"] == "same terms" else f" (it is {value})"
            say(f"Requirement failed: {gate['requirement']}{found}.")
    if not result.passed:
        return FAILED_GATE
    return 0 if report.get("optimal", True) else NOT_OPTIMAL


@contextmanager
def _progress_bar(wanted: bool = True) -> Iterator[None]:
    with ExitStack() as listening:
        listening.callback(progress.announcer.reset, progress.announcer.set(say))
        if wanted and sys.stderr.isatty():
            from stepsel.cli.progress_bar import ProgressBar

            listening.callback(progress.listener.reset, progress.listener.set(ProgressBar().update))
        yield
