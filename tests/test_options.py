"""What the API makes of each option's value."""

import inspect
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from support import HALD, ROOT

import stepsel
from stepsel import catalogue
from stepsel.cli.main import ClickCommand
from stepsel.options.commands import FitOptions
from stepsel.options.declaring import MODEL, option
from stepsel.options.kinds import choice

COMMANDS = ["describe", "corr", "stepwise", "allsubsets", "compare", "stability", "predict", "check"]
ODD_VALUES = ["false", 5, 0.5, True, b"x", [None], {"a": None}, object(), float("nan"), np.arange(2), ""]


def keywords(command):
    parameters = inspect.signature(getattr(stepsel, command)).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_value_of_any_type_gives_a_result_or_an_error_of_ours(command):
    saved = [stepsel.fit(HALD, target="y")] if command in ("predict", "check") else []
    base = {key: value for key, value in {"target": "y", "resamples": 10}.items() if key in keywords(command)}
    refused = 0
    for key in keywords(command):
        for value in ODD_VALUES:
            try:
                getattr(stepsel, command)(*saved, HALD, **base | {key: value})
            except stepsel.StepselError:
                refused += 1
    assert refused > 0.7 * len(keywords(command)) * len(ODD_VALUES)


@pytest.mark.parametrize(
    "given",
    [{"no_intercept": "false"}, {"squares": "no"}, {"sep": 5}, {"max_terms": True}, {"interactive": lambda _: "stop"}],
    ids=lambda given: next(iter(given)),
)
def test_a_value_of_the_wrong_type_is_refused(given):
    with pytest.raises(stepsel.UsageError):
        stepsel.stepwise(HALD, target="y", **given)


def test_numpy_values_are_taken():
    result = stepsel.forward(HALD, target="y", no_intercept=np.True_, squares=np.False_, max_terms=np.int64(1))
    assert (result.coefficients.name.tolist(), result.report["settings"]["squares"]) == (["x2"], False)


def test_a_type_checker_knows_each_function_s_keywords(tmp_path):
    lines = [
        "import stepsel",
        "stepsel.stepwise('a.csv', target='y', sle=0.1, exclude=['a'], cv='loo').terms[0].upper()",
        "stepsel.predict('m.json', 'a.csv', interval='prediction').head()",
        "stepsel.stepwise('a.csv', target='y', sle='high')",
        "stepsel.fit('a.csv', target='y', sle=0.1)",
        "stepsel.fit('a.csv')",
    ]
    (script := tmp_path / "use.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", script, "stepsel"]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"use.py:(\d+): error", found) == ["4", "5", "6"]


def test_one_declaration_makes_an_option_everywhere():
    class WithColour(FitOptions):
        colour: str = option(MODEL, choice("red", "blue"), "Paint it.", "red")

    command = replace(catalogue.FIT, options=WithColour)
    assert "--colour NAME" in CliRunner().invoke(ClickCommand(command), ["--help"]).stdout
    done = CliRunner().invoke(ClickCommand(command), [str(HALD), "-t", "y", "--colour", "BLUE", "--format", "json"])
    assert WithColour.restored(json.loads(done.stdout)["settings"]).colour == "blue"
    with pytest.raises(stepsel.UsageError, match="--colour must be one of red, blue"):
        command.parse({"target": "y", "colour": "green"})


@pytest.mark.parametrize("command", catalogue.COMMANDS)
def test_help_opens_with_a_few_options_and_lists_each_once(run, command):
    text = run(command, "--help").stdout
    first = text.partition("Most used:")[2].partition("\n\n")[0]
    assert "--output" in first
    assert len(re.findall(r"^  -", first, re.MULTILINE)) <= 7
    flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
    assert flags[0] in first
    assert len(flags) == len(set(flags)) > len(keywords(command))
