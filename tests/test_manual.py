import doctest
import re
import shlex
import shutil

import pytest
from manual import CONSOLE, EXAMPLE, PAGES, REFERENCE, matches, output_of, reference, workspace
from support import ROOT, SCHEMA, SMSA

import stepsel
from stepsel.catalogue import COMMANDS
from stepsel.cli.options import options_of
from stepsel.report.tables import TABLES

DOCS = ROOT / "docs"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text()], ids=lambda page: page.name
)
def test_the_examples_give_the_output_shown(page, tmp_path):
    if "| jq " in page.read_text() and not shutil.which("jq"):
        pytest.skip("needs jq on PATH")
    folder = workspace(tmp_path)
    for block in CONSOLE.findall(page.read_text()):
        for command, shown in EXAMPLE.findall(block):
            output = output_of(command, folder)
            assert matches(shown, output), f"{command}\n{output}"


def test_an_example_that_fails_inside_a_pipe_is_caught(tmp_path):
    with pytest.raises(RuntimeError, match="status 1"):
        output_of("stepsel describe nowhere.csv | cat", tmp_path)


def test_every_note_has_a_test():
    source, tests = ("".join(p.read_text() for p in (ROOT / part).rglob("*.py")) for part in ("stepsel", "tests"))
    assert [code for code in re.findall(r'(?:note|warning)\(\s*"(\w+)"', source) if f'"{code}"' not in tests] == []


def test_the_python_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(workspace(tmp_path))
    text = (DOCS / "python.md").read_text().replace("```", "\n") + stepsel.__doc__
    examples = doctest.DocTestParser().get_doctest(text, {}, "python.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert (failed, attempted > 10) == (0, True)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example_that_runs_and_options_that_the_reference_lists(run, tmp_path, monkeypatch, command):
    monkeypatch.chdir(workspace(tmp_path))
    stepsel.stepwise(SMSA, target="Mortality", sle=0.1).save("model.json")
    shown = run(command, "--help").stdout
    example = re.search(r"Example:\n +stepsel (.*)", shown)[1]
    assert run(*shlex.split(example)).exit_code == 0
    assert set(re.findall(r"--[a-z-]+", shown)) <= set(re.findall(r"--[a-z-]+", (DOCS / "commands.md").read_text()))


def test_the_option_reference_is_current():
    assert REFERENCE.search((DOCS / "commands.md").read_text())[0] == reference()


def test_every_option_that_the_docs_name_exists():
    real = {name for command in COMMANDS.values() for _, option in options_of(command) for name in option.opts}
    foreign = {"--help", "--version", "--hypothesis-profile", "--host", "--nworkers", "--nthreads"}
    for page in PAGES:
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", page.read_text())) <= real | foreign, page.name


def test_every_table_field_and_note_is_documented():
    documented = set(re.findall(r"\w+", (DOCS / "reports.md").read_text()))
    fields = {name for record in (SCHEMA, *SCHEMA["$defs"].values()) for name in record["properties"]}
    source = "".join(path.read_text() for path in (ROOT / "stepsel").rglob("*.py"))
    assert fields | set(TABLES) | set(re.findall(r'(?:note|warning)\(\s*"(\w+)"', source)) <= documented


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
