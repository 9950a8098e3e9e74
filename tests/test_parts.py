"""Folders and patterns of files give the answer of one file, on this machine and on a real Dask cluster."""

import gzip
import io
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import HALD, STEPSEL, VALIDATOR, noise, note_codes, process, random_table, seeds

import stepsel
from stepsel.io import read


def survey(rows=240):
    """Sorted, so that the first parts lack levels that the later ones have."""
    frame, random = random_table(5, rows, 4, 2).round(4), np.random.default_rng(1)
    frame.loc[random.random(rows) < 0.03, "x2"] = np.nan
    z = (frame.y - frame.y.mean()) / frame.y.std()
    return frame.assign(
        won=np.where(z + random.logistic(size=rows) > 0, "yes", "no"),
        visits=random.negative_binomial(3, 3 / (3 + np.exp(1 + z / 2))),
        cost=random.gamma(4, np.exp(z / 3)).round(3),
        w=random.integers(1, 4, rows),
        firm=random.permutation(rows) % 24,
    ).sort_values("g0", ascending=False, kind="stable")


def dealt(frame, folder, cuts, suffix=".csv", **options):
    folder.mkdir(parents=True, exist_ok=True)
    for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(frame)], strict=True), 8):
        part, path = frame.iloc[start:end], folder / f"part-{number}{suffix}"
        part.to_parquet(path, index=False) if suffix == ".parquet" else part.to_csv(path, index=False, **options)
    return folder


def written(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


def flattened(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, item in items for key, leaf in flattened(item, f"{path}.{name}").items()}


def nearly(leaves):
    return {key: approx(leaf, rel=1e-7, abs=1e-9) if isinstance(leaf, float) else leaf for key, leaf in leaves.items()}


def assert_same(found, expected):
    VALIDATOR.validate(found.report)
    ours, theirs = (
        {
            key: value
            for key, value in flattened(result.report).items()
            if not key.endswith((".file", ".files", ".sha256", ".line")) and "covariance_root" not in key
        }
        for result in (found, expected)
    )
    assert ours == nearly(theirs)


X = {"predictors": "x0,x1,x2,x3,g0,g1"}
JOBS = [
    ("describe", {}),
    ("corr", {"target": "y"}),
    ("corr", {"pairwise": True, "method": "spearman"}),
    ("stepwise", {"target": "y", **X, "spline": "x1", "weights": "w", "where": "x0>-2", "diagnostics": True}),
    ("backward", {"target": "log(cost)", **X, "robust": "hc3", "holdout": 0.2, "min_level": 70}),
    ("stepwise", {"target": "won", **X, "cluster": "firm", "cv": 2}),
    ("forward", {"target": "visits", **X, "family": "poisson", "exposure": "w", "time": "firm", "cv": 2}),
    ("forward", {"target": "visits", "predictors": "x0,g0", "family": "negbin", "holdout": 0.3}),
    ("allsubsets", {"target": "cost", "predictors": "x0,x3,g0", "family": "gamma", "cv": 2}),
    ("allsubsets", {"target": "y", **X}),
    ("lasso", {"target": "y", **X, "cv": 2}),
    ("lasso", {"target": "won", **X, "tuning_folds": 2}),
    ("compare", {"target": "y", **X, "cv": 2}),
]


@pytest.mark.parametrize(("command", "options"), [*JOBS, ("stability", {"target": "y", **X, "resamples": 10})])
def test_a_folder_gives_the_answer_of_one_file(command, options, tmp_path, write):
    call, frame = getattr(stepsel, command), survey()
    assert_same(call(dealt(frame, tmp_path / "parts", [1, 50, 50, 170]), **options), call(write(frame), **options))


@settings(max_examples=15)
@given(seeds, st.lists(st.integers(0, 40), max_size=4), st.sampled_from([".csv", ".csv.gz", ".parquet"]))
def test_no_way_of_cutting_changes_the_answer(tmp_path_factory, seed, cuts, suffix):
    frame, folder = random_table(seed, 40, 3, 2).round(3), tmp_path_factory.mktemp("cut")
    whole = stepsel.stepwise(dealt(frame, folder / "one", [], suffix) / f"part-8{suffix}", target="y")
    assert_same(stepsel.stepwise(dealt(frame, folder / "many", sorted(cuts), suffix), target="y"), whole)


def test_a_pattern_names_the_parts_and_clutter_is_passed_over(tmp_path, run, report, write):
    folder = dealt(frame := survey(), tmp_path / "parts", [100])
    for name, text in {"_SUCCESS": "", ".part-8.csv.crc": "crc", "part-99.csv": ""}.items():
        (folder / name).write_text(text)
    expected = report("fit", write(frame), "--target", "y")["model"]["fit"]
    assert report("fit", folder, "--target", "y")["model"]["fit"] == approx(expected)
    (folder / "README.md").write_text("About these files")
    assert "README.md" in run("fit", folder, "--target", "y").stderr
    found = report("fit", folder / "part-*.csv", "--target", "y")
    assert (found["model"]["fit"], found["data"]["reading"]["files"]) == (approx(expected), 2)
    assert "matches no file" in run("fit", folder / "*.tsv", "--target", "y").stderr
    assert "quote the pattern" in run("fit", folder / "part-8.csv", folder / "part-9.csv", "--target", "y").stderr
    before = (folder / "part-9.csv").read_bytes()
    assert "overwrite" in run("fit", folder / "*.csv", "--target", "y", "--output", folder / "part-9.csv").stderr
    assert (folder / "part-9.csv").read_bytes() == before


def test_the_folders_of_a_hive_data_set_are_columns(tmp_path):
    frame = random_table(3, 90, 2).assign(
        year=[2019, 2020, 2021] * 30, area=["north/east"] * 50 + ["a b"] * 35 + [None] * 5
    )
    frame.to_parquet(tmp_path / "set", partition_cols=["year", "area"], index=False)
    found, expected = (stepsel.fit(data, target="y") for data in (tmp_path / "set", frame))
    assert found.coefficients.name.tolist() == expected.coefficients.name.tolist()
    assert found.coefficients.estimate.to_numpy() == approx(expected.coefficients.estimate.to_numpy())
    assert found.report["data"]["rows_dropped"] == 5
    predicted = pd.read_csv(io.BytesIO(b"".join(stepsel.predict_csv(found, tmp_path / "set"))))
    assert predicted.prediction.to_numpy() == approx(expected.predict(predicted).prediction_new.to_numpy(), nan_ok=True)


def test_a_key_has_a_decimal_point_and_stays_with_its_folder(tmp_path):
    frame = noise(60, 1).round(2).assign(rate=np.repeat([0.5, 1.125, 2.0], 20))
    for rate, part in frame.groupby("rate"):
        dealt(part.drop(columns="rate"), tmp_path / f"rate={rate}", [], sep=";", decimal=",")
    found, expected = (stepsel.fit(data, target="y") for data in (tmp_path, frame))
    assert found.coefficients.estimate.tolist() == approx(expected.coefficients.estimate.tolist())
    for one in (tmp_path / "rate=1.125", tmp_path / "rate=1.125" / "*.csv"):
        predicted = pd.read_csv(io.BytesIO(b"".join(stepsel.predict_csv(found, one))))
        assert set(predicted.rate) == {1.125}
        assert predicted.prediction.tolist() == approx(expected.predict(frame[20:40]).prediction.tolist())


def test_no_part_counts_twice_and_blank_ones_not_at_all(tmp_path):
    folder = dealt(frame := noise(30, 1), tmp_path / "parts", [10])
    (folder / "latest.csv").symlink_to("part-9.csv")
    (folder / "self").symlink_to(".")
    written(folder, blank="\n")
    (folder / "empty.csv.gz").write_bytes(gzip.compress(b""))
    result = stepsel.fit(folder, target="y")
    assert result.residuals().file.value_counts().to_dict() == {"part-9.csv": 20, "part-8.csv": 10}
    with pytest.raises(stepsel.UsageError, match="take it for data"):
        result.save(folder / "report.json")
    frame[10:].to_csv(folder / "part-9.csv.gz", index=False)
    with pytest.raises(stepsel.DataError, match="packed and unpacked"):
        stepsel.fit(folder, target="y")


@pytest.mark.parametrize(("suffix", "name"), [(".parquet", "00000{}_0"), (".csv", "sales.2024-0{}")])
def test_parts_need_no_extension(tmp_path, suffix, name):
    for number, path in enumerate(sorted(dealt(frame := noise(30, 1), tmp_path, [10], suffix).iterdir())):
        path.rename(tmp_path / name.format(number))
    assert stepsel.fit(tmp_path, target="y").fit.sse[0] == approx(stepsel.fit(frame, target="y").fit.sse[0])


def test_a_part_that_changes_between_two_readings_is_refused(tmp_path, monkeypatch):
    dealt(frame := noise(30, 1), tmp_path, [10])

    def left_out(*arguments, real=read.left_out):
        frame[11:].to_csv(tmp_path / "part-9.csv", index=False)
        return real(*arguments)

    monkeypatch.setattr(read, "left_out", left_out)
    with pytest.raises(stepsel.DataError, match=r"part-9\.csv changed during the run"):
        stepsel.fit(tmp_path, target="y", where="x1>-1")


def test_declared_levels_are_joined_in_order(tmp_path):
    frame = random_table(3, 60, 1).assign(
        size=pd.Categorical(["small", "medium", "large"] * 20, ["small", "medium", "large"])
    )
    found = stepsel.fit(dealt(frame.sort_values("size"), tmp_path, [20, 45], ".parquet"), target="y")
    assert found.coefficients.name.tolist()[2:] == ["size[medium]", "size[large]"]


def test_kinds_and_decimal_marks_are_decided_over_all_parts(tmp_path):
    written(
        tmp_path,
        a="y;x;zip;note\n1;1.250;10115;\n2;2.000;10115;\n4;3.500;20095;\n",
        b="zip;note;x;y\n01067;ok;900,5;3,5\n01067;ok;1.100,25;1,5\n20095;ok;700;2\n",
    )
    columns = stepsel.describe(tmp_path).columns.set_index("column")
    assert columns.kind.tolist() == ["numeric", "numeric", "categorical", "categorical"]
    assert (columns.loc["x", "max"], columns.loc["y", "mean"]) == (3500, approx(14 / 6))


def test_each_part_may_have_its_own_title_and_totals(tmp_path, write):
    frame = random_table(1, 30, 2).abs().round(2)
    for name, part in (("a", frame[:12]), ("b", frame[12:])):
        totals = ",".join(f"{total:.2f}" for total in part.sum())
        written(tmp_path, **{name: f"Export {name}\n\n{part.to_csv(index=False)}{totals}\n"})
    found = stepsel.fit(tmp_path / "?.csv", target="y")
    assert found.fit.sse[0] == approx(stepsel.fit(frame, target="y").fit.sse[0])
    assert "lines 16 of a.csv and 22 of b.csv" in found.notes.message[note_codes(found).index("totals_row")]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("y,z\n1.5,2\n2.5,3\n", r"b\.csv has no column 'x', but .*a\.csv has"),
        ("y,x,z\n1.5,2,3\n2.5,3,4\n", r"a\.csv has no column 'z', but .*b\.csv has"),
        ("y;x\n1,5;2\n2,5;3\n", r"b\.csv, column y: .*decimal commas.*a\.csv, column y"),
        ("y,x\n1.5,2\n2.5,oops\n", r"b\.csv, line 3, column x: 'oops' is not a number"),
        ("y,x\n1.5,20%\n2.5,30%\n", r"a\.csv, line 2, column x: 0.1 is bare, unlike '20%'"),
        ("y,x\n1.5,2\n2.5,-999\n", r"b\.csv, line 3, column x: is -999 a code"),
        ("y,x\n1.5,2\n2.5,3,4\n", r"b\.csv, line 3.*3 fields"),
    ],
)
def test_parts_that_disagree_are_named(tmp_path, second, message):
    written(tmp_path, a="y,x\n" + "".join(f"{i * i}.5,0.{i}\n" for i in range(1, 10)), b=second)
    with pytest.raises(stepsel.DataError, match=message):
        stepsel.fit(tmp_path, target="y")


def test_units_must_agree_across_parts(tmp_path):
    rows = "".join(f"{i * i},{i} {{0}}\n" for i in range(1, 15))
    written(tmp_path, a="y,x\n" + rows.format("kg") * 3, b="y,x\n" + rows.format("lb"))
    with pytest.raises(stepsel.DataError, match=r"b\.csv, line 2, column x: this value is in lb"):
        stepsel.fit(tmp_path, target="y")


def test_rows_are_reported_with_their_files(tmp_path):
    frame = noise(40, 2).round(3)
    frame.loc[25, "y"] = 30
    result = stepsel.fit(dealt(frame, tmp_path, [20]), target="y", diagnostics=True)
    assert result.influential_rows.iloc[0, :2].tolist() == ["part-9.csv", 7]
    assert result.residuals().set_index(["file", "line"]).residual.idxmax() == ("part-9.csv", 7)
    assert result.to_statsmodels().resid.idxmax() == "7 of part-9.csv"
    assert "7 of part-9.csv" in result.render("html")
    with pytest.raises(stepsel.UsageError, match="Use --where"):
        stepsel.fit(tmp_path, target="y", drop_lines="7")


def test_predict_and_check_read_parts(tmp_path, write, run):
    frame = survey()
    stepsel.stepwise(frame, target="y", **X).save(model := tmp_path / "model.json")
    folder = dealt(frame, tmp_path / "parts", [100, 100], sep=";")
    frame[200:].iloc[:, ::-1].to_csv(folder / "part-11.csv", index=False)
    frame[100:200].to_csv(folder / "part-10.csv", index=False)
    found, expected = (pd.read_csv(io.StringIO(run("predict", model, data).stdout)) for data in (folder, write(frame)))
    pd.testing.assert_frame_equal(found, expected)
    pd.testing.assert_frame_equal(stepsel.predict(model, folder), stepsel.predict(model, write(frame)))
    stepsel.stepwise(folder, target="y", **X).save(model)
    assert stepsel.check(model, folder).report["check"]["same_data"]


def test_dask_is_not_imported_without_a_scheduler(tmp_path):
    call = f"stepsel.stepwise({str(dealt(noise(30, 2), tmp_path, [9]))!r}, target='y')"
    code = f"import stepsel, sys; {call}; sys.exit('dask' in sys.modules or 'distributed' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


class Cluster:
    """Started on the loopback as the manual says."""

    def __init__(self, folder):
        self.folder, self.workers = folder, {}
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", "found.json")
        self.address = wait_for(lambda: json.loads((folder / "found.json").read_text())["address"])
        self.client = pytest.importorskip("distributed").Client(self.address, set_as_default=False)

    def _start(self, *arguments):
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        command = [Path(sys.executable).with_name("dask"), *arguments, *local]
        return subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def staff(self, count):
        """With workers that keep no rows for a pass, as with large data."""
        for _ in range(count - len(self.workers)):
            worker = self._start("worker", self.address, "--nthreads", "1", "--no-nanny")
            self.workers[worker.pid] = worker
        wait_for(lambda: set(self.client.run(os.getpid).values()) == set(self.workers))
        limits = "import stepsel.design.sample as s, stepsel.models.glm.rows as r, stepsel.models.lasso.passes as p"
        self.client.run(exec, f"{limits}; s.CACHED_CELLS = r.MOST_CELLS_HELD = p.MOST_WIDE_CELLS = 0", {})

    def kill(self, pid):
        (worker := self.workers.pop(pid)).kill()
        worker.wait()

    def coordinator(self):
        return next(at for at, keys in self.client.processing().items() for key in keys if "stepsel-" in key)

    def stop(self):
        self.client.close()
        for each in (*self.workers.values(), self.scheduler):
            each.kill()
            each.wait()


def wait_for(found):
    for _ in range(1200):
        try:
            if value := found():
                return value
        except (OSError, ValueError, StopIteration):
            pass
        time.sleep(0.05)
    raise TimeoutError


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"))
    yield started
    started.stop()


@pytest.mark.parametrize(("command", "options"), JOBS)
def test_a_cluster_gives_the_answer_of_one_file(cluster, command, options, tmp_path, write):
    cluster.staff(2)
    call, frame = getattr(stepsel, command), survey()
    found = call(dealt(frame, tmp_path / "parts", [90]), scheduler=cluster.address, **options)
    assert_same(found, call(write(frame), **options))
    assert wait_for(lambda: not any(cluster.client.has_what().values()))


def test_predict_and_check_on_a_cluster(cluster, tmp_path, run, monkeypatch):
    cluster.staff(2)
    monkeypatch.chdir(tmp_path)
    dealt(survey(), tmp_path / "parts", range(10, 240, 20))
    there = ("--scheduler", cluster.address)
    made = run(
        "lasso", "parts", "-t", "log(cost)", "--validate", "parts/*-1?.csv", "-o", "m.json", "-o", "m.html", *there
    )
    assert made.exit_code == 0, made.stderr
    found = run("predict", "m.json", "parts", *there)
    assert (found.stdout, found.exit_code) == (run("predict", "m.json", "parts").stdout, 0)
    assert "is a median" in found.stderr
    frame = stepsel.predict("m.json", "parts", scheduler=cluster.address)
    pd.testing.assert_frame_equal(frame, stepsel.predict("m.json", "parts"))
    assert_same(stepsel.check("m.json", "parts", scheduler=cluster.address), stepsel.check("m.json", "parts"))
    (tmp_path / "parts" / "part-99.csv").write_text("y,other\n1,2\n3,4\n")
    failed = run("predict", "m.json", "parts", *there)
    assert (failed.exit_code, failed.stdout, "part-99.csv has no column" in failed.stderr) == (1, "", True)


@pytest.mark.parametrize("is_coordinator", [False, True])
def test_a_lost_worker_changes_no_result(cluster, is_coordinator, tmp_path):
    cluster.staff(2)
    arguments = ["stepwise", dealt(survey(), tmp_path, [60, 120, 180]), "-t", "won", "--cv", "2", "--format", "json"]
    running = subprocess.Popen([*STEPSEL, *map(str, arguments), "--scheduler", cluster.address], stdout=subprocess.PIPE)
    pids, leader = cluster.client.run(os.getpid), wait_for(cluster.coordinator)
    victim = next(at for at in pids if (at == leader) == is_coordinator)
    wait_for(lambda: any("_recoded" in key or "_read" in key for key in cluster.client.has_what()[victim]))
    wait_for(lambda: any(key.startswith("_run") for keys in cluster.client.processing().values() for key in keys))
    assert running.poll() is None
    cluster.kill(pids[victim])
    found, expected = json.loads(running.communicate(timeout=120)[0]), json.loads(process(*arguments).stdout)
    for key in ("steps", "validation", "data"):
        assert flattened(found[key]) == nearly(flattened(expected[key]))


def test_a_client_that_leaves_takes_its_work_along(cluster, tmp_path):
    cluster.staff(2)
    arguments = ["stability", dealt(survey(), tmp_path, [120]), "-t", "won", "--scheduler", cluster.address]
    running = subprocess.Popen([*STEPSEL, *map(str, arguments)], stderr=subprocess.PIPE)
    wait_for(lambda: cluster.coordinator() and any(cluster.client.has_what().values()))
    running.send_signal(signal.SIGINT)
    assert (running.communicate(timeout=60)[1].strip(), running.returncode) == (b"Interrupted.", 130)
    assert wait_for(lambda: not any(cluster.client.run(lambda dask_worker: len(dask_worker.active_keys)).values()))


def test_what_a_cluster_cannot_do_is_refused(cluster, run, monkeypatch):
    there = ("--target", "y", "--scheduler", cluster.address)
    cluster.staff(1)
    assert "must be files" in run("fit", "-", *there).stderr
    with pytest.raises(stepsel.UsageError, match="out of reach"):
        stepsel.forward(HALD, target="y", interactive=print, scheduler=cluster.address)
    assert "rows stay on the cluster" in run("fit", HALD, "--format", "csv", "--table", "residuals", *there).stderr
    result = stepsel.forward(HALD, target="y", scheduler=cluster.address)
    assert result.terms == ["x1", "x4"]
    with pytest.raises(stepsel.UsageError, match="rows stay on the cluster"):
        result.to_statsmodels()
    with monkeypatch.context() as patched:
        patched.setattr("stepsel.cluster.client.VERSION", "0.0")
        assert f"has stepsel {stepsel.__version__} on tcp://" in run("fit", HALD, *there).stderr
    for pid in list(cluster.workers):
        cluster.kill(pid)
    monkeypatch.setattr("stepsel.cluster.client._SECONDS_FOR_FIRST_WORKER", 0)
    wait_for(lambda: not cluster.client.nthreads())
    assert "has no workers" in run("fit", HALD, *there).stderr


def test_a_scheduler_that_is_not_there_is_a_clear_error():
    with pytest.raises(stepsel.UsageError, match="a host and a port"):
        stepsel.fit(HALD, target="y", scheduler="cluster")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = process("fit", HALD, "--target", "y", "--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert (done.returncode, done.stderr.count(b"\n"), b"No Dask scheduler answers" in done.stderr) == (1, 1, True)
