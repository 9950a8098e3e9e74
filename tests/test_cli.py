import json
import os
import subprocess
import sys

import pytest
from support import CLEAN, HALD, PENGUINS, SMSA, STEPSEL, process, random_table

import stepsel
from stepsel.catalogue import COMMANDS

posix = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux devices and limits")


def modules_after(*arguments):
    script = f"from stepsel.cli.main import cli; import sys; cli({list(map(str, arguments))}, standalone_mode=False)"
    listing = subprocess.check_output([sys.executable, "-c", script + "; print(*sys.modules)"], text=True)
    return set(listing.splitlines()[-1].split())


def test_only_what_a_command_needs_is_imported():
    assert not modules_after("stepwise", "--help") & {"numpy", "scipy", "pandas", "pyarrow", "rich"}
    loaded = modules_after("stepwise", PENGUINS, "-t", "body_mass_g")
    assert "numpy" in loaded
    assert not loaded & {"pandas", "statsmodels", "numba", "matplotlib", "jinja2", "scipy.stats", "numpy.f2py.rules"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("stepwise", "--target"),
        ("stepwise -t Y --sle nan", "--sle must be"),
        ("stepwise -t y --sle 0.1 --criterion aic", "--sle has no effect"),
        ("forward -t y --sle 0.1 --sls 0.2", "--sls has no effect"),
        ("stepwise -t y --cv off --seed 3", "--seed has no effect"),
        ("stepwise -t y --cv 5 --holdout 0.2", "cannot be used together"),
        ("stepwise -t y --cv 99", "--cv 99 needs"),
        ("stepwise -t y --table steps", "--table has no effect"),
        ("fit -t y --format csv --table steps", "no table 'steps'"),
        ("stepwise -t y --sheet one", "--sheet has no effect"),
        ("stepwise -t y --encoding klingon", "unknown"),
        ("stepwise -t y -o report.pdf", "extension"),
        ("stepwise -t y -o nowhere/report.json", "folder does not exist"),
        ("stepwise -t y --interactive", "needs a terminal"),
        ("stepwise -t y --require __import__('os')", "write a statistic"),
        ("stepwise -t y --require size>1", "not a statistic"),
        ("allsubsets -t y --best 2 --top 2", "cannot be used together"),
        ("allsubsets -t y --min-size 9", "sizes run from"),
        ("stability -t y --method allsubsets --max-steps 2", "--max-steps has no effect"),
        ("compare -t y --model x1,x2", "give each model a name"),
        ("stability -t y --resamples 1000000000", "at most 1,000,000"),
        ("corr --top 2", "--top has no effect"),
    ],
)
def test_usage_errors(run, arguments, words):
    command, *options = arguments.split()
    done = run(command, HALD, *options)
    assert (done.exit_code, done.stdout) == (2, "")
    assert words in done.stderr


@pytest.mark.parametrize("command", [name for name in COMMANDS if name not in ("predict", "check")])
def test_unusable_data_is_exit_1_with_nothing_written(run, write, tmp_path, command):
    target = [] if command == "describe" else ["-t", "y"]
    done = run(command, write("x,y\n1,2\n3,4,5\n6,7\n8,9\n"), *target, "-o", tmp_path / "out.json")
    assert (done.exit_code, done.stdout, os.listdir(tmp_path)) == (1, "", ["data.csv"])
    assert "line 3" in done.stderr


@pytest.mark.parametrize(
    ("requirement", "status"),
    [
        ("adj_r2>=0.97", 0),
        (" r2 > .99 ", 3),
        ("rows_dropped==0", 0),
        ("mspr<1e9", 0),
        ("validation_r2>0.99", 3),
        ("BIC<28", 0),
    ],
)
def test_gates_set_the_status_and_still_write(run, tmp_path, requirement, status):
    done = run("backward", HALD, "-t", "y", "--require", requirement, "-o", tmp_path / "out.json")
    assert (done.exit_code, "Requirement failed" in done.stderr) == (status, bool(status))
    assert json.loads((tmp_path / "out.json").read_text())["gates"][0]["passed"] == (not status)


@posix
def test_output_never_overwrites_an_input(run, write, tmp_path):
    path = write(CLEAN.read_text())
    (link := tmp_path / "link.csv").symlink_to(path)
    assert run("fit", path, "-t", "y", "-o", link).exit_code == 2
    assert run("fit", CLEAN, "-t", "y", "--validate", path, "-o", path).exit_code == 2
    with path.open() as file:
        assert process("fit", "-", "-t", "y", "-o", path, stdin=file).returncode == 2
    with pytest.raises(stepsel.UsageError, match="overwrite the input"):
        stepsel.fit(path, target="y").save(path)
    assert path.read_text() == CLEAN.read_text()


@posix
def test_a_full_disk_leaves_the_old_file_and_a_message(write, tmp_path):
    import resource

    old = write("old", "out.json")
    done = process(
        "fit", HALD, "-t", "y", "-o", old, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
    )
    assert (done.returncode, old.read_text(), os.listdir(tmp_path)) == (1, "old", ["out.json"])
    assert done.stderr.startswith(b"Error: Cannot write")
    with open("/dev/full", "w") as full:
        done = process("fit", HALD, "-t", "y", stdout=full)
    assert (done.returncode, done.stderr) == (1, b"Error: cannot write the output: No space left on device.\n")


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--format", "json"], 0), (["--require", "r2>1"], 3)])
def test_a_closed_pipe_ends_quietly(options, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = process("fit", HALD, "-t", "y", *options, stdout=writer)
    os.close(writer)
    assert (done.returncode, bool(done.stderr)) == (status, bool(status))


def test_an_ascii_locale(clean, write):
    path = write(clean.rename(columns={"a": "인구"}))
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    table = process("allsubsets", path, "-t", "y", env=environment).stdout.decode("ascii")
    assert "Adj R2" in table
    assert r"\uc778\uad6c" in table
    assert (
        "인구"
        in json.loads(process("fit", path, "-t", "y", "--format", "json", env=environment).stdout)["model"]["terms"]
    )


def test_the_same_run_gives_the_same_bytes():
    arguments = ("stepwise", PENGUINS, "-t", "body_mass_g", "--interactions", "--cv", "5", "--format", "json")
    first, second = (process(*arguments, env=os.environ | {"PYTHONHASHSEED": seed}).stdout for seed in "12")
    assert first == second != b""


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("--target Mor", ["Mortality"]),
        ("-t Rain --exclude Poor,j", ["Poor,JanTemp", "Poor,JulyTemp"]),
        ("--criterion ai", ["aic", "aicc"]),
    ],
)
def test_completion_offers_column_names(line, offered):
    words = f"stepsel stepwise {SMSA.name} {line}"
    environment = {"_STEPSEL_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(len(words.split()) - 1)}
    done = process(env=os.environ | environment, cwd=SMSA.parent)
    assert done.stdout.decode().split() == [f"plain,{word}" for word in offered]


def at_a_terminal(arguments, typed=""):
    """Standard output, and all that reached the terminal."""
    import pty

    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    command = [*STEPSEL, *map(str, arguments)]
    with subprocess.Popen(command, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, env=environment) as child:
        os.close(terminal)
        os.write(screen, typed.encode())
        shown = b""
        try:
            while chunk := os.read(screen, 4096):
                shown += chunk
        except OSError:  # the terminal closed
            os.close(screen)
        return child.stdout.read().decode(), shown.decode()


@posix
def test_interactive_through_a_pseudo_terminal():
    typed = "undo\n\nundo\nx9\nX3\n\n-x3\nstop\n"
    output, shown = at_a_terminal(["stepwise", HALD, "-t", "y", "--interactive", "--format", "json"], typed)
    found = json.loads(output)
    steps = [(step["action"], step["term"], step["by_hand"]) for step in found["steps"]]
    assert steps == [("enter", "x3", True), ("remove", "x3", False), ("enter", "x3", True)]
    assert found["stop_reason"] == "stopped_by_hand"
    for words in ("Press Enter to enter x4", "no step to undo", "no column 'x9'", "22.80"):
        assert words in shown
    accepted, _ = at_a_terminal(["backward", HALD, "-t", "y", "--interactive"], "x1\n\n\n\n")
    assert "- x1 (by hand)" in accepted


@posix
def test_progress_shows_on_a_terminal_only(write):
    arguments = [
        "stability",
        write(random_table(0)),
        "-t",
        "y",
        "--resamples",
        "1000000",
        "--time-limit",
        "1.5",
        "--format",
        "csv",
    ]
    assert "Resampling" in at_a_terminal(arguments)[1]
    assert b"Resampling" not in process(*arguments).stderr


@posix
def test_past_the_limits_is_refused_under_a_cap_on_memory(write):
    import resource

    path = write(random_table(0, rows=20, numbers=1500))
    capped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))}
    done = process("forward", path, "-t", "y", "--interactions", "--jobs", "1", **capped)
    assert (done.returncode, b"at most 100,000" in done.stderr) == (1, True)
