"""Times stepsel beside the peers that are installed, and prints Markdown tables."""

import argparse
import math
import os
import random
import statistics
import sys
from itertools import product

from cluster import DASK, cluster, parts_of
from timing import (
    HERE,
    INPUTS,
    PEER_LIMIT,
    api,
    cli,
    command_line,
    flags,
    in_turn,
    once,
    python_peer,
    r_peer,
    timed,
    workload,
)

Y = {"target": "y"}
SEARCHES = ("backward", "forward", "stepwise", "allsubsets")
LIBRARIES = "click, rich.console, rich.table, numpy, pyarrow.csv, scipy.special, threadpoolctl"


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def heading(title, *columns):
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def against(seconds, peer):
    """The peer's time, and how many times as fast stepsel is."""
    if peer is None:
        return "not installed", ""
    more = "> " * peer.timed_out
    return f"{more}{peer.seconds:.3g}", f"{more}{peer.seconds / seconds:.1f}"


def self_timed(job, path, key="seconds", times=1):
    peer = r_peer(job, path, times_itself=True)
    return peer if peer is None or peer.timed_out else peer._replace(seconds=peer.answer[key] * times)


def stepping(data):
    heading("Stepping, whole process", "Input", "Job", "stepsel s", "MB", "Peer", "Peer s", "Ratio")
    for name, options, label, peer in [
        ("small", {}, "statsmodels, refitting", lambda path: python_peer("stepwise", path)),
        ("small", {}, "R olsrr", lambda path: r_peer("olsrr", path)),
        ("medium", {"criterion": "aic"}, "R step", lambda path: r_peer("step", path)),
        ("wide", {}, "R fread, leaps, lm", lambda path: r_peer("leaps_forward", path)),
        ("tall", {}, "R fread, leaps, lm", lambda path: r_peer("leaps_forward", path)),
    ]:
        ours = cli("stepwise", data(name), **Y, **options, cv="off")
        job = " ".join(["stepwise --cv off", *flags(options)])
        row(name, f"`{job}`", ours.seconds, round(ours.megabytes), label, *against(ours.seconds, peer(data(name))))

    options = {"interactions": True, "criterion": "aic", "cv": "off"}
    ours, peer = cli("backward", data("small"), **Y, **options), r_peer("step_interactions", data("small"))
    label = "R step"
    if peer and not peer.timed_out:
        same = set(api("backward", data("small"), **Y, **options)["terms"]) == set(peer.answer["terms"])
        label += ", same model" if same else ", ANOTHER MODEL"
    job = " ".join(["backward", *flags(options)])
    row("small", f"`{job}`", ours.seconds, round(ours.megabytes), label, *against(ours.seconds, peer))

    imports = timed("env", "OPENBLAS_NUM_THREADS=1", sys.executable, "-c", f"import {LIBRARIES}").seconds
    whole = cli("stepwise", data("small"), **Y).seconds
    print(f"\nA whole run on small takes {whole / imports:.2f} times the {imports:.3g} s of importing its libraries.")
    print(f"Laying out the tables for wide takes {api('stepwise', data('wide'), **Y)['printing']:.2g} s.")


def default_folds(data):
    heading("What the default folds cost", "Input", "stepwise s", "With `--cv off` s", "Times as long")
    for name in ("small", "medium", "wide"):
        default, without = in_turn(*(command_line("stepwise", data(name), **Y, **cv) for cv in ({}, {"cv": "off"})))
        row(name, default, without, default / without)


def genes(data):
    heading("Far more columns than rows, whole process", "Job", "stepsel s", "MB", "R fread and cv.glmnet s", "Ratio")
    ours = cli("stepwise", data("genes"), **Y)
    row("`stepwise`", ours.seconds, round(ours.megabytes), *against(ours.seconds, r_peer("glmnet", data("genes"))))


def lasso(data):
    columns = ("Input", "stepsel s", "cv.glmnet s", "Ratio", "Our objective over theirs, less 1: least", "Most")
    heading("A cross-validated lasso path, beside glmnet", *columns)
    ratios = []
    for name in ("medium", "wide", "tall", "genes", "logit_medium"):
        ours, peer, excess = api("lasso", data(name), **Y), self_timed("glmnet_path", data(name)), []
        if peer and not peer.timed_out:
            pairs = zip(ours["penalties"], peer.answer["penalties"], strict=False)  # each ends by its own fits
            assert all(math.isclose(a, b, rel_tol=1e-6) for a, b in pairs)
            excess = [a / b - 1 for a, b in zip(ours["objectives"], peer.answer["objectives"], strict=False)]
        ratios += [peer.seconds / ours["seconds"]] if peer else []
        row(
            name,
            ours["seconds"],
            *against(ours["seconds"], peer),
            *([min(excess), max(excess)] if excess else ["", ""]),
        )
    if ratios:
        row("geometric mean", "", "", statistics.geometric_mean(ratios), "", "")


def streaming(data):
    heading("Beyond memory", "Input", "stepwise s", "MB")
    for name in ("tall", "tall10"):
        ours = cli("stepwise", data(name), **Y)
        row(name, ours.seconds, round(ours.megabytes))
    data("tall10").unlink()  # it is 3.8 GB


def floor(data):
    heading("Beside the least work", "Job on tall", "Seconds", "MB", "Times the bare read")
    bare = python_peer("bare", data("tall"))
    row("polars reads it, and NumPy forms X'X", bare.seconds, round(bare.megabytes), 1.0)
    for options in ({}, {"diagnostics": True, "robust": "hc3"}):
        ours = cli("stepwise", data("tall"), **Y, **options)
        row(
            f"`{' '.join(['stepwise', *flags(options)])}`",
            ours.seconds,
            round(ours.megabytes),
            ours.seconds / bare.seconds,
        )


def cut_short(data):
    heading("The best by SBC, cut short at 30 s", "Input", "Proven", "Gap in SSE, %", "Gap in SBC")
    for name in ("hard100", "sparse300"):
        ours = api("allsubsets", data(name), **Y, top=1, cv="off", time_limit=30)
        row(name, "yes" if ours["optimal"] else "no", 100 * ours["gap"], ours["criterion_gap"])


def partitions(data):
    columns = ("Input", "Parts", "Where", "stepwise s", "Client MB", "Largest worker MB")
    heading("Folders, here and on a cluster", *columns)
    for name, times in (("tall", 1), ("tall", 4), ("logit_tall", 1)):
        with parts_of(data(name), times) as folder:
            label = (name if times == 1 else f"{name}, {times} times", len(os.listdir(folder)))
            ours = cli("stepwise", folder, **Y)
            row(*label, "no cluster", ours.seconds, round(ours.megabytes), "")
            for workers in (1, 2) if DASK.exists() else ():
                with cluster(workers) as (address, peak):
                    ours = cli("stepwise", folder, **Y, scheduler=address)
                    row(*label, f"{workers} of one thread", ours.seconds, round(ours.megabytes), peak())


def subsets(data):
    columns = ("Input", "One core s", "All cores s", "Peer s", "Ratio, one", "Ratio, all", "Same SSE")
    for title, job, options, names in [
        ("Best of each size, beside lmSubsets", "lmSubsets", {}, "hard40 hard50 mild60 half50 diabetes45 half56"),
        ("Best by SBC, beside lmSelect", "lmSelect", {"top": 1}, "hard50 hard60 diabetes64"),
    ]:
        heading(title, *columns)
        ratios = []
        for name in names.split():
            one, every = (
                api("allsubsets", data(name), **Y, **options, cv="off", jobs=jobs) for jobs in (1, os.cpu_count())
            )
            assert one["optimal"]
            assert one["sse"] == every["sse"]
            peer, same = self_timed(job, data(name)), ""
            if peer and not peer.timed_out:
                pairs = zip(every["sse"], peer.answer["sse"], strict=True)
                same = "yes" if all(math.isclose(a, b, rel_tol=1e-8) for a, b in pairs) else "NO"
            if peer:
                ratios.append((peer.seconds / one["seconds"], peer.seconds / every["seconds"]))
            times = one["seconds"], every["seconds"]
            row(name, *times, *against(times[0], peer), against(times[1], peer)[1], same)
        if ratios and not options:
            row("geometric mean", "", "", "", *map(statistics.geometric_mean, zip(*ratios, strict=True)), "")


def families(data):
    for title, commands, options, names in [
        ("GLM stepping by AIC, beside BranchGLM", ["backward", "forward"], {}, "logit100 logit_medium counts"),
        ("The best GLM by AIC, beside BranchGLM", ["allsubsets"], {"top": 1}, "logit40 weak30 weak40"),
    ]:
        heading(title, "Input", "Job", "stepsel s", "Peer s", "Ratio", "Same AIC")
        ratios = []
        for command, name in product(commands, names.split()):
            family = "poisson" if name == "counts" else "binomial"
            ours = api(command, data(name), **Y, **options, family=family, criterion="aic", cv="off")
            peer, same = self_timed(f"Branch_{command}", data(name)), ""
            if peer and not peer.timed_out:
                same = "yes" if math.isclose(ours["aic"], peer.answer["aic"][0], rel_tol=1e-6) else "NO"
            ratios += [peer.seconds / ours["seconds"]] if peer else []
            row(name, command, ours["seconds"], *against(ours["seconds"], peer), same)
        if ratios:
            row("geometric mean", "", "", "", statistics.geometric_mean(ratios), "")


def both_ways(command, path, *saved, **options):
    """The whole process; and the job as typed, with its seconds and MB, and the seconds of a warm API call."""
    whole = cli(command, *saved, path, **options)
    warm = "" if "format" in options else api(command, path, *saved, **options)["seconds"]
    job = " ".join([command, *flags({key: value for key, value in options.items() if key != "target"})])
    return whole, (f"`{job}`", whole.seconds, round(whole.megabytes), warm)


def every_family(data):
    heading("Every family", "Input", "Job", "CLI s", "MB", "API s", "Peer", "Peer s", "Ratio")
    for name, command, options, job in [
        ("logit_medium", "fit", {}, "binomial"),
        ("logit_medium", "stepwise", {}, "binomial"),
        ("logit_tall", "stepwise", {}, "binomial"),
        ("counts", "stepwise", {"family": "poisson"}, "poisson"),
        ("costs", "stepwise", {"family": "gamma"}, "gamma"),
        ("spread_counts", "stepwise", {"family": "negbin"}, "negbin"),
        ("spread_counts", "stepwise", {"family": "negbin", "criterion": "aic", "cv": "off"}, "step_negbin"),
    ]:
        whole, cells = both_ways(command, data(name), **Y, **options)
        label = "R stepAIC" if job == "step_negbin" else "R, one fit"
        row(name, *cells, label, *against(whole.seconds, r_peer(job, data(name))))


def costly_options(data):
    heading("Costly options", "Input", "Job", "CLI s", "MB", "API s")
    for name, command, options in [
        ("small", "stepwise", {"cv": "loo"}),
        ("small", "stability", {"method": "allsubsets"}),
        ("small", "stability", {"method": "lasso"}),
        ("medium", "stepwise", {"squares": True, "details": True}),
        ("medium", "stepwise", {"format": "docx"}),
        ("weak30", "stepwise", {}),
        ("weak30", "allsubsets", {"top": 1}),
        ("weak30", "compare", {}),
        ("weak30", "stability", {}),
        ("logit_medium", "backward", {}),
        ("logit_medium", "stepwise", {"entry_test": "score", "stay_test": "wald"}),
        ("logit_medium", "stepwise", {"entry_test": "wald"}),
        ("logit_medium", "stepwise", {"diagnostics": True, "robust": "hc3"}),
        ("logit_medium", "compare", {}),
        ("logit_wide", "stepwise", {}),
        ("logit_genes", "stepwise", {}),
        ("logit_tall", "lasso", {}),
    ]:
        row(name, *both_ways(command, data(name), **Y, **options)[1])


def trust(data):
    heading("Resampling on small", "Job", "stepsel s", "Peer", "Peer s", "Ratio")
    options = {**Y, "method": "backward", "criterion": "aic", "cv": "off"}
    whole = cli("stability", data("small"), **options).seconds
    peer = self_timed("step_bootstraps", data("small"), "each", 1000)
    row("whole default `stability`", whole, "1,000 bootstraps of R step (100 timed)", *against(whole, peer))
    selections = 1 + 2 * 1000 + 500  # the model itself, both kinds of resample, and each row left out
    peer = self_timed("leaps_bootstraps", data("small"), "each")
    for label, jobs in (("all cores", os.cpu_count()), ("one core", 1)):
        each = api("stability", data("small"), **options, jobs=jobs)["seconds"] / selections
        row(f"each selection, {label}", each, "one in a leaps loop", *against(each, peer))
    row("`stability` with no options, on medium", cli("stability", data("medium"), **Y).seconds, "", "", "")


def breadth(data):
    heading("Every command", "Input", "Job", "CLI s", "MB", "API s", "Fastest peer", "Peer s", "Ratio")
    for name in ("small", "wide", "tall", "categories"):
        path, report = data(name), INPUTS / "model.json"
        terms = api("stepwise", path, **Y)["terms"]
        cli("stepwise", path, **Y, output=report, predictors=",".join(terms))
        once([sys.executable, HERE / "peers.py", "save", path, INPUTS / "model.pickle", *terms], PEER_LIMIT)
        for command, options, peers in jobs_for(name):
            saved = [report] if command in ("predict", "check") else []
            options = options if saved or command == "describe" else Y | options
            options = options | {"cv": "off"} if peers and command in SEARCHES else options  # as no peer validates
            ours, cells = both_ways(command, path, *saved, **options)
            timings = {peer: found for peer in peers if (found := run_peer(peer, path))}
            fastest = min(timings, key=lambda peer: timings[peer].seconds, default="")
            versus = against(ours.seconds, timings[fastest]) if fastest else ("", "")
            row(name, *cells, fastest.replace("_", " "), *versus)


def jobs_for(name):
    """Each command and costly option, at a setting that suits the input, with the peers that do the same job."""
    is_small, has_levels = name == "small", name == "categories"
    forward = ["R step"] if has_levels else ["R leaps_forward"]  # leaps cannot move a category whole
    yield "describe", {}, ["R summary", "pandas describe"]
    yield "corr", {}, ["R cor", "pandas corr"]
    yield "fit", {}, ["R lm"]
    yield "backward", {}, [] if has_levels else ["R leaps_backward"]
    yield "forward", {"criterion": "aic"} if has_levels else {}, forward
    yield "stepwise", {"criterion": "aic"} if has_levels else {}, forward
    yield "stepwise", {}, []
    yield "stepwise", {"diagnostics": True, "robust": "hc3"}, []
    yield "stepwise", {"format": "html"}, []
    if name in ("small", "tall"):
        yield "allsubsets", {}, ["R leaps_exhaustive"] * is_small
    else:
        yield "allsubsets", {"max_size": 3}, []
    yield "lasso", {}, [] if has_levels else ["R glmnet"]
    yield "compare", {}, []
    yield "stability", {} if is_small else {"resamples": 10, "criterion": "sbc"}, []
    yield "predict", {}, ["pandas predict"]
    yield "check", {}, []


def run_peer(peer, path):
    language, job = peer.split()
    if language == "R":
        return r_peer(job, path)
    return python_peer(job, path, *[INPUTS / "model.pickle"] * (job == "predict"))


SUITES = {
    suite.__name__: suite
    for suite in (
        stepping,
        default_folds,
        genes,
        lasso,
        streaming,
        floor,
        partitions,
        cut_short,
        subsets,
        families,
        trust,
        breadth,
        every_family,
        costly_options,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--seed", type=int, default=random.randrange(2, 10_000), help="by default a fresh one")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    for stale in INPUTS.glob("*.csv"):
        if not stale.stem.endswith(f"-{arguments.seed}"):
            stale.unlink()
    print(f"Seed {arguments.seed}, {os.cpu_count()} cores. Ratio is the peer's time over stepsel's.")
    for name in arguments.suites or SUITES:
        SUITES[name](lambda workload_name: workload(workload_name, arguments.seed))
