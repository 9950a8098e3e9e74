"""The commands, and the one place where errors become messages and exit codes."""

import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import Any, NoReturn

import click

from stepsel.catalogue import COMMANDS, Command
from stepsel.cli.options import options_of
from stepsel.errors import StepselError
from stepsel.version import VERSION


class ClickCommand(click.Command):
    """A command whose help lists its options under headings."""

    def __init__(self, command: Command[...]) -> None:
        self._command = command
        paths, inputs, example = (
            ["file"],
            "FILE is a CSV or other table, a folder or quoted pattern of them, or - for standard input.",
            command.name,
        )
        if command.takes_report:
            paths, example = ["report", "file"], f"{command.name} model.json"
            inputs = f"REPORT is a file that --output model.json wrote. {inputs}"
        arguments = [click.Argument([path], type=click.Path(allow_dash=True, readable=False)) for path in paths]
        super().__init__(
            command.name,
            params=list(arguments),
            context_settings={"allow_extra_args": True},
            short_help=command.summary,
            help=f"{command.summary}\n\n{inputs}\n\n\b\nExample:\n  stepsel {example} sample_data/{command.example}",
        )

    @cached_property
    def _grouped(self) -> list[tuple[str, click.Option]]:
        """Made on demand, as building every command's options would add 5 ms to each run."""
        return list(options_of(self._command))

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *(option for _, option in self._grouped)]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, options in groupby(self._grouped, key=lambda pair: pair[0]):
            with formatter.section(heading):
                formatter.write_dl([record for _, option in options if (record := option.get_help_record(ctx))])

    def invoke(self, ctx: click.Context) -> NoReturn:
        from stepsel.cli.running import run_command, say
        from stepsel.cli.startup import defer_unused_imports

        defer_unused_imports()
        if ctx.args:
            hint = " For several files, quote the pattern: 'folder/*.csv'." if os.path.isfile(ctx.args[0]) else ""
            ctx.fail(f"Got an unexpected extra argument ({ctx.args[0]}).{hint}")
        try:
            code = run_command(self._command, ctx.params)
        except BrokenPipeError:  # the reader has all that it wants
            code = 0
        except StepselError as error:
            say(f"Error: {error}")
            code = error.exit_code
        except OSError as error:
            say(f"Error: cannot write the output: {error.strerror or error}.")
            code = 1
        except MemoryError:
            say("Error: out of memory. Use fewer columns, or --jobs 1.")
            code = 1
        except KeyboardInterrupt:
            say("Interrupted.")
            code = 130
        ctx.exit(code)


class ClickGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of their use, not of the alphabet."""
        return list(self.commands)


cli = ClickGroup(
    "stepsel",
    commands=[ClickCommand(command) for command in COMMANDS.values()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    help="Choose a regression model from a CSV, and see how far the choice can be trusted.\n\n\b\nExample:\n"
    "  stepsel stepwise sample_data/smsa.csv --target Mortality --sle 0.1",
    epilog="Exit status: 0 a result; 1 unusable data; 2 wrong usage; 3 a requirement failed; 4 not proven optimal.",
)
click.version_option(VERSION, prog_name="stepsel")(cli)


def _terminate(number: int, _: Any) -> NoReturn:
    raise SystemExit(128 + number)  # unwinds, so that a half-written output file is removed


def _stand_in_for_closed_streams() -> None:
    """Else the next file opened would take a closed stream's number. Writing to this standard output is an error."""
    for number, name, flags in ((0, "stdin", os.O_RDONLY), (1, "stdout", os.O_RDONLY), (2, "stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, flags), number)
            if name != "stdin":
                setattr(sys, name, open(number, "w", closefd=False))  # noqa: SIM115


def run() -> NoReturn:
    """The program's entry point. The savings noted here are from a small `stepwise`, which takes about 450 ms."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # 8 ms: it starts no threads, which would only be held back
    gc.set_threshold(1_000_000)  # 50 ms: imports make many objects and no garbage
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # a library's warnings are for programmers
    _stand_in_for_closed_streams()
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
            signal.signal(number, _terminate)
    code = 0
    try:
        cli(prog_name="stepsel")
    except SystemExit as stop:
        code = stop.code if isinstance(stop.code, int) else 1
    except OSError as error:  # from Click, writing help or a usage error
        with suppress(OSError):
            click.echo(f"Error: cannot write the output: {error.strerror}.", err=True)
        code = 1
    os._exit(code)  # 100 ms: nothing is left to tear down, since output is flushed as it is written
