"""Times one warm API call on a data frame: python api_call.py COMMAND FILE OPTIONS_AS_JSON [REPORT]."""

import json
import sys
import time

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

import stepsel
from stepsel.linalg.subsets.compiler import ENGINE


def objective(frame, point):
    """Of a point on the lasso's path, worked out from the rows."""
    x, y, slopes = frame[point["terms"]].to_numpy(), frame.y.to_numpy(), np.array(point["std_estimates"])
    eta, penalty = (x - x.mean(axis=0)) @ (slopes / x.std(axis=0)), point["penalty"] * np.abs(slopes).sum()
    if not np.isin(y, (0, 1)).all():
        return (y - eta).var() / 2 + penalty
    eta += brentq(lambda constant: (y - expit(eta + constant)).mean(), -30, 30)
    return (np.logaddexp(0, eta) - y * eta).mean() + penalty


command, path, options, *report = sys.argv[1:]
frame, options = pd.read_csv(path, engine="pyarrow"), json.loads(options)
if "family" not in options and ("allsubsets" in (command, options.get("method")) or command == "compare"):
    ENGINE.compile()
times = []
while not times or (len(times) < 2 and times[0] < 10) or (len(times) < 6 and sum(times) < 3):
    started = time.perf_counter()
    result = getattr(stepsel, command)(*report, frame, **options)
    times.append(time.perf_counter() - started)
answer = {"seconds": min(times)}
if command != "predict":
    started = time.perf_counter()
    result.render()
    answer["printing"] = time.perf_counter() - started
    answer["sse"] = [row["sse"] for row in result.report.get("subsets", [])]
    answer["terms"] = result.report.get("model", {}).get("terms")
    answer["aic"] = result.report.get("model", {}).get("fit", {}).get("aic")
    answer |= {key: result.report.get(key) for key in ("optimal", "gap", "criterion_gap")}
if command == "lasso" and frame.select_dtypes("number").shape == frame.shape:
    answer["penalties"] = [point["penalty"] for point in result.report["lasso"]["path"]]
    answer["objectives"] = [objective(frame, point) for point in result.report["lasso"]["path"]]
print(json.dumps(answer))
